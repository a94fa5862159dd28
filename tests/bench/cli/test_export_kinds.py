"""Single texts, methods for groups, other encoders and other recipes all export the model that was scored."""

import json

import numpy as np
import pytest

import bench
from tests.bench.cli.test_export import assert_predicts_as_scored, scored
from tests.bench.training.families import MODERNBERT, save_decoder
from tests.support import read_csv, run_records, save_encoder, town_records

FOR_GROUPS = ["jtt", "lff", "afr", "dfr", "group-balance", "group-dro"]
CHECKED = "its predictions are those scored in the table"


@pytest.fixture
def export(cli, task_file, out, tmp_path):
    where = "--task", task_file, "--out", out, "--to", tmp_path / "model", "--executor", "inline"
    return lambda method, *more: cli("export", method, *where, *more)


def test_a_csv_with_a_text_a_label_and_an_attribute_goes_from_audit_to_predict(cli, out, tmp_path, encoder_folder):
    data, model, new = tmp_path / "reviews.csv", tmp_path / "model", tmp_path / "new.csv"
    records = [record | {"evidence": f"{record['evidence']} {record['id']}"} for record in town_records(200)]
    texts = [f"{record['claim']} . {record['evidence']}" for record in records]
    lines = [
        f"{text},{record['label']},{record['id'] % 2},{'dev' if record['id'] >= 160 else 'train'}"
        for text, record in zip(texts, records, strict=True)
    ]
    data.write_text("\n".join(["Review,label,topic,split", *lines]))
    columns = "--text", "Review", "--attribute", "topic"
    flags = "--task", data, *columns, "--out", out, "--model", encoder_folder, "--executor", "inline"
    assert "topic" in cli("audit", data, *columns).out
    training = "--seeds", 1, "--epochs", 1, "--lr", 0.01, "--keep-weights"
    assert cli("run", *flags, *training, "--methods", ",".join(FOR_GROUPS)).status == 0

    for name in FOR_GROUPS:
        said = cli("export", name, *flags, "--to", model).out
        assert ("Nothing to train" in said, "plain classifier" in said) == (True, True), name
        predictions = bench.load_predictor(model)(texts[160:])
        assert np.allclose([list(one.scores.values()) for one in predictions], scored(out, name), atol=1e-4), name

    new.write_text(f"shop,Review\n=A1,{texts[160]}\n")
    assert cli("predict", model, new, "--to", tmp_path / "labelled.csv").status == 0
    (row,) = read_csv(tmp_path / "labelled.csv")
    assert (row["text"], row["prediction"], row["shop"]) == (texts[160], predictions[0].label, "'=A1")
    assert float(row["prob_REFUTES"]) == pytest.approx(predictions[0].probabilities["REFUTES"], abs=1e-5)
    assert "--text" in cli("predict", model, new, "--claim", "Review").err
    with pytest.raises(TypeError, match="single texts"):
        bench.load_predictor(model)([("a claim", "its evidence")])
    assert "reads the attribute's column" in cli("export", "attribute-only", *flags).err


@pytest.mark.parametrize(("family", "method"), [("bert", "adversarial"), ("modernbert", "bert"), ("qwen3", "bert")])
def test_a_lora_run_exports_with_the_tables_rank_and_length(run, export, out, tmp_path, family, method):
    if family == "qwen3":
        model = save_decoder(tmp_path / family, family)
    else:
        model = save_encoder(tmp_path / family, family, **(MODERNBERT if family == "modernbert" else {}))
    run("--methods", method, "--model", model, "--lora", 2, "--max-length", 16, "--max-train", 32, "--keep-weights")
    said = export(method, "--model", model).out
    assert ("Nothing to train" in said, "plain classifier" in said) == (True, family == "bert")
    assert not [path for path in (tmp_path / "model").iterdir() if b"lora_" in path.read_bytes()]
    assert_predicts_as_scored(tmp_path / "model", scored(out, method))


def test_a_row_exports_with_its_tuned_rate_and_epochs(cli, run, export, task_file, out, tmp_path):
    cli("tune", "--task", task_file, "--out", out, "--executor", "inline", "--methods", "bert", "--budget", 2)
    path = next(out.glob("runs/tuning/towns/bert-*"))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"recipe": {"lr": 0.01, "epochs": 2}}))
    run("--methods", "bert", "--tuned", "--keep-weights")
    assert any(record["terms"]["lr"] == 0.01 for record in run_records(out).values())
    for flags in ([], ["--tuned"]):
        said = export("bert", *flags).out
        assert ("Nothing to train" in said, CHECKED in said) == (True, True)
        assert_predicts_as_scored(tmp_path / "model", scored(out, "bert"))
    assert "--lr differs from what tune chose" in export("bert", "--tuned", "--lr", 0.001).err


def test_a_row_exports_its_best_epoch_also_when_it_trains_again(run, export, out, tmp_path):
    run("--methods", "bert", "--select", "best-epoch", "--epochs", 3)
    (record,) = (record for record in run_records(out).values() if record["name"] == "bert")
    assert record["selection"]["epoch"] < 3
    assert CHECKED in export("bert").out
    assert_predicts_as_scored(tmp_path / "model", scored(out, "bert"))
