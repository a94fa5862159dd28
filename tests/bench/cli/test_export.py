import csv
import io
import json
import shutil

import numpy as np
import pytest
import torch
from safetensors import SafetensorError
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import bench
from bench.store.scores import ScoreStore
from methods.registry import ALL
from tasks import InputError
from tests.support import ROOT, read_csv, run_python, run_records, save_encoder, town_records, with_defaults

DEV = town_records(40, start=100)
PAIRS = [(record["claim"], record["evidence"]) for record in DEV]
LABELS = ["SUPPORTS", "REFUTES"]
OWN_RULE = """
from doubts import SIGN
from methods import Method, register

@register("doubter")
class Doubter(Method):
    def decide(self, own, needed):
        return SIGN * own.logits["pair"]
"""


@pytest.fixture
def export(cli, task_file, out, tmp_path):
    where = "--task", task_file, "--out", out, "--executor", "inline"
    return lambda method, *more: cli("export", method, *where, *with_defaults(more, to=tmp_path / "model"))


def scored(out, name, seed=1):
    store = ScoreStore(out)
    protocol = store.protocols()[0]
    method = next(method for method in store.methods(protocol) if method.name == name)
    return store.scores_by_seed(protocol, method)[seed][protocol.test_sets["dev"]["digest"]]


def assert_predicts_as_scored(folder, scores, **options):
    predictions = bench.load_predictor(folder, **options)(PAIRS)
    assert [prediction.label for prediction in predictions] == [LABELS[index] for index in scores.argmax(axis=1)]
    assert np.allclose([list(prediction.scores.values()) for prediction in predictions], scores, atol=1e-4)


def stock_logits(folder):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    assert list(model.config.id2label.values()) == LABELS
    claims, evidence = map(list, zip(*PAIRS, strict=True))
    with torch.no_grad():
        return model(**tokenizer(claims, evidence, padding=True, truncation=True, return_tensors="pt")).logits.numpy()


def test_every_method_in_all_exports_a_model_that_predicts_as_it_was_scored(run, export, out, tmp_path):
    run("--methods", "all", "--keep-weights")
    for name in (name.replace("crossaug", "crossaug-rules") for name in ALL):
        result = export(name)
        assert ("Nothing to train" in result.out, "are those scored" in result.out) == (True, True), name
        assert_predicts_as_scored(tmp_path / "model", scored(out, name))
        assert {path.suffix for path in (tmp_path / "model").iterdir()} == {".json", ".md", ".safetensors"}
        weights = len(list((tmp_path / "model").glob("*.safetensors")))
        assert weights == (2 if name == "clever" else 1)
        if name.startswith(("clever", "cicr")):
            with pytest.raises(OSError):  # rather than quietly load half of the method
                stock_logits(tmp_path / "model")
        else:
            assert np.allclose(stock_logits(tmp_path / "model"), scored(out, name), atol=1e-4)


def test_weights_that_were_not_kept_are_trained_again_with_the_tables_recipe(run, export, out, tmp_path):
    run("--methods", "poe-temps", "--seeds", 2, "--lr", 0.002, "--max-train", 50)
    assert not list(out.rglob("*.safetensors"))
    table = (out / "towns/table.md").read_text()
    result = export("poe-temps", "--seed", 2)
    assert "poe-temps seed 2 trains again, as it was stored without its weights" in result.out
    assert "Running 1 training " in result.out
    assert_predicts_as_scored(tmp_path / "model", scored(out, "poe-temps", seed=2))
    assert (len(run_records(out)), (out / "towns/table.md").read_text()) == (11, table)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        (
            "clever[alpha=0.5,subtract=logits]",
            ["clever", "--set", "clever.alpha=0.5", "--set", "clever.subtract=logits"],
        ),
        ("cicr-fc-no-cr", ["cicr-fc-no-cr"]),
        ("claim-only", ["bert"]),
        ("clever", ["clever", "--architecture", "kernelgat"]),
    ],
)
def test_other_rows_export_too(run, export, out, tmp_path, name, flags):
    run("--keep-weights", "--methods", *flags)
    assert export(name).status == 0
    assert_predicts_as_scored(tmp_path / "model", scored(out, name))


@pytest.mark.parametrize(
    ("family", "config"), [("roberta", {}), ("electra", {"embedding_size": 16}), ("distilbert", {"hidden_dim": 32})]
)
def test_other_encoders_become_their_own_stock_classifiers(run, export, out, tmp_path, family, config):
    encoder = save_encoder(tmp_path / family, family, **config)
    run("--methods", "bert", "--model", encoder, "--keep-weights")
    assert "Give its path with --model" in export("bert").err
    assert "plain classifier" in export("bert", "--model", encoder).out
    assert_predicts_as_scored(tmp_path / "model", scored(out, "bert"))


def test_an_export_says_which_text_comes_first_and_keeps_a_users_own_card(export, task_file, out, tmp_path):
    task_file.write_text(task_file.read_text() + 'first = "evidence"\ntrain.evidence = "<b>*seen*"\n')
    train, readme = task_file.parent / "train.jsonl", tmp_path / "model/README.md"
    train.write_text(train.read_text().replace('"evidence"', '"<b>*seen*"'))
    assert "the evidence (the column <b>*seen*) first, then the claim (or hypothesis)" in export("bert").out
    assert r"the evidence (the column \<b\>\*seen\*) first" in readme.read_text()

    names = {"folder": str(readme.parent), "claim": PAIRS[0][0], "evidence": PAIRS[0][1]}
    for code in readme.read_text().split("```python")[1:]:
        exec(code.partition("```")[0], names)
    assert names["logits"][0].tolist() == pytest.approx(list(names["predictions"][0].scores.values()), abs=1e-5)
    readme.write_text("mine")
    assert (export("bert").status, readme.read_text()) == (0, "mine")


def test_a_plug_ins_decision_rule_runs_only_when_its_file_is_named(run, export, out, tmp_path, registry):
    (tmp_path / "doubter.py").write_text(OWN_RULE)
    (tmp_path / "doubts.py").write_text(
        "DATA_FILES = ['sign.txt']\nSIGN = int(open(__file__.replace('doubts.py', 'sign.txt')).read())"
    )
    (tmp_path / "sign.txt").write_text("-1")
    run("--methods", tmp_path / "doubter.py", "--keep-weights")
    assert export(tmp_path / "doubter.py").status == 0
    (tmp_path / "doubts.py").unlink()
    (tmp_path / "sign.txt").unlink()
    del registry._registered["doubter"]
    with pytest.raises(InputError, match="--method-file"):
        bench.load_predictor(tmp_path / "model")
    assert_predicts_as_scored(tmp_path / "model", scored(out, "doubter"), method_file=tmp_path / "model/method.py")


def test_predict_labels_a_spreadsheet_without_ray_the_results_or_the_encoder(run, export, out, tmp_path):
    run("--methods", "clever", "--keep-weights")
    export("clever")
    expected = [LABELS[index] for index in scored(out, "clever").argmax(axis=1)]
    shutil.rmtree(out)
    lines = ["Statement;Evidence", *map(";".join, PAIRS), "=1+1;"]
    (tmp_path / "new.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    without_ray = "import sys; sys.modules['ray'] = None; from bench.cli import main; main()"
    result = run_python("-c", without_ray, "predict", tmp_path / "model", tmp_path / "new.csv", "--claim", "statement")
    *rows, formula = csv.DictReader(io.StringIO(result.stdout))
    assert [row["prediction"] for row in rows] == expected
    ours = ["id", "claim", "prediction", "score_SUPPORTS", "score_REFUTES", "cut", "unknown_words"]
    assert list(formula) == [*ours, "Statement", "Evidence"]
    assert "the scores of clever rank the labels, but give no probabilities" in result.stderr
    assert formula["claim"] == "'=1+1"
    assert "1 of the rows lack a claim or evidence" in result.stderr


def test_a_wrong_export_or_prediction_is_refused_and_loses_nothing(run, export, cli, task_file, out, tmp_path):
    run("--methods", "bert", "--keep-weights")
    model, dev = tmp_path / "model", task_file.parent / "dev.jsonl"
    assert "is an oracle" in export("clever-oracle").err
    assert "writes one model" in export("poe", "--set", "poe.alpha=2", "--set", "poe.alpha=3").err
    assert "is not an exported model" in export("bert", "--to", task_file.parent).err
    assert "Give its file with --task" in cli("export", "bert", "--out", out).err
    assert "is not a folder that export wrote" in cli("predict", out, dev).err
    export("bert")
    (model / "NOTES.md").write_text("mine")
    assert (export("bert").status, (model / "NOTES.md").read_text()) == (0, "mine")
    assert "the file to read" in cli("predict", model, dev, "--to", dev).err
    assert [cli("predict", model, dev, "--to", tmp_path / "labels.csv").status for _ in range(2)] == [0, 0]
    assert [row["id"] for row in read_csv(tmp_path / "labels.csv")] == [str(record["id"]) for record in DEV]
    with pytest.raises(TypeError, match="pairs of texts"):
        bench.load_predictor(model)(PAIRS[0])
    (model / "model.safetensors").write_bytes((model / "model.safetensors").read_bytes()[:999])
    assert "is damaged or incomplete" in cli("predict", model, dev).err
    train = task_file.parent / "train.jsonl"
    train.write_text(train.read_text().replace("Ada", "Bo"))
    assert "was trained with another train_digest" in export("bert").err


@pytest.mark.parametrize("folder", sorted(ROOT.glob("tests/fixtures/format-?/models/*")), ids=lambda path: path.name)
def test_models_exported_by_a_release_still_predict_the_same(folder):
    card = json.loads((folder / "debias-bench.json").read_text())
    assert_predicts_as_scored(folder, scored(folder.parent.parent / "results", card["method"]))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_an_export_replaces_only_what_an_export_wrote(run, export, tmp_path):
    run("--methods", "clever", "--keep-weights")
    model = shutil.copytree(ROOT / "tests/fixtures/format-2/models/cicr-sum", tmp_path / "model")
    mine = {"training-notes.safetensors": b"mine", "model.safetensors": b"mine", "method.py": b"mine"}
    for name, content in mine.items():
        (model / name).write_bytes(content)
    assert export("clever").status == 0
    before = contents(model)
    assert mine.items() <= before.items()
    assert "training-1-own.safetensors" not in before
    (model / "config.json").write_bytes(edited := before["config.json"] + b"\n")
    result = export("bert")
    assert (result.status, contents(model)) == (2, before | {"config.json": edited})
    assert "holds config.json, model.safetensors, which export did not write" in result.err
    (model / "config.json").unlink()
    (model / "model.safetensors").unlink()
    assert export("bert").status == 0
    assert [path.name for path in model.glob("training-*")] == ["training-notes.safetensors"]


def test_a_full_disk_gives_one_line_and_keeps_the_earlier_export(run, export, tmp_path, monkeypatch):
    def fail(*arguments, **options):
        raise SafetensorError("Error while serializing: I/O error: No space left on device (os error 28)")

    run("--methods", "bert", "--keep-weights")
    export("bert")
    before = contents(tmp_path / "model")
    monkeypatch.setattr("transformers.PreTrainedModel.save_pretrained", fail)
    result = export("bert")
    assert (result.status, contents(tmp_path / "model")) == (2, before)
    assert result.err.startswith(f"Error: No space left on device: {tmp_path / 'model'}. Free some space")
