"""Files as annotation tools and statistics programs export them."""

import csv
import json

import pytest

from tasks import InputError
from tasks.data import SetReader, load_data
from tasks.loading import load_task
from tasks.own_data import read_unlabelled
from tasks.spec import Columns
from tests.support import json_lines, town_records

RECORDS = [record | {"claim": f"{record['claim']} {record['id']}"} for record in town_records(30)]
CLEAN = [(record["claim"], (record["evidence"],), record["label"]) for record in RECORDS]
CHOICE = "annotations[0].result[0].value.choices[0]"


@pytest.fixture
def save(tmp_path):
    def saved(records, name="rows.jsonl"):
        path = tmp_path / name
        if name.endswith(".csv"):
            with path.open("w", newline="") as file:
                csv.writer(file).writerows([list(records[0]), *(record.values() for record in records)])
        else:
            path.write_text(json_lines(records))
        return path

    return saved


def read(path, **columns):
    reader = SetReader(load_task(str(path), Columns(**columns)), None)
    rows, _ = reader.read_train()
    return [(row.claim, row.evidence, reader.task.labels[row.label]) for row in rows], reader.left_out["train"]


def annotated(record, **more):
    return {
        "data": {"Hypothesis": record["claim"], "premise": record["evidence"]},
        "annotations": [{"was_cancelled": False, "result": [{"value": {"choices": [record["label"]]}}], **more}],
    }


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.csv"])
@pytest.mark.parametrize("label", [CHOICE, "annotations[].result[].value.choices"])
def test_paths_reach_nested_fields_and_the_marks_on_their_way(save, name, label):
    unlabelled = annotated(RECORDS[0]) | {"annotations": []}
    path = save([annotated(RECORDS[0], was_cancelled=True), unlabelled, *map(annotated, RECORDS)], name)
    left_out = {"marked was_cancelled = true": 1, "without a gold label": 1}
    assert read(path, claim="data.hypothesis", label=label) == (CLEAN, left_out)


def test_a_missing_field_is_answered_with_the_paths_that_exist(save):
    path = save(list(map(annotated, RECORDS)))
    for claim in (None, "data.hypotesis", "data[0]"):
        with pytest.raises(
            InputError, match=r"no claim field.*'data.premise'.*annotations\[\].result\[\].value.choices"
        ):
            read(path, claim=claim)


def test_predict_reads_the_paths_that_were_trained_on(save):
    path = save([{"pair": [r["claim"]], "found": [{"body": r["evidence"]}, {"body": "b"}]} for r in RECORDS])
    rows = [row for row, _ in read_unlabelled(path, trained_on=Columns("pair[0]", "found[].body"))]
    assert [(row.claim, row.evidence) for row in rows] == [(claim, (*evidence, "b")) for claim, evidence, _ in CLEAN]


def evidence_of(save, evidence, path=None):
    return read_unlabelled(save([{"claim": "c", "evidence": evidence}]), Columns(evidence=path))[0][0].evidence


@pytest.mark.parametrize(
    ("evidence", "path", "sentences"),
    [
        ([["No", "1978", "It came later"]], None, ("No", "1978", "It came later")),
        (["In the shed", 1978], None, ("In the shed", "1978")),
        (1978, None, ("1978",)),
        ([{"replies": [{"reply": "a"}, {"reply": 3}, {"reply": "b"}]}], "evidence[].replies[].reply", ("a", "3", "b")),
        ([["Kite_Town", 3, "It flew"]], None, ("It flew",)),
        ([["Kite Town", 3, "It flew"]], "evidence[][2]", ("It flew",)),
        ([["Yes, it did", 3, "It flew"]], "evidence[][]", ("Yes, it did", "3", "It flew")),
    ],
)
def test_a_sentence_may_be_a_number(save, evidence, path, sentences):
    assert evidence_of(save, evidence, path) == sentences


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ([["Yes, it did", "3", "It flew"]], r"may be \[page, line, sentence\] or three sentences"),
        ([["Kite_Town", 3]], "an evidence sentence must be a text"),
        ([["It flew", 0.93]], "an evidence sentence must be a text"),
        ([[[41, None, None, None]]], "FEVER's official files"),
    ],
)
def test_a_pointer_is_no_sentence(save, evidence, message):
    with pytest.raises(InputError, match=message):
        evidence_of(save, evidence)


def test_a_fence_around_a_table_is_no_row(tmp_path):
    (path := tmp_path / "chat.csv").write_text("```csv\nid,claim,evidence\n7,a,b\n```\n")
    assert [(row.id, row.claim) for row, _ in read_unlabelled(path)] == [("7", "a")]


def test_a_column_whose_name_has_a_dot_is_no_path(save):
    path = save([{"a.b": r["claim"], "a": json.dumps({"b": "other"})} | r for r in RECORDS], "rows.csv")
    assert read(path, claim="a.b")[0] == CLEAN


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.csv"])
def test_a_list_of_one_label_is_that_label(save, name):
    records = [*(record | {"label": [record["label"]]} for record in RECORDS), RECORDS[0] | {"label": []}]
    assert read(save(records, name)) == (CLEAN, {"without a gold label": 1})


@pytest.mark.parametrize("missing", ["NA", "NaN", "<NA>", "#N/A", "N/A", "NULL", "\\N"])
def test_a_missing_value_is_no_class(save, missing):
    path = save(RECORDS + [RECORDS[0] | {"label": missing}] * 9, "rows.csv")
    assert read(path) == (CLEAN, {"without a gold label": 9})


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("answer", "accept", "reject"), ("AssignmentStatus", "Approved", "Rejected"), ("is_skipped", False, True)],
)
def test_rows_that_were_turned_down_are_counted_and_give_no_class(save, name, good, bad):
    turned_down = [RECORDS[0] | {name: bad, "label": "MAYBE"}, {"claim": "no label", name: bad}]
    path = save([*turned_down[::-1], *(record | {name: good} for record in RECORDS)])
    assert read(path) == (CLEAN, {f"marked {name} = {bad}".lower(): 2})


def test_an_answer_that_is_read_as_the_label_rejects_nothing(save):
    path = save([record | {"answer": ["accept", "reject"][record["id"] % 2]} for record in RECORDS])
    assert len(read(path, label="answer")[0]) == 30


def test_a_task_file_can_keep_such_rows_and_have_a_class_called_na(save, task_file):
    records = [RECORDS[0] | {"label": "NA"}, RECORDS[1] | {"label": "NA"}, RECORDS[2] | {"status": "rejected"}]
    save([*records, *RECORDS], "data/train.jsonl")
    task_file.write_text("keep_rejected = true\n" + task_file.read_text().replace('"REFUTES"]', '"REFUTES", "NA"]'))
    rows, left_out = read(task_file)
    assert (len(rows), rows[0][2], left_out) == (33, "NA", {})


def divided(column, values):
    return [record | column(values[record["id"] // 6]) for record in RECORDS]


@pytest.mark.parametrize(
    "column", [lambda v: {"Split": v}, lambda v: {"usage": v}, lambda v: {"meta": {"data_split": v}}]
)
def test_a_split_column_gives_the_training_and_test_sets(save, column):
    data = load_data(load_task(str(save(divided(column, ["dev", "train", "", "TRAIN ", "Test"])))))
    ids = [[int(row.id) for row in split.rows] for split in (data.train, *data.tests.values())]
    assert list(data.tests) == ["test", "dev"]
    assert ids == [[*range(6, 12), *range(18, 24)], list(range(24, 30)), list(range(6))]
    assert "Left out 6 of the rows, which have no value" in "\n".join(data.notes)


def test_only_values_that_mean_training_are_trained_on(save):
    task = load_task(str(save(divided(lambda v: {"split": v}, ["r1_train", "train2", "train-dev", "not train", "x"]))))
    assert task.train.where == {"split": ("r1_train", "train2")}
    with pytest.raises(InputError, match="names 29 test sets, and the limit is 20"):
        load_task(str(save([record | {"split": record["id"] or "train"} for record in RECORDS])))


def test_a_split_without_labels_is_not_trained_on_nor_tested(save):
    records = divided(lambda value: {"split": value}, ["train"] * 4 + ["test"])
    data = load_data(load_task(str(save(records[:24] + [record | {"label": ""} for record in records[24:]]))))
    assert sorted(int(row.id) for row in [*data.train.rows, *data.tests["test"].rows]) == list(range(24))
    assert "test: left out, because its rows have no labels." in data.notes


def test_a_split_column_that_names_no_training_set_is_noted(save):
    task = load_task(str(save(divided(lambda value: {"fold": value}, range(5)))))
    assert task.test["test"].held_out
    assert "The column 'fold' (0, 1, 2, 3, 4) seems to divide the rows" in task.notes[-1]


def test_a_task_file_is_told_of_a_split_column_and_chooses_rows_with_where(save, task_file):
    save(divided(lambda value: {"split": value}, ["train"] * 4 + ["test"]), "data/train.jsonl")
    text = task_file.read_text()
    assert "train: The column 'split' (test, train)" in load_data(load_task(str(task_file))).notes[0]
    task_file.write_text(text + 'train.where = { split = ["Train"] }')
    assert read(task_file) == (CLEAN[:24], {})
    task_file.write_text(text + 'train.where = { spilt = ["train"] }')
    with pytest.raises(InputError, match="`where` names 'spilt', which is not among"):
        read(task_file)
