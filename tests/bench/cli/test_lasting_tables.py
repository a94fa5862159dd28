"""A table keeps its methods and its numbers, or says what took their place."""

import json
import shlex
from zipfile import ZipFile

import pytest

from bench.store.scores import ScoreStore
from tests.bench.report.made_up import MadeUp, markdown_cells, summary
from tests.support import json_lines, read_csv, run_records, town_records

pytestmark = pytest.mark.usefixtures("registry")
SAME = 'from methods import Method, register\n@register("same")\nclass Same(Method):\n    pass\n'


@pytest.fixture
def late(tmp_path):
    (tmp_path / "late.jsonl").write_text(json_lines(town_records(30, start=300)))
    return tmp_path / "late.jsonl"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_late_test_set_adds_a_column_and_changes_no_stored_training(run, cli, out, late, tmp_path):
    run("--methods", "clever")
    (answers := tmp_path / "answers.jsonl").write_text(
        json_lines({"id": one["id"], "prediction": "SUPPORTS"} for one in town_records(40, start=100))
    )
    assert cli("import", answers, "--as", "llm", "--test-set", "dev", "--out", out).status == 0
    before, trainings = summary(out / "towns"), contents(out / "runs/stages")

    assert "this replaces" not in run("--methods", "bert", "--also-test", late).out
    assert summary(out / "towns") == before
    assert {"clever", "llm"} & summary(out / "towns", "late").keys() == set()
    assert markdown_cells(out / "towns/table.md", "CLEVER")[-2:] == ["", ""]
    assert trainings.items() < contents(out / "runs/stages").items()
    assert sorted(name.endswith(".2") for name in run_records(out)) == [False, False, True, True]

    assert "Nothing to train" in run("--methods", "clever", "--also-test", late).out
    assert "clever" in summary(out / "towns", "late")


def test_a_bundle_gives_the_same_table_and_the_commands_of_earlier_methods(run, cli, out, late, tmp_path):
    run("--methods", "poe")
    run("--methods", "bert", "--also-test", late)
    assert cli("report", "--out", out, "--bundle", tmp_path / "all.zip").status == 0
    assert cli("report", "--from", tmp_path / "all.zip", "--out", tmp_path / "rebuilt").status == 0
    table = (tmp_path / "rebuilt/towns/table.md").read_text()
    assert (table, "Accuracy of the bias heads" in table) == ((out / "towns/table.md").read_text(), True)
    with ZipFile(tmp_path / "all.zip") as archive:
        assert archive.read("all/README.md").count(b"python -m bench run") == 2


def test_a_second_training_for_an_export_leaves_the_table_as_it_is(run, cli, out, task_file, monkeypatch):
    run("--methods", "bert")
    before, trainings = read_csv(out / "towns/scores.csv"), contents(out / "runs/stages")
    monkeypatch.setattr("methods.base.Method.loss", lambda self, heads, batch: -heads["pair"][:, 1])  # as a GPU differs
    exported = cli("export", "bert", "--task", task_file, "--out", out, "--executor", "inline")
    assert "it predicts otherwise than the run in the table" in exported.out
    assert "Nothing to train" in run("--methods", "bert").out
    assert read_csv(out / "towns/scores.csv") == before
    assert trainings.items() < contents(out / "runs/stages").items()


def test_a_run_that_replaces_a_table_gives_the_command_that_brings_it_back(run, cli, out):
    assert "this replaces" not in run("--methods", "clever").out
    before = (out / "towns/table.tex").read_text()
    what, how = run("--methods", "bert", "--lr", 0.002).out.partition("this replaces the table of")[2].splitlines()[:2]
    assert "learning rate 0.001" in what
    assert cli(*shlex.split(how.partition("python -m bench ")[2])).status == 0
    assert (out / "towns/table.tex").read_text() == before


def test_a_suites_report_shows_what_the_suite_ran(cli, out):
    ran = MadeUp(out, ("test", "hard"), task="snli").add_all({"bert": [60, 62], "poe": [50, 52]})
    ScoreStore(out).save_suite("cicr", [ran.protocol])
    terms = ran.protocol.terms | {"epochs": 1}
    MadeUp(out, ("test", "hard"), task="snli", id="trial", last_run="2", terms=terms).add("bert", [100])
    assert cli("report", "--suite", "cicr", "--out", out).status == 0
    assert markdown_cells(out / "cicr/snli.md", "poe")[0] == "2"


def test_a_tuned_method_is_shown_only_beside_the_tuned_baseline(run, cli, out, task_file, tmp_path):
    (same := tmp_path / "same.py").write_text(SAME)
    cli("tune", "--task", task_file, "--out", out, "--executor", "inline", "--methods", same, "--budget", 2)
    for path in out.glob("runs/tuning/towns/*"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"recipe": {"epochs": 2}}))
    (baseline,) = out.glob("runs/tuning/towns/bert-*")
    aside = baseline.rename(tmp_path / "aside")
    assert "needs the tuned baseline" in run("--methods", same, "--tuned").err
    aside.rename(baseline)
    run("--methods", same, "--tuned")
    assert float(summary(out / "towns")["same"]["delta"]) == 0
    run("--methods", "bert")
    assert "same" not in summary(out / "towns")
    assert "tuned with them (use --tuned): same." in (out / "towns/table.md").read_text()
    run("--methods", "bert", "--tuned")
    assert float(summary(out / "towns")["same"]["delta"]) == 0


def test_a_skipped_method_stands_in_the_table_until_it_has_run(run, out, task_file, monkeypatch):
    monkeypatch.setattr("bench.planning.entries.GROUPS", {"all": ["clever"]})
    task_file.write_text('skip_methods = { clever = "It makes no <sense> here." }' + (plain := task_file.read_text()))
    for methods in ("all", "bert"):
        assert "CLEVER was not run. It makes no <sense> here." in run("--methods", methods).out
        assert markdown_cells(out / "towns/table.md", "CLEVER")[:2] == ["0", "not run"]
    assert "It makes no &lt;sense&gt; here." in (out / "towns/report.html").read_text()
    task_file.write_text(plain)
    assert "not run" not in run("--methods", "all").out
