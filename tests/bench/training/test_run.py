import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
from torch import nn
from transformers import BertModel

from bench.models.encoder import load_model
from bench.models.model import build_model
from bench.planning.stages import Experiment, plan_trials
from bench.request import Machine
from bench.stages.job import Job
from bench.stages.train import TrainingRunner
from bench.training.fast.encoder import PackedEncoder, inspect_encoder
from methods import PAIR, Head, Method
from methods.cicr import CicrLinear
from methods.pretrained.checkpoints import find_checkpoint
from methods.registry import find_method
from tasks.data import load_data
from tasks.loading import load_task
from tests.bench.training.support import path_of, started


@pytest.fixture
def worker(task_file):
    task = load_task(str(task_file))
    data = load_data(task)

    def build(**changes):
        recipe = replace(task.recipe, **changes)
        checkpoint = find_checkpoint(recipe.model)
        packing = inspect_encoder(checkpoint, recipe.max_length).packing
        return TrainingRunner(Experiment(data, recipe, checkpoint), packing, Machine(precision="fp32"))

    return build


def train(runner, method, seed=1, **options):
    splits = [runner.experiment.train, *runner.experiment.scored_sets]
    job = Job(plan_trials(runner.experiment, [method], seed)[-1].own, **options)
    return runner.run(method, job, splits, lambda progress: None)


@pytest.mark.parametrize(
    ("method", "architecture"),
    [(CicrLinear(literal_gradients=True), "cls"), (find_method("self-debias"), "cls"), (Method(), "kernelgat")],
)
def test_kept_weights_load_and_predict_what_was_stored(worker, method, architecture):
    runner = worker(architecture=architecture)
    result, dev = train(runner, method, keep_weights=True), runner.experiment.data.tests["dev"]
    stock = load_model(runner.experiment.encoder)
    names = safetensors.torch.load(result.weights).keys()
    assert {name for name in names if not name.startswith("network.")} == {
        f"encoder.model.{n}" for n in stock.state_dict()
    }
    model = build_model(stock, method, 2, architecture)
    model.load_weights(result.weights)
    model.encoder = PackedEncoder(stock, runner.fast.packing)
    np.testing.assert_equal(model.predict(dev.rows, runner.tokens), result.logits[dev.text_digest])


@pytest.mark.parametrize("pooler", [True, False])
def test_a_seed_gives_the_same_logits_whatever_ran_before(worker, tmp_path, encoder_folder, monkeypatch, pooler):
    BertModel.from_pretrained(encoder_folder, add_pooling_layer=pooler).save_pretrained(tmp_path / "model")
    find_checkpoint(str(encoder_folder)).tokenizer().save_pretrained(tmp_path / "model")
    fresh, used = (worker(model=str(tmp_path / "model")) for _ in range(2))
    expected, loads = train(fresh, find_method("poe"), 2), []
    monkeypatch.setattr("bench.training.path.load_model", lambda checkpoint: loads.append(1) or load_model(checkpoint))
    other = train(used, find_method("poe"), 1)
    train(used, find_method("cicr-sum"), 1)
    np.testing.assert_equal(train(used, find_method("poe"), 2).logits, expected.logits)
    assert other.record["loss_curve"] != expected.record["loss_curve"]
    assert other.weights is None
    assert len(loads) == (
        1 if pooler else 2 + 3
    )  # two for the proof; a pooler that is not pretrained is drawn from each seed


def test_predictions_come_back_in_the_rows_order_whatever_a_heads_shape(worker, encoder_folder):
    class Gated(Method):
        def network(self):
            return find_method("poe").network() | {"gate": Head(PAIR, lambda width, classes: nn.Linear(width, 1))}

    rows, path = worker().experiment.data.train.rows, path_of(encoder_folder)
    rows = [*rows, rows[3], rows[3]._replace(claim="Gus")]
    with started(path, Gated()) as ours:
        ours.fit()
    together = ours.model.predict(rows, path.tokens)
    assert together["gate"].shape == (len(rows), 1)
    for name, logits in together.items():
        alone = [ours.model.predict([row], path.tokens)[name][0] for row in rows[-12:]]
        np.testing.assert_allclose(logits[-12:], alone, atol=1e-5)


def test_the_record_gives_the_truncated_share_of_each_set_if_the_pair_is_read(worker):
    runner = worker(max_length=20)  # cuts the rows with "near the old river" three times
    data = runner.experiment.data
    assert train(runner, Method()).record["truncated"] == {
        data.train.text_digest: 17 / 70,
        data.tests["dev"].text_digest: 10 / 40,
    }
    assert "truncated" not in train(runner, find_method("claim-only")).record


def test_a_claim_only_model_trains_alike_under_both_architectures(worker):
    plain, graph = (train(worker(architecture=name), find_method("claim-only")) for name in ("cls", "kernelgat"))
    np.testing.assert_equal(plain.logits, graph.logits)


def test_a_workers_weights_go_without_a_collection_which_skips_what_was_frozen(worker):
    train(runner := worker(), Method())
    kept = weakref.ref(runner.fast)
    gc.disable()
    try:
        del runner
        assert kept() is None
    finally:
        gc.enable()
