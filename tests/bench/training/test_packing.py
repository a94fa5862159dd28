import numpy as np
import pytest
import torch

from bench.training.batches import Batcher, batch_of
from bench.training.encoder import Encoder, Packing, inspect_encoder, load_model
from bench.training.loop import weighted_mean
from bench.training.model import Model
from bench.training.packing import lay_out
from bench.training.tokens import TokenCache
from methods import TrainingSet
from methods.registry import find_method
from tasks import InputError, Row
from tasks.checkpoints import find_checkpoint
from tests.support import save_encoder, town_rows


@pytest.mark.parametrize("seed", range(20))
def test_every_example_lies_whole_in_one_row_with_its_own_positions(seed):
    chance = np.random.default_rng(seed)
    examples = [chance.integers(2, 99, (2, length)) for length in chance.integers(1, 41, chance.integers(1, 33))]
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
    model = Model(Encoder(load_model(checkpoint), packing), method.network(), 2, 1, torch.device("cpu")).eval()
    model.encoder.double()
    tokens = TokenCache(checkpoint.tokenizer(), 64, "claim")
    batcher = Batcher(tokens, model.views, packing is not None, few_shapes)
    (inputs,) = batcher.training(TrainingSet(town_rows(13)), size=16, epochs=1, seed=1)
    heads = model(inputs)
    weighted_mean(method.loss(heads, batch_of(inputs)), inputs["weight"]).backward()
    gradients = {name: weight.grad for name, weight in model.named_parameters() if weight.grad is not None}
    return heads, gradients, len(inputs["pair grid"][0])


@pytest.mark.parametrize("few_shapes", [False, True])
@pytest.mark.parametrize(
    ("family", "config", "first_position", "method"),
    [
        ("bert", {}, 0, "bert"),
        ("bert", {}, 0, "poe"),
        ("bert", {}, 0, "cicr-fc"),
        ("roberta", {}, 2, "bert"),
        ("albert", {"embedding_size": 8}, 0, "bert"),
        ("electra", {"embedding_size": 8}, 0, "bert"),
        ("distilbert", {"hidden_dim": 32}, 0, "bert"),
    ],
)
def test_packed_and_padded_give_the_same_logits_and_gradients(
    tmp_path, family, config, first_position, method, few_shapes
):
    checkpoint = find_checkpoint(str(save_encoder(tmp_path / family, family, **config)))
    packing = inspect_encoder(checkpoint, 64).packing
    assert packing == Packing(first_position)
    *padded, padded_rows = logits_and_gradients(checkpoint, find_method(method), None)
    *packed, packed_rows = logits_and_gradients(checkpoint, find_method(method), packing, few_shapes)
    assert packed_rows < padded_rows
    assert any(gradient.abs().max() > 1e-3 for name, gradient in packed[1].items() if "embeddings" in name)
    torch.testing.assert_close(packed, padded, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("family", "config"),
    [
        ("convbert", {"embedding_size": 16}),
        ("modernbert", {"local_attention": 16, "cls_token_id": 2, "sep_token_id": 3}),
    ],
)
def test_an_encoder_that_cannot_be_packed_is_padded_with_a_note(run, tmp_path, out, family, config):
    result = run("--methods", "poe", "--model", save_encoder(tmp_path / family, family, **config))
    assert result.status == 0
    assert "so its batches are padded" in result.out
    assert "poe" in (out / "towns/summary.csv").read_text()


def test_a_length_beyond_the_encoders_is_refused(encoder_folder):
    with pytest.raises(InputError, match="cannot read 512 tokens"):
        inspect_encoder(find_checkpoint(str(encoder_folder)), 512)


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


def test_a_claim_alone_gets_64_tokens(tokenizer):
    assert TokenCache(tokenizer, 128, "claim").of([Row("", "old " * 99, (), 0)], "claim")[0].shape == (2, 64)


def test_each_text_is_tokenised_once(tokenizer):
    tokens, seen = TokenCache(tokenizer, 32, "claim"), []
    tokens.tokenizer = lambda texts, **options: seen.extend(texts) or tokenizer(texts, **options)
    tokens.of(town_rows(50), "claim")
    tokens.of(town_rows(200), "claim")
    assert sorted(seen) == sorted({row.claim for row in town_rows(200)})
