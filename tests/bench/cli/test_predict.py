"""With the released exports, so that nothing trains."""

import csv
import io
import json
import shutil

import numpy as np
import pytest
from scipy.special import softmax

import bench
from tests.support import ROOT, json_lines

MODELS = ROOT / "tests/fixtures/format-2/models"
OURS = ["id", "claim", "prediction", "score_SUPPORTS", "score_REFUTES", "prob_SUPPORTS", "prob_REFUTES"]
MARKS = ["cut", "unknown_words"]
OURS += MARKS


@pytest.fixture
def predict(cli, tmp_path):
    def call(name, content, *more, model="bert"):
        (tmp_path / name).write_text(content)
        result = cli("predict", MODELS / model, tmp_path / name, *more)
        result.header, *result.rows = list(csv.reader(io.StringIO(result.out, newline=""))) or [[]]
        return result

    return call


def test_the_other_columns_follow_as_they_were_written(predict):
    result = predict("new.csv", "Ticket No.,ID,Claim,evidence,Due €,note,note,\n007,a,Ada lives,Bo,-1.5,=A1,x,\n")
    assert result.header == [*OURS, "Ticket No.", "evidence", "Due €", "note", "input_note"]
    ((*_, first_score, second_score, first, second),) = [row[:7] for row in result.rows]
    assert [float(first), float(second)] == pytest.approx(softmax([float(first_score), float(second_score)]))
    assert result.rows[0][len(OURS) :] == ["007", "Bo", "-1.5", "'=A1", "x"]


def test_a_column_whose_name_is_taken_is_renamed_with_a_note(predict):
    header = "id,claim,evidence,Prediction,input_prediction,prob_REFUTES,=cmd"
    result = predict("new.csv", f"{header}\n1,Ada,Bo,p,q,0.5,r\n1,Cy,Di,s,t,0.25,u\n", model="clever")
    kept = ["input_id", "evidence", "input_input_Prediction", "input_prediction", "input_prob_REFUTES", "'=cmd"]
    assert result.header == [*OURS[:5], *MARKS, *kept]
    assert [result.rows[1][0], *result.rows[1][7:]] == ["1#2", "1", "Di", "s", "t", "0.25", "u"]
    assert "the input's column 'prob_REFUTES' is kept as 'input_prob_REFUTES'" in result.err


@pytest.mark.parametrize("model", ["bert", "clever"])
def test_each_row_that_was_cut_or_not_understood_is_marked(predict, model):
    pairs = [("old " * 28, "Bo"), ("old " * 29, "Bo"), ("ไก่ซื้อไข่ . .", "Bo lives near the old river")]  # 32 tokens fit
    result = predict("new.csv", "\n".join(["claim,evidence,cut", *(f"{a},{b},x" for a, b in pairs)]), model=model)
    place = result.header.index("cut")
    assert [row[place : place + 2] for row in result.rows] == [["false", "false"], ["true", "false"], ["false", "true"]]
    assert result.header[-1] == "input_cut"
    assert "1 of the rows are too long, and were cut" in result.err
    found = bench.load_predictor(MODELS / model)(pairs)
    assert [(each.cut, each.unknown_words) for each in found] == [(False, False), (True, False), (False, True)]


def test_an_earlier_export_still_reads_64_tokens_of_a_claim_alone(tmp_path):
    path = shutil.copytree(MODELS / "clever", tmp_path / "model") / "debias-bench.json"
    card, pairs = json.loads(path.read_text()) | {"max_length": 128}, [("old " * 70, "Bo")]
    for added, cut in (({}, True), ({"claim_length": None}, False)):
        path.write_text(json.dumps(card | added))
        assert bench.load_predictor(path.parent)(pairs)[0].cut == cut


def test_json_rows_may_differ_in_their_fields(predict):
    records = [
        {"claim": "Ada", "evidence": ["Bo", "é"], "a": None},
        {"claim": "Cy", "evidence": "", "b": "x\r=1\ud83d"},
    ]
    result = predict("new.jsonl", json_lines(records))
    assert result.header[len(OURS) :] == ["evidence", "a", "b"]
    assert [row[len(OURS) :] for row in result.rows] == [['["Bo", "é"]', "", ""], ["", "", "x\r=1\\ud83d"]]


def test_earlier_predictions_are_replaced_and_edited_ones_moved_aside(predict, tmp_path):
    to, rows = tmp_path / "labelled.csv", "claim,evidence,batch\nAda,Bo,1\n"
    assert [predict("new.csv", rows, "--to", to, model=name).status for name in ("bert", "clever", "bert")] == [0] * 3
    to.write_text(edited := to.read_text().replace("batch", "batch,checked"))
    assert "moved labelled.csv" in predict("new.csv", rows, "--to", to).err
    assert [path.read_text() for path in tmp_path.glob("moved-aside-*/*")] == [edited]


def test_in_python_a_prediction_has_probabilities_if_there_are_any():
    (plain,), (clever,) = (bench.load_predictor(MODELS / name)([("Ada", "Bo")]) for name in ("bert", "clever"))
    assert max(plain.probabilities, key=plain.probabilities.get) == plain.label
    assert np.allclose(list(plain.probabilities.values()), softmax(list(plain.scores.values())))
    assert clever.probabilities is None
