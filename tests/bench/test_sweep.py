"""What a sweep does besides plain training: late test sets, the best epoch, curves, and an earlier stage's weights."""

import io
import json
from dataclasses import replace

import numpy as np
import pytest
from rich.console import Console
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from bench.execution.launch import execute
from bench.planning.entries import Entry
from bench.planning.plan import Plan
from bench.planning.stages import Experiment
from bench.request import Machine, read_keywords
from bench.training.loop import Loop
from methods import Method, TrainingSet, hooks, tunable
from methods.pretrained.checkpoints import find_checkpoint
from methods.registry import find_method
from tasks import InputError
from tasks.data import load_data
from tasks.loading import load_task
from tests.support import json_lines, town_records


@pytest.fixture
def sweep(task_file, out):
    def train(*methods, keep_weights=False, log=None, out=out, **recipe):
        task = load_task(str(task_file))
        experiment = Experiment(load_data(task), replace(task.recipe, **recipe), find_checkpoint(task.recipe.model))
        choices = [Entry(find_method(one) if isinstance(one, str) else one, True) for one in methods]
        made = Plan(experiment, choices, 1, out, Console(file=io.StringIO(), width=200))
        outcome = execute(made, made.pending(keep_weights=keep_weights), Machine(executor="inline", log=log))
        assert not outcome.failures
        return made

    return train


def outputs(sweep, stage, name="dev"):
    return sweep.store.outputs(stage, sweep.experiment.data.tests[name].text_digest)


def record(sweep, stage):
    return json.loads((sweep.store.folder(stage) / "run.json").read_text())


def test_a_late_test_set_is_scored_from_kept_weights_as_if_it_had_been_there(sweep, task_file, tmp_path, monkeypatch):
    methods = "afr", "lff", find_method("clever").with_stored({"bias": "words"})
    sweep(*methods, keep_weights=True)
    (task_file.parent / "late.jsonl").write_text(json_lines(town_records(20, start=200)))
    task_file.write_text(task_file.read_text() + 'test.late.sources = [{ files = ["late.jsonl"] }]\n')
    from_the_start = sweep(*methods, out=tmp_path / "other")
    monkeypatch.delattr(Loop, "fit")
    late = sweep(*methods)
    assert "Running 4 scorings from kept weights" in late.console.file.getvalue()
    for stage in (stage for trial in late.trials for stage in trial.deciding_trainings):
        np.testing.assert_equal(outputs(late, stage, "late").logits, outputs(from_the_start, stage, "late").logits)
    assert not late.pending().todo
    assert record(late, late.trials[0].own)["truncated"] == record(from_the_start, late.trials[0].own)["truncated"]


class Unlearning(Method):
    """It learns for two epochs, and then learns the wrong labels."""

    def loss(self, heads, batch):
        return super().loss(heads, replace(batch, label=(batch.label + (batch.epoch >= 2)) % 2))


class Rechecked(Method):
    """Has the logits of `Unlearning` on the validation rows stored."""

    def needs(self):
        return {"first": Unlearning()}


def test_the_best_epoch_is_chosen_on_rows_that_training_never_saw(sweep):
    done = sweep(Unlearning(), Rechecked(), epochs=5, lr=1e-2, select="best-epoch")
    stage, train, validation = done.trials[0].own, done.experiment.train, done.experiment.validation
    assert sorted([*train.rows, *validation.rows]) == sorted(done.experiment.data.train.rows)
    assert not {row.claim for row in train.rows} & {row.claim for row in validation.rows}
    assert record(done, stage)["rows"] == len(train.rows)
    chosen = record(done, stage)["selection"]
    predicted = done.store.outputs(stage, validation.text_digest).logits["pair"].argmax(-1)
    kept = np.mean(predicted == [row.label for row in validation.rows])
    assert kept == pytest.approx(max(chosen["scores"]), abs=1e-4) == chosen["scores"][chosen["epoch"] - 1]
    assert chosen["scores"][-1] < kept


class Signed(Unlearning):
    sign: int = tunable(1, retrains=False)

    def decide(self, own, needed):
        return self.sign * own.logits["pair"]


def test_the_best_epoch_does_not_depend_on_a_setting_that_is_left_out_of_its_key(sweep, tmp_path):
    one, other = (sweep(Signed(sign), epochs=3, select="best-epoch", out=tmp_path / str(sign)) for sign in (1, -1))
    assert one.trials[0].own.key == other.trials[0].own.key
    assert record(one, one.trials[0].own)["selection"] == record(other, other.trials[0].own)["selection"]


class Misdeclared(Method):
    rows: int = tunable(20, retrains=False)

    def prepare(self, rows, needed, seed):
        return TrainingSet(rows[: self.rows])


def test_a_training_cannot_read_a_setting_that_is_left_out_of_its_key(sweep):
    done = sweep(Misdeclared(30))
    assert record(done, done.trials[0].own)["rows"] == 20


class Annealed(Method):
    def prepare(self, rows, needed, seed):
        return TrainingSet(rows, columns={"row": np.arange(70)}, sampling=np.arange(70) < 2)

    def initial_state(self, data, epochs):
        return {"drawn": np.zeros(70)}

    def loss(self, heads, batch):
        batch.state["drawn"].index_add_(0, batch.columns["row"], batch.weight)
        batch.log("progress", batch.progress)
        return super().loss(heads, batch)

    def finish(self, trained):
        return trained.state


def test_tensorboard_gets_each_steps_loss_and_what_the_method_logs(sweep, out):
    done = sweep(Annealed(), epochs=2, log="tensorboard")
    stage = done.trials[0].own
    events = EventAccumulator(str(out / "runs/tensorboard" / done.store.folder(stage).name)).Reload()
    losses = [point.value for point in events.Scalars("loss")]
    assert losses == pytest.approx(record(done, stage)["loss_curve"]["loss"], abs=1e-5)
    progress = {point.step: point.value for point in events.Scalars("method/progress")}
    assert progress == pytest.approx({step + 1: step / 10 for step in range(10)})
    drawn = outputs(done, stage).arrays["drawn"]
    assert (drawn.sum(), np.flatnonzero(drawn).tolist()) == (140, [0, 1])


def test_a_log_that_cannot_be_written_is_refused_before_training(monkeypatch):
    with pytest.raises(InputError, match="Did you mean 'tensorboard'"):
        read_keywords({"log": "tensorbord"})
    monkeypatch.setattr("bench.request.find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install"):
        Machine(log="tensorboard").require_here()


class Continued(Method):
    starts_from = "first"

    def needs(self):
        return {"first": find_method("bert")}

    def recipe_changes(self):
        return {"epochs": 0}

    def finish(self, trained):
        layer = trained.heads["pair"][1]
        return {"logits": trained.features() @ layer.weight.detach().numpy().T + layer.bias.detach().numpy()}


def test_a_stage_starts_from_an_earlier_ones_weights_and_sees_its_features(sweep):
    sweep("bert")
    done = sweep(Continued())
    stage = done.trials[0].own
    assert "bert seed 1 trains again, as it was stored without its weights" in done.console.file.getvalue()
    np.testing.assert_equal(outputs(done, stage).logits, outputs(done, stage.start).logits)
    on_training_rows = done.store.outputs(stage.start, done.experiment.train.text_digest).logits["pair"]
    assert outputs(done, stage).arrays["logits"] == pytest.approx(on_training_rows, abs=1e-5)


def test_a_training_is_scored_only_on_the_sets_that_something_reads(sweep):
    done = sweep("bert", "poe-temps")
    train, dev = done.experiment.train.text_digest, done.experiment.data.tests["dev"].text_digest
    stages = {stage.work.name: stage for trial in done.trials for stage in trial.trainings}
    scored = {name: [path.stem for path in done.store.folder(one).glob("logits/*")] for name, one in stages.items()}
    assert scored == {"bert": [dev], "claim-fold": [train], "poe-temps": [dev]}


class Student(Method):
    def needs(self):
        return {"teacher": find_method("group-dro")}


def test_a_method_reads_group_labels_through_a_training_that_it_needs(sweep):
    assert hooks.group_labels(Student()) == "training"
    with pytest.raises(InputError, match="It needs each row's group"):
        sweep(Student())
