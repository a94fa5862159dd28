"""A task's validation rows, and the task that has them."""

from collections import Counter

import pytest

from tasks import InputError
from tasks.data import load_data
from tasks.loading import load_task
from tests.support import SHARED_DATA, json_lines, needs_shared_data, run_records, town_records

VALIDATION = """
attribute = ["only"]
validation = "held"
tuning.held.sources = [{ files = ["held.jsonl"] }]
"""


@pytest.fixture
def with_validation(task_file):
    (task_file.parent / "held.jsonl").write_text(json_lines(town_records(50, start=300)))
    task_file.write_text(task_file.read_text() + VALIDATION)
    return task_file


def by_name(out):
    return {record["name"]: record for record in run_records(out).values()}


def test_dfr_fits_the_baselines_layer_on_the_validation_rows_and_exports(run, cli, out, with_validation):
    assert run("--methods", "dfr", "--keep-weights").status == 0
    records = by_name(out)
    assert {name: record["rows"] for name, record in records.items()} == {"bert": 70, "claim-only": 70, "dfr": 50}
    assert records["dfr"]["needs"] == {"first": records["bert"]["key"]}
    exported = cli("export", "dfr", "--task", with_validation, "--out", out, "--executor", "inline")
    assert "Checked on 40 rows of dev" in exported.out
    (with_validation.parent / "held.jsonl").write_text(json_lines(town_records(50, start=301)))
    said = run("--methods", "dfr", "--dry-run").out
    assert "1 training" in said
    assert (
        "Groups of held: SUPPORTS, absent: 30; SUPPORTS, present: 4; REFUTES, absent: 2; REFUTES, present: 14." in said
    )


def test_the_best_epoch_is_chosen_on_them_and_no_training_row_is_held_out(run, out, with_validation):
    assert run("--methods", "dfr", "--select", "best-epoch", "--epochs", 2).status == 0
    bert = by_name(out)["bert"]
    assert bert["rows"] == 70
    assert all(round(50 * score, 3).is_integer() for score in bert["selection"]["scores"])


def test_they_may_hold_words_that_no_training_row_has(run, with_validation):
    held = with_validation.with_name("held.jsonl")
    held.write_text(held.read_text().replace("lives", "stays"))
    result = run("--methods", "bert", "--select", "best-epoch")
    assert result.status == 0, result.err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('validation = "held"', 'validation = "hold"', "Did you mean 'held'"),
        ("tuning.held.s", 'tuning.held.contaminates = ["dev"]\ntuning.held.s', "DFR trains on the validation rows"),
        ("tuning.held.s", 'tuning.held.skip_labels = ["REFUTES"]\ntuning.held.s', "needs rows of every label"),
        ("train.s", "train.cut_groups.REFUTES.maybe = 3\ntrain.s", "group to cut 'refutes, maybe'"),
    ],
)
def test_validation_rows_or_a_cut_that_cannot_serve_are_refused(with_validation, old, new, message):
    with_validation.write_text(with_validation.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_data(load_task(str(with_validation)))


def group_sizes(rows):
    return [size for _, size in sorted(Counter((row.label, row.attribute) for row in rows).items())]


def test_a_cut_keeps_so_many_rows_of_its_group_and_all_of_the_others(with_validation):
    before = group_sizes(load_data(load_task(str(with_validation))).train.rows)
    with_validation.write_text(with_validation.read_text() + "train.cut_groups.refutes.Present = 4")
    assert group_sizes(load_data(load_task(str(with_validation))).train.rows) == [*before[:3], 4]
    assert before[3] > 4
    task = load_task(str(with_validation))
    own, other = (load_data(task.with_attribute(words)).train for words in (None, ("ada",)))
    assert own.digest == other.digest
    assert [row.attribute == "present" for row in other.rows] == ["Ada" in row.claim for row in own.rows]


@needs_shared_data
def test_cebab_has_its_groups_and_no_review_in_two_sets():
    data = load_data(load_task("cebab"), SHARED_DATA)
    sets = data.train.rows, data.validation.rows, data.tests["test"].rows
    assert list(map(group_sizes, sets)) == [[1318, 146, 146, 1378], [107, 141, 129, 261], [139, 164, 123, 240]]
    reviews = [{row.cluster for row in rows} for rows in sets]
    assert len(set.union(*reviews)) == sum(map(len, reviews))
