import copy
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import AutoModelForSequenceClassification, get_linear_schedule_with_warmup

from bench.models.batches import batch_of
from bench.training.fast import products
from bench.training.fast.dropout import QuickDropout
from bench.training.fast.products import PRODUCTS
from bench.training.fast.unpadded import Group, _Attention
from methods import Method, TrainingSet
from methods.registry import find_method
from tasks.recipe import Recipe
from tasks.rows import shuffled
from tests.bench.training.support import DATA, EPOCHS, RECIPE, ROWS, SIZE, STEPS, fit, path_of, started
from tests.support import save_encoder


@pytest.fixture
def path(encoder_folder):
    return path_of(encoder_folder)


@pytest.mark.parametrize(("layers", "warmup", "decay"), [(1, 0, 0), (3, 0, 0), (2, 0.25, 2)])
def test_the_fast_loop_follows_the_plain_padded_recipe_step_for_step(tmp_path, layers, warmup, decay):
    """Covers packing, our own layers, the narrowed vocabulary, and clipping inside the optimiser."""
    folder = save_encoder(tmp_path / "bert", num_hidden_layers=layers)
    plain = AutoModelForSequenceClassification.from_pretrained(folder).eval()
    with started(path := path_of(folder, replace(RECIPE, warmup=warmup, weight_decay=decay)), Method()) as ours:
        ours.model.network.heads["pair"][-1].weight.data *= 20  # so that some steps are clipped
        plain.classifier = copy.deepcopy(ours.model.network.heads["pair"][-1])
        assert path.packing.own_layers
        assert len(ours.batcher.vocabulary(DATA)) < plain.config.vocab_size
        assert (len(ours.model.encoder.model.get_input_embeddings().weight) < plain.config.vocab_size) == (not decay)
        losses = ours.fit()
    groups = [
        {"params": [weight], "weight_decay": 0 if "bias" in name or "LayerNorm" in name else decay}
        for name, weight in plain.named_parameters()
    ]
    optimiser = torch.optim.AdamW(groups, lr=RECIPE.lr)
    schedule = get_linear_schedule_with_warmup(optimiser, 3 if warmup else 0, STEPS)
    expected, norms = [], []
    for epoch in range(EPOCHS):
        for chosen in torch.tensor(shuffled(len(ROWS), 1, epoch)).split(SIZE):
            _, claims, evidence, labels, *_ = zip(*(ROWS[index] for index in chosen), strict=True)
            inputs = path.tokens.tokenizer(claims, [e[0] for e in evidence], padding=True, return_tensors="pt")
            loss = plain(**inputs, labels=torch.tensor(labels)).loss
            loss.backward()
            norms.append(torch.nn.utils.clip_grad_norm_(plain.parameters(), 1.0))
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
            expected.append(loss.item())
    assert min(norms) < 1 < max(norms)
    assert losses == pytest.approx(expected, abs=1e-5)
    torch.testing.assert_close(ours.model.network.heads["pair"][-1].weight, plain.classifier.weight)
    weights, plain_weights = ours.model.encoder.model.state_dict(), plain.bert.state_dict()
    for name in plain_weights:
        if "key.bias" not in name:  # it has no effect, so Adam follows rounding errors
            torch.testing.assert_close(weights[name], plain_weights[name], rtol=0, atol=2e-5)


@pytest.mark.parametrize("name", ["poe", "cicr-sum", "self-debias"])
def test_a_method_with_more_views_follows_the_stock_padded_encoder(encoder_folder, path, name):
    padded = path_of(encoder_folder, packed=False)
    assert fit(path, find_method(name)) == pytest.approx(fit(padded, find_method(name)), abs=1e-5)


def test_quick_dropout_keeps_the_mean_drops_its_share_and_follows_the_seed():
    def dropped(seed):
        torch.manual_seed(seed)
        return [QuickDropout(0.1)(torch.ones(401, 499)) for _ in range(2)]

    first, second = dropped(1)
    assert (first == 0).float().mean() == pytest.approx(0.1, abs=0.003)
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.9], rel=1e-4)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.01, abs=0.001)
    assert torch.equal(first, dropped(1)[0])
    assert not torch.equal(first, dropped(2)[0])
    assert QuickDropout(0.1).eval()(torch.ones(99)).all()


@pytest.mark.parametrize("rate", ["hidden_dropout_prob", "attention_probs_dropout_prob"])
def test_our_layers_are_as_noisy_under_dropout_as_the_stock_ones(tmp_path, rate):
    folder = save_encoder(tmp_path / "bert", **{"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0, rate: 0.2})
    data, spreads = TrainingSet(ROWS[1:2] * 1500), []
    for packed in (True, False):
        path = path_of(folder, Recipe(max_length=32), packed=packed)
        with path.started(Method(), 1, data) as (loop, batcher), torch.no_grad():
            (inputs,) = batcher.training(data, 1500, epochs=1, seed=1)
            spreads.append(loop.model.train().encode(inputs)["pair"].std(0).mean().item())
    assert spreads[0] == pytest.approx(spreads[1], rel=0.04)
    assert spreads[0] > 0.01


def test_the_cpus_attention_has_the_right_gradient_under_dropout():
    def attend(projected):
        torch.manual_seed(0)
        return _Attention.apply(projected, [Group(1, 1), Group(3, 2), Group(4, 1)], DoubleDropout(0.3))

    class DoubleDropout(QuickDropout):
        def factors(self, shape):
            return super().factors(shape).double()

    assert torch.autograd.gradcheck(attend, torch.randn(11, 2, 3, 2, dtype=torch.double, requires_grad=True))


@pytest.mark.skipif("oneDNN" not in PRODUCTS, reason="this torch has no oneDNN")
def test_onednns_products_train_as_torchs_do(encoder_folder, path):
    other = path_of(encoder_folder)
    path.products, other.products = "torch", "oneDNN"
    assert fit(other, find_method("poe")) == pytest.approx(fit(path, find_method("poe")), abs=1e-5)


@pytest.mark.skipif("oneDNN" not in PRODUCTS, reason="this torch has no oneDNN")
def test_the_products_first_found_faster_are_kept_so_that_runs_repeat(monkeypatch):
    def rates(onednn):
        monkeypatch.setattr(products, "_training_rate", lambda one, width: 1 if one is PRODUCTS["torch"] else onednn)

    rates(onednn=2)
    assert products.faster_products(256) == "oneDNN"
    rates(onednn=1.05)
    assert (products.faster_products(256), products.faster_products(768)) == ("oneDNN", "torch")


def test_every_row_counts_once_an_epoch_with_its_own_weight_and_columns(path):
    numbers = np.arange(37)
    data, seen = TrainingSet(ROWS, weights=1.0 + numbers, columns={"number": numbers}), Counter()
    with started(path, Method()) as ours:
        batches = ours.batcher.training(data, SIZE, epochs=1, seed=1)
    for inputs in batches:
        batch, filled = batch_of(inputs), inputs["weight"] > 0
        assert batch.label.tolist() == [ROWS[number].label for number in batch.columns["number"]]
        assert torch.equal(inputs["weight"][filled], 1.0 + batch.columns["number"][filled])
        seen.update(batch.columns["number"][filled].tolist())
    assert seen == Counter(range(37))


def test_a_seed_gives_every_method_the_same_batches(path):
    with started(path, Method()) as plain, started(path, find_method("cicr-sum")) as cicr:
        for ours, theirs in zip(plain.batches, cicr.batches, strict=True):
            assert torch.equal(ours["pair grid"], theirs["pair grid"])


def test_heads_and_encoder_move_at_their_own_rates(encoder_folder):
    with started(path_of(encoder_folder, Recipe(lr=1e-4, head_lr=1e-2, max_length=32)), Method()) as ours:
        before = copy.deepcopy(ours.model)
        ours.loop.fit(ours.batches[:1], 1, lambda share: None)

        def moved(part):
            pairs = zip(getattr(ours.model, part).parameters(), getattr(before, part).parameters(), strict=True)
            return max((new - old).abs().max().item() for new, old in pairs)

        assert (moved("encoder"), moved("network")) == pytest.approx((1e-4, 1e-2), rel=0.01)


def test_a_detached_view_is_encoded_without_autograd(path):
    tracked = []
    with started(path, find_method("cicr-sum")) as ours:
        ours.model.encoder.register_forward_hook(lambda _, inputs, output: tracked.append(output.pooled.requires_grad))
        ours.model(ours.batches[0])
    assert tracked == [True, False, False]


def test_a_nan_loss_fails_the_run(path):
    class Diverges(Method):
        def loss(self, heads, batch):
            return super().loss(heads, batch) * torch.nan

    with pytest.raises(FloatingPointError, match="at step 1 of 10"):
        fit(path, Diverges())


def test_a_loss_that_is_already_averaged_is_refused(path):
    class Averaged(Method):
        def loss(self, heads, batch):
            return super().loss(heads, batch).mean()

    with pytest.raises(ValueError, match="one value per row"):
        fit(path, Averaged())
