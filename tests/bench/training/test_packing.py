import numpy as np
import pytest
import torch

from bench.models.batches import Batcher, batch_of, lay_out
from bench.models.encoder import Encoder, load_model, unpacked
from bench.models.model import Model
from bench.models.tokens import TokenCache
from bench.training.fast.encoder import PackedEncoder, Packing, inspect_encoder, proof_examples, prove_packing
from bench.training.fast.layers import whole_layer
from bench.training.loop import weighted_mean
from methods import Method, TrainingSet
from methods.pretrained.checkpoints import find_checkpoint
from methods.registry import find_method
from tasks import InputError, Row
from tests.bench.training.families import MODERNBERT
from tests.bench.training.recorder import StandInRecorder
from tests.bench.training.support import ROWS, fit, path_of
from tests.support import save_encoder, town_rows


@pytest.mark.parametrize("seed", range(20))
def test_every_example_lies_whole_in_one_row_with_its_own_positions(seed):
    rng = np.random.default_rng(seed)
    examples = [rng.integers(2, 99, (2, length)) for length in rng.integers(1, 41, rng.integers(1, 33))]
    grid, first = lay_out(examples, packed=True, pad_id=1, width=40, row_multiple=2)
    ids, _, positions, owners = flat = grid.reshape(4, -1)
    assert grid.shape[1] % 2 == 0
    assert grid.shape[1] <= 2 * sum(example.shape[1] for example in examples) / 40 + 2
    assert (ids[owners == 0] == 1).all()
    for owner, (example, start) in enumerate(zip(examples, first, strict=True), 1):
        length = example.shape[1]
        assert np.flatnonzero(owners == owner).tolist() == list(range(start, start + length))
        assert start % 40 + length <= 40
        assert (flat[:2, start : start + length] == example).all()
        assert positions[start : start + length].tolist() == list(range(length))


def logits_and_gradients(checkpoint, method, packing, few_shapes=False):
    """On a short last batch, in double precision and without dropout."""
    torch.manual_seed(0)
    stock, run_layer = load_model(checkpoint), whole_layer if few_shapes else None  # the GPU's layers, or the CPU's
    model = Model(
        PackedEncoder(stock, packing, run_layer) if packing else Encoder(stock),
        method.network(),
        2,
        1,
        torch.device("cpu"),
    ).eval()
    for name, weight in model.encoder.named_parameters():
        if name.endswith("bias"):  # they start at 0, where a mistake with them would not show
            torch.nn.init.normal_(weight, std=0.1)
    model.encoder.double()
    tokens = TokenCache(checkpoint.tokenizer(), 64, "claim")
    batcher = Batcher(tokens, model.views, packing is not None, few_shapes)
    (inputs,) = batcher.training(TrainingSet(town_rows(13)), size=16, epochs=1, seed=1)
    heads = model(inputs)
    weighted_mean(method.loss(heads, batch_of(inputs)), inputs["weight"]).backward()
    gradients = {name: torch.zeros_like(w) if w.grad is None else w.grad for name, w in model.named_parameters()}
    return heads, gradients, len(inputs["pair grid"][0])


@pytest.mark.parametrize("few_shapes", [False, True])
@pytest.mark.parametrize(
    ("family", "config", "expected", "method"),
    [
        ("bert", {}, Packing(0, own_layers=True), "bert"),
        ("bert", {}, Packing(0, own_layers=True), "poe"),
        ("bert", {}, Packing(0, own_layers=True), "cicr-fc"),
        ("bert", {}, Packing(0, own_layers=True), "self-debias"),
        ("roberta", {}, Packing(2, own_layers=True), "bert"),
        ("xlm-roberta", {}, Packing(2, own_layers=True), "bert"),
        ("camembert", {}, Packing(2, own_layers=True), "bert"),
        ("electra", {"embedding_size": 8}, Packing(0, own_layers=True), "bert"),
        ("albert", {"embedding_size": 8}, Packing(0), "self-debias"),
        ("distilbert", {"hidden_dim": 32}, Packing(0), "self-debias"),
        ("modernbert", MODERNBERT, Packing(0), "bert"),
        ("modernbert", MODERNBERT, Packing(0), "self-debias"),
    ],
)
def test_packed_and_padded_give_the_same_logits_and_gradients(tmp_path, family, config, expected, method, few_shapes):
    checkpoint = find_checkpoint(str(save_encoder(tmp_path / family, family, **config)))
    packing = inspect_encoder(checkpoint, 64).packing
    assert packing == expected
    *padded, padded_rows = logits_and_gradients(checkpoint, find_method(method), None)
    *packed, packed_rows = logits_and_gradients(checkpoint, find_method(method), packing, few_shapes)
    assert packed_rows < padded_rows
    assert any(gradient.abs().max() > 1e-3 for name, gradient in packed[1].items() if "embeddings" in name)
    torch.testing.assert_close(packed, padded, rtol=1e-5, atol=1e-6)


def test_an_encoder_that_cannot_be_packed_is_padded_with_a_note(run, tmp_path, out):
    result = run("--methods", "poe", "--model", save_encoder(tmp_path / "convbert", "convbert", embedding_size=16))
    assert result.status == 0
    assert "so its batches are padded" in result.out
    assert "poe" in (out / "towns/summary.csv").read_text()


def test_our_own_layers_are_not_used_for_a_bert_that_computes_something_else(encoder_folder):
    checkpoint = find_checkpoint(str(encoder_folder))
    model, tokens = load_model(checkpoint).eval(), TokenCache(checkpoint.tokenizer(), 32, "claim")
    model.encoder.layer[0].register_forward_hook(lambda module, inputs, output: 2 * output)
    assert prove_packing(model, proof_examples(tokens), tokens.pad_id) == Packing(0, own_layers=False)


@pytest.mark.parametrize("seed", range(20))
def test_unpacking_gives_back_every_example_whatever_its_place(seed):
    rng = np.random.default_rng(seed)
    examples = [rng.integers(2, 99, (2, length)) for length in rng.integers(1, 9, rng.integers(1, 20))]
    grid, first = map(torch.from_numpy, lay_out(examples, packed=bool(seed % 4), pad_id=1))
    states, present = unpacked(grid[0][..., None], grid[3], first)
    for example, ids, mask in zip(examples, states[..., 0], present, strict=True):
        assert mask.tolist() == [place < example.shape[1] for place in range(len(mask))]
        assert ids[mask].tolist() == example[0].tolist()


@pytest.mark.parametrize(
    ("family", "config", "longest"), [("bert", {}, 140), ("roberta", {}, 138), ("modernbert", MODERNBERT, 140)]
)
def test_a_length_beyond_the_encoders_is_refused(tmp_path, family, config, longest):
    checkpoint = find_checkpoint(str(save_encoder(tmp_path / family, family, **config)))
    assert inspect_encoder(checkpoint, longest).packing
    with pytest.raises(InputError, match=f"cannot read {longest + 1} tokens.* Lower --max-length"):
        inspect_encoder(checkpoint, longest + 1)


def test_modernbert_trains_alike_on_both_paths_and_its_window_matters(tmp_path):
    narrow = save_encoder(tmp_path / "narrow", "modernbert", **MODERNBERT)
    wide = save_encoder(tmp_path / "wide", "modernbert", **MODERNBERT | {"local_attention": 64})
    plain = fit(path_of(narrow, packed=False), Method())
    for recorder in (None, StandInRecorder()):
        fast = path_of(narrow, recorder=recorder)
        assert fast.packing
        assert not fast.fault(ROWS)
        assert fit(fast, Method()) == pytest.approx(plain, abs=1e-5)
    assert fit(path_of(wide), Method()) != pytest.approx(plain, abs=1e-3)


def test_a_half_precision_checkpoint_trains_in_full_precision(encoder_folder, tmp_path):
    load_model(find_checkpoint(str(encoder_folder))).half().save_pretrained(tmp_path / "half")
    assert load_model(find_checkpoint(str(tmp_path / "half"))).dtype == torch.float32


@pytest.fixture
def tokenizer(encoder_folder):
    return find_checkpoint(str(encoder_folder)).tokenizer()


def test_segment_order_and_trimming_of_the_longer_one(tokenizer):
    row = Row("", "Ada lives", ("near the old", "river in Cork"), 0)

    def shown(first):
        ids, types = TokenCache(tokenizer, 9, first).of([row], "pair")[0]
        return " ".join(tokenizer.convert_ids_to_tokens(ids.tolist())), types.sum()

    assert shown("claim") == ("[CLS] ada lives [SEP] near the old river [SEP]", 5)
    assert shown("evidence") == ("[CLS] near the old river [SEP] ada lives [SEP]", 3)


@pytest.mark.parametrize(("claim_length", "tokens", "cut"), [(None, 101, False), (64, 64, True), (200, 101, False)])
def test_a_claim_alone_follows_the_rows_length_unless_it_has_its_own(tokenizer, claim_length, tokens, cut):
    cache, rows = TokenCache(tokenizer, 128, "claim", claim_length), [Row("", "old " * 99, (), 0)]
    assert (cache.of(rows, "claim")[0].shape, cache.cut(rows, "claim")) == ((2, tokens), [cut])


def test_each_text_is_tokenised_once(tokenizer):
    tokens, seen = TokenCache(tokenizer, 32, "claim"), []
    tokens.tokenizer = lambda texts, **options: seen.extend(texts) or tokenizer(texts, **options)
    tokens.of(town_rows(50), "claim")
    tokens.of(town_rows(200), "claim")
    assert sorted(seen) == sorted({row.claim for row in town_rows(200)})


def test_a_row_is_truncated_if_it_lost_a_token_or_a_sentence(tokenizer):
    exact, long, many = (Row("", "Ada", evidence, 0) for evidence in (("old " * 8,), ("old " * 9,), ("old",) * 6))
    split = Row("", "Ada", ("old " * 5,) * 2, 0)
    tokens = TokenCache(tokenizer, 12, "claim")
    assert [tokens.truncated_share([row], "pair") for row in (exact, long, many, split)] == [0, 1, 0, 1]
    assert [tokens.truncated_share([row], "sentences") for row in (exact, long, many, split)] == [0, 1, 1, 0]
    assert tokens.truncated_share([exact, long, long, many], "pair") == 0.5


def test_a_single_text_is_encoded_alone_and_may_fill_the_whole_length(tokenizer):
    short, exact, long = (Row("", "old " * words, (), 0) for words in (2, 98, 99))
    tokens = TokenCache(tokenizer, 100, "text")
    ids, types = tokens.of([short], "pair")[0]
    assert (tokenizer.convert_ids_to_tokens(ids.tolist()), types.sum()) == (["[CLS]", "old", "old", "[SEP]"], 0)
    assert [tokens.of([long], text)[0].shape for text in ("pair", "claim")] == [(2, 100)] * 2
    assert [tokens.truncated_share([row], "pair") for row in (short, exact, long)] == [0, 0, 1]
