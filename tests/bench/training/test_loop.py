import copy
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from transformers import AutoModelForSequenceClassification, get_linear_schedule_with_warmup

from bench.training.batches import Batcher, batch_of, on_device
from bench.training.encoder import Encoder, Packing, load_model
from bench.training.graphs import CudaRecorder
from bench.training.loop import Trainer
from bench.training.model import Model
from bench.training.tokens import TokenCache
from methods import Method, TrainingSet
from methods.registry import find_method, registered
from tasks.checkpoints import find_checkpoint
from tasks.rows import shuffled
from tasks.spec import Recipe
from tests.support import town_rows

ROWS, SIZE, EPOCHS, STEPS = town_rows(37), 8, 2, 10
DATA = TrainingSet(ROWS, columns={"log_bias": np.linspace(-2, 0, 74).reshape(37, 2)})
RECIPE = Recipe(lr=1e-3)
TRAINED_METHODS = [name for name, method in registered().items() if method.trains]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture
def setup(encoder_folder):
    """A model without dropout, its batches and its trainer."""
    checkpoint = find_checkpoint(str(encoder_folder))

    def build(method, few_shapes=False, device="cpu", recipe=RECIPE):
        model = Model(Encoder(load_model(checkpoint), Packing(0)), method.network(), 2, 1, torch.device(device))
        for module in model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0.0
        batcher = Batcher(TokenCache(checkpoint.tokenizer(), 32, "claim"), model.views, True, few_shapes)
        batches, trainer = list(batcher.training(DATA, SIZE, EPOCHS, seed=1)), Trainer(model, method, recipe, STEPS)

        def fit(recorder=None):
            return trainer.fit(batches, lambda share: None, recorder)

        return SimpleNamespace(model=model, batcher=batcher, batches=batches, trainer=trainer, fit=fit)

    return build


def test_the_loop_follows_the_plain_padded_recipe_step_for_step(setup, encoder_folder):
    ours = setup(Method())
    plain = AutoModelForSequenceClassification.from_pretrained(encoder_folder).eval()
    plain.classifier = copy.deepcopy(ours.model.network.heads["pair"][-1])
    optimiser = torch.optim.AdamW(plain.parameters(), lr=RECIPE.lr, weight_decay=0)
    schedule = get_linear_schedule_with_warmup(optimiser, 0, STEPS)
    expected = []
    for epoch in range(EPOCHS):
        for chosen in torch.tensor(shuffled(len(ROWS), 1, epoch)).split(SIZE):
            _, claims, evidence, labels, *_ = zip(*(ROWS[index] for index in chosen), strict=True)
            inputs = ours.batcher.tokens.tokenizer(claims, [e[0] for e in evidence], padding=True, return_tensors="pt")
            loss = plain(**inputs, labels=torch.tensor(labels)).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(plain.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
            expected.append(loss.item())
    assert ours.fit().tolist() == pytest.approx(expected, abs=1e-5)
    torch.testing.assert_close(ours.model.network.heads["pair"][-1].weight, plain.classifier.weight)


def test_every_row_counts_once_an_epoch_with_its_own_weight_and_columns(setup):
    numbers = np.arange(37)
    data, seen = TrainingSet(ROWS, weights=1.0 + numbers, columns={"number": numbers}), Counter()
    for inputs in setup(Method()).batcher.training(data, SIZE, epochs=1, seed=1):
        batch, filled = batch_of(inputs), inputs["weight"] > 0
        assert batch.label.tolist() == [ROWS[number].label for number in batch.columns["number"]]
        assert torch.equal(inputs["weight"][filled], 1.0 + batch.columns["number"][filled])
        seen.update(batch.columns["number"][filled].tolist())
    assert seen == Counter(range(37))


def test_a_seed_gives_every_method_the_same_batches(setup):
    for ours, theirs in zip(setup(Method()).batches, setup(find_method("cicr-sum")).batches, strict=True):
        assert torch.equal(ours["pair grid"], theirs["pair grid"])


def test_heads_and_encoder_move_at_their_own_rates(setup):
    ours = setup(Method(), recipe=Recipe(lr=1e-4, head_lr=1e-2))
    before = copy.deepcopy(ours.model)
    ours.trainer.step(ours.batches[0])

    def moved(part):
        pairs = zip(getattr(ours.model, part).parameters(), getattr(before, part).parameters(), strict=True)
        return max((new - old).abs().max().item() for new, old in pairs)

    assert (moved("encoder"), moved("network")) == pytest.approx((1e-4, 1e-2), rel=0.01)


def test_a_detached_view_is_encoded_without_autograd(setup):
    ours, tracked = setup(find_method("cicr-sum")), []
    ours.model.encoder.register_forward_hook(lambda module, inputs, output: tracked.append(output.requires_grad))
    ours.model(ours.batches[0])
    assert tracked == [True, False, False]


def test_a_nan_loss_fails_the_run(setup):
    class Diverges(Method):
        def loss(self, heads, batch):
            return super().loss(heads, batch) * torch.nan

    with pytest.raises(FloatingPointError, match="at step 1 of 10"):
        setup(Diverges()).fit()


def test_a_loss_that_is_already_averaged_is_refused(setup):
    class Averaged(Method):
        def loss(self, heads, batch):
            return super().loss(heads, batch).mean()

    with pytest.raises(ValueError, match="one value per row"):
        setup(Averaged()).fit()


class StandInRecorder:
    """Acts as a CUDA graph does: capturing computes nothing, and a replay reads the tensors that were captured."""

    def __init__(self):
        self.captures = 0

    def warm_up(self, step, inputs):
        step(inputs)

    def capture(self, step, inputs):
        self.captures += 1
        captured = dict(inputs)
        return lambda: step(captured)


def test_replaying_from_fixed_buffers_trains_on_each_batch_exactly_once(setup):
    recorder, method = StandInRecorder(), find_method("poe-temps")
    assert setup(method, few_shapes=True).fit(recorder).tolist() == pytest.approx(
        setup(method).fit().tolist(), abs=1e-5
    )
    assert 1 <= recorder.captures <= 3


@pytest.mark.parametrize("name", TRAINED_METHODS)
def test_no_methods_step_reads_a_tensors_value_which_a_graph_could_not_capture(setup, name):
    ours = setup(find_method(name), few_shapes=True)
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:  # raises if Python asks for a value
        ours.trainer.step({key: mode.from_tensor(tensor) for key, tensor in ours.batches[0].items()})
    assert ours.trainer.optimiser.state


@needs_cuda
@pytest.mark.parametrize("name", ["bert", "poe-temps", "cicr-fc"])
def test_cuda_graphs_follow_the_eager_steps(setup, name):
    eager, graphed = (setup(find_method(name), few_shapes=True, device="cuda") for _ in range(2))
    assert graphed.fit(CudaRecorder()).tolist() == pytest.approx(eager.fit().tolist(), abs=0.02)
    assert graphed.trainer.done.item() == STEPS
    assert graphed.model(on_device(graphed.batches[0], graphed.model.device))["pair"].dtype == torch.float32
