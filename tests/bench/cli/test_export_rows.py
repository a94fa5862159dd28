import json

import pytest

from bench.training.loop import Loop
from tests.support import json_lines, read_csv, run_records, town_records, with_defaults


@pytest.fixture
def export(cli, task_file, out, tmp_path):
    where = "--task", task_file, "--out", out, "--executor", "inline"
    return lambda method, *more: cli("export", method, *where, *with_defaults(more, rows=tmp_path / "rows.csv"))


def test_the_weights_are_those_that_the_training_gets_and_only_the_bias_model_is_fitted(
    export, run, out, tmp_path, monkeypatch
):
    assert export("reweight[bias=words]", "--seed", 1).status == 0
    assert [record["name"] for record in run_records(out).values()] == ["words-only"]
    rows, seen = read_csv(tmp_path / "rows.csv"), []
    assert list(rows[0]) == ["id", "claim", "evidence", "label", "weight"]
    assert [(row["claim"], row["label"]) for row in rows] == [(r["claim"], r["label"]) for r in town_records(70)]

    monkeypatch.setattr(Loop, "train_on", lambda self, inputs, watch: seen.extend(inputs["weight"].tolist()))
    run("--methods", "reweight", "--bias", "words")
    weights = sorted(weight for weight in seen if weight not in (0, 1))  # the others are filling, or the baseline's
    assert sorted(float(row["weight"]) for row in rows) == pytest.approx(weights, rel=1e-5)


def test_added_rows_are_written_and_json_lines_keep_a_text_that_a_csv_must_guard(export, task_file, out, tmp_path):
    records = town_records(70)
    records[0]["claim"] = "=Ada lives in Avon"
    (task_file.parent / "train.jsonl").write_text(json_lines(records))
    assert "is read from" in export("eda", "--rows", task_file.parent / "train.jsonl").err
    assert "apostrophe" in export("eda").out
    rows = read_csv(tmp_path / "rows.csv")
    assert (len(rows) > 100, rows[0]["claim"], {row["weight"] for row in rows}) == (
        True,
        "'=Ada lives in Avon",
        {"1.0"},
    )
    export("eda", "--rows", tmp_path / "rows.jsonl")
    lines = list(map(json.loads, (tmp_path / "rows.jsonl").read_text().splitlines()))
    assert (len(lines), lines[0]["claim"], run_records(out)) == (len(rows), "=Ada lives in Avon", {})


def test_a_method_that_draws_its_rows_writes_each_rows_chance(cli, encoder_folder, out, tmp_path):
    records = [{"text": f"{r['claim']} {r['id']}", "label": r["label"], "site": r["id"] % 2} for r in town_records(90)]
    (data := tmp_path / "data.jsonl").write_text(json_lines(records))
    flags = "export", "group-balance", "--task", data, "--attribute", "site", "--model", encoder_folder, "--out", out
    assert "is read from" in cli(*flags, "--rows", data).err
    assert "with replacement" in cli(*flags, "--rows", tmp_path / "rows.csv").out
    rows = read_csv(tmp_path / "rows.csv")
    assert list(rows[0]) == ["id", "text", "label", "weight", "sampling"]
    assert sum(float(row["sampling"]) for row in rows) == pytest.approx(4)  # 1 for each group


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["poe"], "lies in its loss, so no file of rows holds it"),
        (["clever"], "lies in how it predicts"),
        (["afr"], "--rows works for bert, eda, crossaug, crossaug-rules, rew,"),
        (["rew", "--rows", "rows.xlsx"], "a new .csv or .jsonl file"),
        (["rew", "--to", "model"], "does not go with --to"),
    ],
)
def test_what_no_file_of_rows_can_hold_is_refused_before_any_work(export, out, arguments, message):
    result = export(*arguments)
    assert (result.status, message in result.err, out.exists()) == (2, True, False)
