import pytest

from bench.store import migrate
from bench.store.scores import ScoreStore
from tests.support import json_lines, read_csv, run_records, town_records


@pytest.fixture
def enough_rows(task_file):
    """The column `site` is a second shortcut."""

    def write(shift=0):
        for name, records in {"train": town_records(70), "dev": town_records(300, start=100)}.items():
            for row in records:
                row["claim"] += f" n{row['id']}"
                row["site"] = "ab"[(row["label"] == "REFUTES") != ((row["id"] + shift) % 5 == 0)]
            (task_file.parent / f"{name}.jsonl").write_text(json_lines(records))

    task_file.write_text('keep_columns = ["site"]\n' + task_file.read_text())
    write()
    return write


def kinds(out):
    (protocol,) = ScoreStore(out).protocols()
    return {name: described["kind"] for name, described in protocol.test_sets.items()}


def test_a_cheap_bias_model_adds_a_set_that_lasts_as_long_as_its_line(run, out, enough_rows):
    usual = {"dev": "usual", "hard": "hard", "neutral": "neutral"}
    assert "no verdict" not in run("--methods", "bert", "--bias", "attribute:site").out.partition("Running")[0]
    means = {(row["method"], row["test_set"]): float(row["mean"]) for row in read_csv(out / "towns/summary.csv")}
    assert means["attribute-only[column=site]", "dev"] == 80
    assert means["attribute-only[column=site]", "neutral-attribute-site"] == 50
    trained = run_records(out)

    run("--methods", "bert")
    assert kinds(out) == usual | {"neutral-attribute-site": "neutral"}
    assert [name.partition("-seed")[0] for name in run_records(out).keys() - trained] == ["claim-only"]

    enough_rows(shift=1)
    assert "Nothing to train" in run("--methods", "bert").out
    assert kinds(out) == usual


def test_a_test_set_without_the_bias_models_column_gives_no_set(run, task_file, enough_rows):
    (task_file.parent / "dev.jsonl").write_text(json_lines(town_records(300, start=100)))
    said = " ".join(run("--methods", "bert", "--bias", "attribute:site", "--dry-run").out.split())
    assert "gives every dev row the same scores" in said


def test_a_dry_run_says_that_no_set_can_give_a_verdict(run):
    said = " ".join(run("--methods", "poe", "--bias", "overlap", "--dry-run").out.split())
    assert "neutral-overlap: left out, because it needs 50 rows" in said
    assert "rows and kind: dev 40 (usual), hard 5 (hard)." in said
    assert "This run can give no verdict" in said


@pytest.mark.parametrize("stored", [{}, {"kind": "plain"}])
def test_an_older_protocol_gets_its_kinds(stored):
    origins = {"mine": "a", "validation": "b", "hans": "c", "part": "mine rows not labelled x", "cut": "hans rows"}
    content = {"terms": {}, "test_sets": {name: {"origin": origin, **stored} for name, origin in origins.items()}}
    found = [described["kind"] for described in migrate.protocol(content)["test_sets"].values()]
    assert found == ["usual", "usual", "challenge", "usual", "challenge"]
