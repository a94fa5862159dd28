import csv
import json

import numpy as np
import openpyxl
import pytest
from scipy import stats

from bench.judging.stats import unpaired_crossed_test
from bench.store.texts import save_texts
from tasks import Row
from tests.bench.report.made_up import CLUSTERS, ERRORS, GOLD, IDS, MadeUp, correct, markdown_cells, summary
from tests.support import json_lines, read_csv, town_records, with_defaults

OTHER_IDS = ["-1", "=2", "007"]


@pytest.fixture
def stored(out):
    """dev and hard as usual, and a small set with ids of its own."""
    made = MadeUp(out, ["dev", "hard"])
    made.store.save_set("small", {"ids": OTHER_IDS, "gold": [0, 1, 1], "clusters": [0, 1, 2]})
    made.protocol.test_sets["other"] = {"digest": "small", "origin": "other.csv"}
    made.store.save_protocol(made.protocol)
    return made.add_all({"bert": ERRORS["bert"]})


@pytest.fixture
def bring(stored, cli, out, tmp_path):
    def call(content, *more, file="theirs.jsonl", name="mine"):
        if content is not None:
            (tmp_path / file).write_text(content if isinstance(content, str) else json_lines(content), newline="")
        return cli("import", tmp_path / file, *with_defaults(more, out=out, **{"as": name}))

    return call


def labelled(errors, **more):
    answers = np.where(correct(errors), GOLD, 1 - GOLD)
    return [{"id": one, "prediction": "SR"[answer], **more} for one, answer in zip(IDS, answers, strict=True)]


def test_seeds_are_tested_without_pairing_and_a_subset_follows_its_parent(bring, out, report):
    runs = {42: 20, 7: 30, 0: 70, 9: 25}
    result = bring([row for seed, errors in runs.items() for row in labelled(errors, seed=seed)][::-1])
    assert "Imported mine: dev (4 seeds)." in result.out
    ours, theirs = (np.stack([correct(errors) for errors in side]) for side in (runs.values(), ERRORS["bert"]))
    expected, row = unpaired_crossed_test(ours, theirs, CLUSTERS), summary(out / "towns")["mine"]
    assert [float(row[column]) for column in ("n_seeds", "delta", "p_holm")] == pytest.approx(
        [4, 100 * expected.mean, expected.p], rel=1e-4
    )
    assert summary(out / "towns", "hard")["mine"]["mean"] == "90.0000"
    assert "mine" not in summary(out / "towns", "other")
    assert "mine: Imported predictions" in (out / "towns/table.md").read_text()
    welch = stats.ttest_ind(ours.mean(axis=1), theirs.mean(axis=1), equal_var=False)
    assert float(summary(report("--test", "paired"))["mine"]["p"]) == pytest.approx(welch.pvalue, rel=1e-4)


def test_one_seed_gets_a_difference_and_no_p(bring, out):
    bring(labelled(20), name="a_b & 50%")
    assert markdown_cells(out / "towns/table.md", r"a\_b \& 50%")[:3] == ["1", "**90.0**", "+21.5"]
    assert summary(out / "towns")["a_b & 50%"]["p"] == ""


ROWS = [
    (row["id"], row["prediction"], *((0.9, 0.1) if row["prediction"] == "S" else (0.2, 0.8))) for row in labelled(20)
]
SHAPES = {
    "plain.csv": "id,prediction\n" + "".join(f"{one},{label}\n" for one, label, _, _ in ROWS),
    "excel.csv": "\ufeffMy run\r\n\r\n ID ;Label\r\n"
    + "".join(f"{one} ; {label.lower()}\r\n" for one, label, _, _ in ROWS),
    "scores.tsv": "id\tR\tS\tlabel\n" + "".join(f"{one}\t{r}\t{s}\tS\n" for one, _, s, r in ROWS),
    "commas.csv": "id;prob_S;prob_R\n" + "".join(f"{one};{s};{r}\n" for one, _, s, r in ROWS).replace(".", ","),
    "gold.csv": "id,label,predictions\n" + "".join(f"{one},S,{label}\n" for one, label, _, _ in ROWS),
    "beside.csv": "id,gold,label,score\n" + "".join(f"{one},S,{label},1\n" for one, label, _, _ in ROWS),
    "tied.csv": "id,pred,S,R\n" + "".join(f"{one},{label},0.5,0.5\n" for one, label, _, _ in ROWS),
    "nested.json": json.dumps([{"id": one, "scores": {"R": r, "S": s}} for one, _, s, r in ROWS]),
}


@pytest.mark.parametrize("file", [*SHAPES, "sheet.xlsx"])
def test_labels_and_scores_in_any_shape_give_the_same_row(bring, out, tmp_path, file):
    book = openpyxl.Workbook()
    for row in [("id", "prediction", "S", "R"), *ROWS]:
        book.active.append(row)
    book.save(tmp_path / "sheet.xlsx")
    assert bring(SHAPES.get(file), file=file).err == ""
    assert summary(out / "towns")["mine"]["mean"] == "90.0000"


@pytest.mark.parametrize(
    ("content", "more", "message"),
    [
        (labelled(0)[4:], [], "200 of dev (seed 1): 4 missing ('r0', 'r1', 'r2', ...)"),
        (labelled(0) + labelled(0)[:1], [], "1 repeated ('r0')"),
        ([*labelled(0), {"id": "x", "prediction": "S"}], [], "1 unknown ('x')"),
        (labelled(0, seed=1) + labelled(0, seed=2)[1:], [], "(seed 2): 1 missing"),
        (labelled(0, seed=1) + labelled(0), [], "line 201: the seed is blank"),
        (labelled(0, seed="best"), [], "the seed 'best' is not a whole number"),
        (labelled(0, seed=2), ["--seed", 3], "against --seed"),
        (labelled(0, test_set="dev"), ["--test-set", "other"], "against --test-set"),
        (labelled(0, test_set="deb"), [], "Did you mean 'dev'"),
        ([{"id": "x", "prediction": "S"}], [], "do not tell which test set"),
        ([{"id": "r0", "prediction": 1}], [], "line 1: the prediction '1' is not one of S, R. Systems number"),
        ([{"id": "r0", "scores": [0.1, 0.9]}], [], "named after each label (S, R)"),
        ([{"id": "r0", "S": "NaN", "R": 1}], [], "'NaN' is not a finite number"),
        ([{"id": "r0", "prediction": "S", "S": 0, "R": 1}], [], "another label scores higher"),
        ([{"id": "r0", "label": "S", "out": {"answer": "R"}}], [], "could be in 'label' or 'out.answer'"),
        ([{"id": i, "label": "SRR"[n], "output": 0} for n, i in enumerate(OTHER_IDS)], [], "--prediction COLUMN"),
        (labelled(0), ["--prediction", "guess"], "found no guess among ['id', 'prediction']"),
        ([{"prediction": "S"}], [], "there is no id"),
        ([], [], "no predictions"),
        (labelled(0), ["--label-order", "S,T"], "Unknown label in --label-order 'T'"),
        (labelled(0), ["--label-order", "S,0=R"], "labels twice"),
        ([{"id": row_id, "prediction": "yes"} for row_id in IDS], ["--unusable-as-wrong"], "'yes' is not one of"),
        (None, [], "Cannot read"),
        (labelled(0), ["--as", "poe"], "poe is the name of a method"),
        (labelled(0), ["--as", " "], "1 to 60 printable"),
        (labelled(0), ["--write-set", "dev"], "either --as"),
    ],
)
def test_a_wrong_file_gets_one_line_and_imports_nothing(bring, out, content, more, message):
    before = sorted(out.rglob("*"))
    result = bring(content, *more)
    assert (result.status, len(result.err.splitlines())) == (2, 1)
    assert message in result.err
    assert sorted(out.rglob("*")) == before


def score_of(out):
    row = next(row for row in read_csv(out / "towns/scores.csv") if (row["method"], row["test_set"]) == ("mine", "dev"))
    return float(row["accuracy"]), bool(row["auroc"])


@pytest.mark.parametrize("header", ["Prob {}", "{}_probability", "P({})", "logits.{}", "{} (Score)"])
def test_scores_are_read_under_their_usual_headers(bring, out, header):
    bring([{"id": i, "prediction": label, header.format("S"): s, header.format("R"): r} for i, label, s, r in ROWS])
    assert score_of(out) == (90, True)


def test_the_ids_may_be_in_a_named_column(bring, out):
    bring([{"id": 0, "key": row_id, "prediction": label} for row_id, label, _, _ in ROWS], "--id", "Key")
    assert score_of(out) == (90, False)


def test_the_ids_may_be_in_the_tasks_own_column(run, cli, task_file, out, tmp_path):
    records = [record | {"pairID": f"p{record['id']}", "pred": record["label"]} for record in town_records(20, 100)]
    (file := task_file.with_name("dev.jsonl")).write_text(json_lines(records))
    task_file.write_text(task_file.read_text() + '\ntest.dev.id = "pairID"')
    assert run("--methods", "bert", "--epochs", 1).status == 0
    assert "Imported mine: dev" in cli("import", file, "--as", "mine", "--out", out).out


def test_unusable_answers_are_counted_and_can_count_as_wrong(bring, out):
    rows = [row | {"label": "SR"[gold]} for row, gold in zip(labelled(20), GOLD, strict=True)]
    rows[100]["prediction"], rows[101]["prediction"] = "I cannot tell", None
    del rows[102]["prediction"]
    assert "3 of the 200 answers are unusable" in bring(rows).err
    bring(rows, "--unusable-as-wrong")
    assert score_of(out) == (88.5, False)
    bring(labelled(20), "--seed", 2)
    assert "Unusable answers count as wrong: 3 on dev (seed 1)." in (out / "towns/table.md").read_text()
    bring(labelled(20), "--replace")
    assert "Unusable" not in (out / "towns/table.md").read_text()


def test_no_metric_rests_on_what_stands_in_for_an_unusable_answer(cli, out, tmp_path):
    MadeUp(out, ["dev"], labels=["S", "R", "N"])
    rows = [{"id": row_id, "S": s, "R": r, "N": -9} for row_id, _, s, r in ROWS]
    rows[100] |= {"S": None}
    (file := tmp_path / "theirs.jsonl").write_text(json_lines(rows[::-1]))
    assert cli("import", file, "--as", "mine", "--out", out, "--unusable-as-wrong").status == 0
    (row,) = (row for row in read_csv(out / "towns/scores.csv") if row["method"] == "mine")
    assert (float(row["accuracy"]), row["macro_f1"], row["auroc"], row["matched_accuracy"]) == (89.5, "", "", "")


@pytest.mark.parametrize(
    ("answer", "order", "has_scores"),
    [
        (lambda label, s, r: {"prediction": "RS".index(label)}, "R,S", False),
        (lambda label, s, r: {"label": f"LABEL_{'RS'.index(label)}"}, "r, s", False),
        (lambda label, s, r: {"prediction": "Yes" if label == "S" else "No"}, "yes=S,no=R", False),
        (lambda label, s, r: {"prob_0": r, "prob_1": s}, "R,S", True),
        (lambda label, s, r: {"logits": [r, s]}, "R,S", True),
        (lambda label, s, r: {"S": r, "R": s}, "S=R,R=S", True),
    ],
)
def test_a_system_may_have_its_own_order_of_labels(bring, out, answer, order, has_scores):
    rows = [{"id": row_id, **answer(*rest)} for row_id, *rest in ROWS]
    assert bring(rows).status == 2
    assert bring(rows, "--label-order", order).err == ""
    assert score_of(out) == (90, has_scores)


def test_only_answers_that_another_order_would_mend_are_stopped(bring, out):
    assert "10% right on dev (seed 1), and would be 90%" in bring(labelled(180)).err
    numbered = [{"id": row_id, "prediction": "RS".index(label)} for row_id, label, _, _ in ROWS]
    assert "--label-order 0=R,1=S." in bring(numbered, "--label-order", "S,R").err
    assert bring(labelled(180), "--keep-order").status == 0
    assert score_of(out) == (10, False)
    assert bring(labelled(200)[50:100], name="hard-only").status == 0
    assert bring([{"id": row_id, "prediction": "R"} for row_id in IDS], name="constant").status == 0


def test_a_named_field_predicts_whatever_stands_beside_it(bring, out):
    rows = [{"id": one, "label": "S", "output": [{"label": label}]} for one, label, _, _ in ROWS]
    assert bring(rows, "--prediction", "output[0].label").err == ""
    assert summary(out / "towns")["mine"]["mean"] == "90.0000"


def test_further_files_add_to_a_row_and_overwrite_only_when_told(bring, out):
    bring(labelled(60)[50:100])
    assert summary(out / "towns", "hard")["mine"]["mean"] == "80.0000"
    assert "--replace" in bring(labelled(70)).err
    bring(labelled(70), "--replace")
    assert summary(out / "towns", "hard")["mine"]["mean"] == "60.0000"
    assert bring(labelled(70)).status == bring(labelled(30), "--seed", 2).status == 0
    assert "every prediction is right" in bring([{"id": i, "label": "SRR"[n]} for n, i in enumerate(OTHER_IDS)]).out
    assert summary(out / "towns")["mine"]["mean"] == "75.0000"
    assert markdown_cells(out / "towns/table.md", "mine")[0] == "1 to 2"


def test_written_sets_keep_cells_as_text_and_come_back_as_predictions(bring, cli, out, tmp_path):
    def write(file, sets="all"):
        return cli("import", tmp_path / file, "--write-set", sets, "--out", out)

    assert "not in this machine's cache" in write("sets.csv").err
    for digest, ids in (("whole", IDS), ("small", OTHER_IDS)):
        save_texts(digest, [Row(one, '=SUM(A1), "é"', ("two\nlines",), 0) for one in ids])
    assert "203 rows of dev, other" in write("sets.csv").out
    assert "exists already" in write("sets.csv").err
    assert ".csv or .jsonl" in write("sets.xlsx").err
    rows = read_csv(tmp_path / "sets.csv")
    assert rows[200] == {"test_set": "other", "id": "-1", "claim": '\'=SUM(A1), "é"', "evidence": "two\nlines"}
    write("hard.jsonl", "hard")
    exact = json.loads((tmp_path / "hard.jsonl").read_text().splitlines()[0])
    assert (exact["id"], exact["claim"]) == ("r50", '=SUM(A1), "é"')

    with (tmp_path / "answers.csv").open("w", newline="") as file:
        csv.writer(file).writerows([[*rows[0], "prediction"], *([*row.values(), "R"] for row in rows)])
    assert "dev (1 seed), other (1 seed)" in bring(None, file="answers.csv").out
    assert [summary(out / "towns", name)["mine"]["mean"] for name in ("dev", "other")] == ["25.0000", "66.6667"]


def test_a_folder_is_imported_before_any_run_and_joins_a_later_one(cli, run, task_file, tmp_path, out):
    (folder := tmp_path / "answers").mkdir()
    (folder / "README.md").write_text("Two runs")
    assert cli("import", folder, "--as", "mine", "--task", task_file, "--out", out).status == 2
    assert not list(out.glob("runs/scores/*/*/protocol.json"))
    for seed in (1, 2):
        answers = ({"id": row["id"], "seed": seed, "prediction": "SUPPORTS"} for row in town_records(40, start=100))
        (folder / f"{seed}.jsonl").write_text(json_lines(answers))
    assert (
        "Imported mine: dev (2 seeds)." in cli("import", folder, "--as", "mine", "--task", task_file, "--out", out).out
    )
    assert (summary(out / "towns")["mine"]["mean"], list(out.glob("runs/stages/*"))) == ("67.5000", [])
    assert "Trained on" not in (out / "towns/report.html").read_text()
    assert cli("report", "--out", out, "--bundle", tmp_path / "bundle.zip").status == 0
    assert run("--methods", "bert").status == 0
    assert summary(out / "towns")["mine"]["delta"]
