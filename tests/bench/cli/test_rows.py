"""Which rows a table has, as settings are repeated, code changes and records go missing."""

import json

import pytest

from bench.store.scores import ScoreStore
from tests.support import read_csv

pytestmark = pytest.mark.usefixtures("registry")
SHIFT = """
from methods import Method, register, tunable
from methods.baselines import Baseline

calls = []

@register("shift")
class Shift(Method):
    trains = False
    by: float = tunable(1.0, retrains=False)

    def needs(self):
        return {"pair": Baseline()}

    def decide(self, own, needed):
        calls.append(self.by)
        return 0 * needed.outputs["pair"].logits["pair"] + [sum(calls), 0]
"""


@pytest.fixture
def shift(tmp_path):
    (tmp_path / "shift.py").write_text(SHIFT)
    return tmp_path / "shift.py"


def rows(out, method):
    return {row["method"] for row in read_csv(out / "towns/summary.csv") if row["method"].startswith(method)}


def test_each_combination_of_repeated_settings_is_a_row(run, out):
    values = "alpha=1", "alpha=2", "alpha=2.0", "subtract=logits", "subtract=probabilities"
    assert run("--methods", "clever", *(f"--set=clever.{value}" for value in values)).status == 0
    assert rows(out, "clever") == {
        "clever",
        "clever[alpha=2]",
        "clever[subtract=logits]",
        "clever[alpha=2,subtract=logits]",
    }


def caption(out):
    return (out / "towns/table.md").read_text().replace("\\", "")


def test_rows_of_other_code_are_left_out_and_named(run, out, shift):
    run("--methods", shift, "--set", "shift.by=2")
    run("--methods", shift)
    assert rows(out, "shift") == {"shift", "shift[by=2]"}
    shift.write_text(SHIFT.replace("[sum(calls), 0]", "[0, sum(calls)]"))
    run("--methods", shift)
    assert rows(out, "shift") == {"shift"}
    assert "the code of shift has changed: shift[by=2]" in caption(out)
    shift.write_text(SHIFT)
    run("--methods", shift)
    assert rows(out, "shift") == {"shift", "shift[by=2]"}


def test_a_row_whose_code_was_not_recorded_is_shown_until_that_code_runs(run, out, shift):
    run("--methods", shift, "--set", "shift.by=2")
    for path in out.rglob("method.json"):
        path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "inputs"}))
    run("--methods", "bert")
    assert rows(out, "shift") == {"shift[by=2]"}
    run("--methods", shift)
    assert (rows(out, "shift"), "did not record their inputs: shift[by=2]" in caption(out)) == ({"shift"}, True)


def test_earlier_scores_leave_the_table_even_if_the_edited_code_fails(run, out, shift):
    run("--methods", shift)
    shift.write_text(SHIFT.replace("sum(calls)", "1 / 0"))
    assert (run("--methods", shift).status, rows(out, "shift")) == (1, set())
    assert "the code of shift has changed: shift." in caption(out)


def test_decide_keeps_no_state_between_seeds(run, out, shift):
    run("--methods", shift, "--seeds", 2)
    store = ScoreStore(out)
    protocol = store.protocols()[0]
    by_seed = store.scores_by_seed(protocol, store.methods(protocol)[-1])
    assert [scores[protocol.test_sets["dev"]["digest"]].max() for scores in by_seed.values()] == [1, 1]


def test_infinite_scores_fail_that_row_alone(run, out, shift):
    shift.write_text(SHIFT.replace("sum(calls)", "float('inf')"))
    result = run("--methods", f"{shift},clever")
    assert (result.status, rows(out, "shift"), rows(out, "clever")) == (1, set(), {"clever"})
    assert "the largest score is infinite" in result.err


def test_a_deleted_record_is_named_and_made_again(run, cli, out):
    run("--methods", "clever")
    (record,) = out.glob("runs/scores/towns/*/clever-*/method.json")
    record.unlink()
    result = cli("report", "--out", out)
    assert result.status == 2
    assert f"{record} is damaged or missing" in result.err
    assert "Nothing to train" in run("--methods", "clever").out
    assert rows(out, "clever") == {"clever"}
