"""A stage gets only what its key covers, and a table shows no method whose inputs have changed."""

import json
import re
from dataclasses import replace

import pytest

import bench
from bench.planning.stages import Experiment
from methods import FeatureBias, Generated, Generation, Method, TrainingSet, plugins
from methods.pretrained.checkpoints import find_checkpoint
from tasks.data import load_data
from tasks.loading import load_task
from tests.bench.report.made_up import summary
from tests.support import json_lines

pytestmark = pytest.mark.usefixtures("registry")
CUE = """
import os
from methods import FeatureBias, register_bias

@register_bias("cue")
class Cue(FeatureBias):
    def features(self, row):
        return [sum(word in row.claim for word in os.environ["CUE_WORDS"].split())]
"""
READER = """
from methods import Method, TrainingSet, register

@register("reader")
class Reader(Method):
    def prepare(self, rows, needed, seed):
        return TrainingSet(rows, weights=[1 + (READ == "a") for row in rows])
"""
PATTERN = re.compile("only")


class Matches(FeatureBias):
    def features(self, row):
        return [len(PATTERN.findall(row.claim))]


@pytest.fixture
def cue(tmp_path, monkeypatch):
    monkeypatch.setenv("CUE_WORDS", "only")
    (tmp_path / "cue.py").write_text(CUE)
    return tmp_path / "cue.py"


def write_sites(task_file, period, files=("train", "dev")):
    for path in (task_file.with_name(f"{name}.jsonl") for name in files):
        records = map(json.loads, path.read_text().splitlines())
        path.write_text(json_lines(one | {"site": "ab"[one["id"] % period == 0]} for one in records))


def caption(out):
    return (out / "towns/table.md").read_text().replace("\\", "")


@pytest.mark.parametrize("edited", ["code", "features"])
def test_a_method_leaves_the_table_when_its_bias_model_changes(run, out, cue, monkeypatch, edited):
    run("--bias", cue, "--methods", "clever")
    before = summary(out / "towns")
    if edited == "code":
        cue.write_text(CUE.replace('os.environ["CUE_WORDS"]', '"Ada"'))
    else:
        monkeypatch.setenv("CUE_WORDS", "Ada")
    run("--bias", cue, "--methods", "bert")
    assert summary(out / "towns").keys() == before.keys() - {"clever[bias=cue]"}
    assert summary(out / "towns")["cue-only"] != before["cue-only"]
    assert re.search(rf"the {edited} of cue-only ha(s|ve) changed: clever\[bias=cue\]", caption(out))


def test_features_that_change_on_test_rows_alone_are_fitted_again_and_train_nothing(run, task_file, cue, monkeypatch):
    dev = task_file.with_name("dev.jsonl")
    dev.write_text(dev.read_text().replace("also", "perhaps"))
    run("--bias", cue, "--methods", "poe")
    monkeypatch.setenv("CUE_WORDS", "only perhaps")
    planned = run("--bias", cue, "--methods", "poe", "--dry-run").out
    assert "Would run: 1 training\n  cue-only" in planned


def test_a_class_is_run_again_when_its_pattern_changes(task_file, out, monkeypatch):
    def score():
        results = bench.run(task=task_file, methods=["bert"], bias=[Matches], seeds=1, out=out, executor="inline")
        return results.summary.query("method == 'matches-only' and test_set == 'dev'")["mean"].item()

    assert score() == 87.5
    monkeypatch.setitem(Matches.features.__globals__, "PATTERN", re.compile("never"))
    assert score() < 70


@pytest.mark.parametrize(
    ("flags", "files", "reason"),
    [
        (["--attribute", "site", "--methods", "group-balance"], ["train"], "the attribute has changed: group-balance"),
        (["--bias", "attribute:site", "--methods", "clever"], ["dev"], "the column site has changed: clever"),
    ],
)
def test_a_method_leaves_the_table_when_a_column_that_it_read_changes(run, out, task_file, flags, files, reason):
    write_sites(task_file, 2)
    run(*flags)
    before = summary(out / "towns").keys()
    write_sites(task_file, 5, files)
    run(*flags[:-1], "bert")
    assert (len(before - summary(out / "towns").keys()), reason in caption(out)) == (1, True)


def test_a_users_method_trains_again_when_a_kept_column_changes(run, out, task_file, tmp_path):
    (reader := tmp_path / "reader.py").write_text(READER.replace("READ", 'row.columns["site"]'))
    task_file.write_text('keep_columns = ["site"]' + task_file.read_text())
    write_sites(task_file, 2)
    assert run("--methods", reader).status == 0
    write_sites(task_file, 5)
    assert "Would run: 1 training\n  reader" in run("--methods", reader, "--dry-run").out
    run("--methods", "bert")
    assert "the column site has changed: reader" in caption(out)


class Numbered(Method):
    def prepare(self, rows, needed, seed):
        return TrainingSet([row for row in rows if row.id != "0"])


@pytest.mark.parametrize("kind", ["text", "objects"])
def test_only_code_that_reads_the_ids_trains_again_when_they_change(run, out, task_file, tmp_path, kind):
    (reader := tmp_path / "reader.py").write_text(READER.replace("READ", "row.id"))
    method = reader if kind == "text" else plugins.load_class(Numbered)
    assert run("--methods", method).status == 0
    train = task_file.with_name("train.jsonl")
    train.write_text(train.read_text().replace('"id": ', '"id": 1'))
    assert "Would run: 1 training\n" in run("--methods", method, "--dry-run").out
    assert "Nothing to train" in run("--methods", "bert").out
    assert "a training row's id has changed: " in caption(out)


def test_a_users_generation_runs_again_when_what_it_reads_of_the_task_changes(task_file):
    class Opposites(Generation):
        def generate(self, rows, task, seed):
            return Generated(note=task.supports)

    class Augmented(Method):
        def needs(self):
            return {"rows": Opposites()}

    plugins.load_class(Augmented)
    task = load_task(str(task_file))
    data, encoder = load_data(task), find_checkpoint(task.recipe.model)
    tasks = task, replace(task, title="Other"), replace(task, supports="REFUTES", refutes="SUPPORTS")
    keys = [Experiment(replace(data, task=new), task.recipe, encoder).keys.generation(Opposites(), 0) for new in tasks]
    assert keys[0].key == keys[1].key != keys[2].key


@pytest.mark.parametrize(
    ("read", "flags", "message"),
    [
        ("row.attribute", ["--attribute", "site"], "must declare group_labels"),
        ('row.columns["site"]', ["--bias", "attribute:site"], "KeyError: 'site'"),
    ],
)
def test_what_the_key_does_not_cover_cannot_be_read(run, task_file, tmp_path, read, flags, message):
    (reader := tmp_path / "reader.py").write_text(READER.replace("READ", read))
    write_sites(task_file, 2)
    result = run("--methods", reader, *flags)
    assert (result.status, message in result.err) == (1, True)
