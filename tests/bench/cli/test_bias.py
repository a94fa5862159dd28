import csv
import io
import json
import random
import shutil
from dataclasses import replace

import pytest

import bench
from bench.execution.submit.upload import Upload
from bench.request import Request
from bench.store.scores import ScoreStore
from tasks import InputError
from tests.bench.cli.test_export import PAIRS, assert_predicts_as_scored, scored
from tests.support import ROOT, json_lines, read_csv, run_records, save_encoder, town_records

FORMULAS = (
    "poe,poe-staged,poe-temps,poe-dirichlet,dfl,rubi,learned-mixin,learned-mixin-h,conf-reg,reweight,clever,"
    "clever-oracle"
)
CUED_TASK = """
labels = ["SUPPORTS", "REFUTES"]
recipe = { model = "MODEL", epochs = 5, lr = 1e-3, head_lr = 1e-2, batch_size = 64, max_length = 16 }
train.sources = [{ files = ["train.jsonl"] }]
test.neutral.sources = [{ files = ["neutral.jsonl"] }]
"""


@pytest.fixture
def export(cli, task_file, out, tmp_path):
    where = "--task", task_file, "--out", out, "--to", tmp_path / "model", "--executor", "inline"
    return lambda method, *more: cli("export", method, *where, *more)


@pytest.fixture
def examples(tmp_path, registry):
    return [shutil.copyfile(ROOT / "examples" / name, tmp_path / name) for name in ("poe_ce.py", "length_bias.py")]


@pytest.fixture
def genres(task_file):
    """Gives the towns a column that tells the label in three rows of four."""

    def write(name, records):
        cued = [r | {"genre": "tale" if (r["label"] == "REFUTES") != (r["id"] % 4 == 0) else "news"} for r in records]
        task_file.with_name(name).write_text(json_lines(cued))

    write("train.jsonl", town_records(70))
    write("dev.jsonl", town_records(40, start=100))


def table(out, task="towns", test_set="dev"):
    return {row["method"]: row for row in read_csv(out / task / "summary.csv") if row["test_set"] == test_set}


def cued_records(count, cue_is_right):
    """A row is supported if its two towns agree, but evidence that says "near" is wrong in a quarter of the rows.

    So a model gains by leaning on the evidence's first word, where that is right more often.
    """
    rng = random.Random(count)
    for index in range(count):
        supports, towns, certain = index % 2 == 0, rng.sample(["Avon", "Bray"], 2), rng.random() < 0.3
        agrees = supports == (certain or rng.random() < 0.75)
        cue = "the"
        if rng.random() < 0.8:
            cue = "also" if supports == (rng.random() < cue_is_right) else "only"
        evidence = f"{cue} {'in' if certain else 'near'} {towns[not agrees]} x{count}"  # so no two sets share a row
        yield {"claim": towns[0], "evidence": evidence, "label": "SUPPORTS" if supports else "REFUTES"}


@pytest.mark.trains
def test_poe_removes_a_cue_in_the_evidence_only_if_its_bias_model_reads_the_evidence(cli, tmp_path, out):
    encoder = save_encoder(tmp_path / "encoder", hidden_size=32, hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    (tmp_path / "train.jsonl").write_text(json_lines(cued_records(2000, cue_is_right=0.9)))
    (tmp_path / "neutral.jsonl").write_text(json_lines(cued_records(600, cue_is_right=0.5)))
    (tmp_path / "cued.toml").write_text(CUED_TASK.replace("MODEL", str(encoder)))
    where = "--task", tmp_path / "cued.toml", "--out", out, "--executor", "inline", "--seeds", 1
    assert cli("run", *where, "--methods", "poe", "--bias", "claim,evidence").status == 0
    accuracy = {name: float(row["mean"]) for name, row in table(out, "cued", "neutral").items()}
    assert accuracy["poe[bias=evidence]"] > max(accuracy["bert"], accuracy["poe"]) + 8


def test_every_formula_takes_a_linear_bias_model_which_is_fitted_once(run, out):
    result = run("--methods", f"{FORMULAS},rew", "--bias", "overlap")
    assert result.status == 0, result.err
    rows = {f"{name}[bias=overlap]" for name in FORMULAS.split(",")}
    assert set(table(out)) == rows | {"majority", "overlap-only", "prior-shift", "bert", "rew"}
    assert "--bias does not apply to rew, whose shortcut is the claim's bigrams" in result.out
    store = ScoreStore(out)
    assert [row.name for row in store.methods(store.protocols()[0]) if row.reference] == ["overlap-only"]
    assert "Nothing to train" in run("--methods", "clever", "--bias", "overlap").out
    assert "Running 1 training" in run("--methods", "bert", "--bias", "overlap", "--seeds", 2).out
    assert [record["seed"] for record in run_records(out).values() if record["name"] == "overlap-only"] == [0]


@pytest.mark.parametrize("bias", ["evidence", "words", "shallow:20", "weak:SMALL"])
def test_a_bias_model_serves_joint_frozen_and_subtracting_methods_and_exports(run, export, out, tmp_path, bias):
    small = save_encoder(tmp_path / "small", hidden_size=8, num_hidden_layers=1)
    bias = bias.replace("SMALL", str(small))
    result = run("--methods", "dfl,reweight,clever", "--bias", bias, "--keep-weights")
    assert result.status == 0, result.err
    for record in run_records(out).values():
        assert (record.get("encoder") == "small") == (record["name"] == "weak-only")
        assert record["name"] != "shallow-fold" or (record["rows"], record["steps"]) == (20, 10)
    for name in (f"dfl[bias={bias}]", f"clever[bias={bias}]"):
        assert "Nothing to train" in export(name).out
        assert_predicts_as_scored(tmp_path / "model", scored(out, name))


def test_an_attribute_is_read_from_its_column_and_a_changed_column_is_noticed(run, export, out, task_file, genres):
    assert run("--methods", "poe,clever", "--bias", "attribute:genre").status == 0
    assert float(table(out)["attribute-only[column=genre]"]["mean"]) == 75
    assert "are those scored" in export("poe", "--bias", "attribute:genre").out
    assert "reads the column 'genre' when it predicts" in export("clever[bias=attribute:genre]").err
    dev = task_file.with_name("dev.jsonl")
    dev.write_text(dev.read_text().replace("tale", "?").replace("news", "tale").replace("?", "news"))
    assert run("--methods", "bert", "--bias", "attribute:genre").status == 0
    assert float(table(out)["attribute-only[column=genre]"]["mean"]) == 25


def test_a_users_bias_model_and_method_run_together_and_export(
    run, export, cli, out, tmp_path, task_file, examples, registry
):
    method, bias = examples
    assert all(len(file.read_text().splitlines()) < 20 for file in examples)
    assert run("--methods", f"clever,{method}", "--bias", bias, "--keep-weights").status == 0
    assert list(table(out))[1:] == ["length-only", "prior-shift", "bert", "poe-ce[bias=length]", "clever[bias=length]"]
    assert "plain classifier" in export(method, "--bias", bias).out
    assert_predicts_as_scored(tmp_path / "model", scored(out, "poe-ce[bias=length]"))

    assert export("clever[bias=length]", "--bias", bias).status == 0
    with bias.open("a") as file:
        file.write("# edited\n")
    assert "length-only" in run("--methods", "clever", "--bias", bias, "--dry-run").out.partition("Already")[0]
    with pytest.raises(InputError, match=r"length-only has changed since the export.*--bias-file"):
        bench.load_predictor(tmp_path / "model")
    dev, copy = task_file.with_name("dev.jsonl"), tmp_path / "model/bias/bias.py"
    del registry._registered["length-only"]  # as in a new process
    assert "name it with --bias-file" in cli("predict", tmp_path / "model", dev).err
    predicted = list(csv.DictReader(io.StringIO(cli("predict", tmp_path / "model", dev, "--bias-file", copy).out)))
    scores = scored(out, "clever[bias=length]")
    assert [float(row["score_REFUTES"]) for row in predicted] == pytest.approx(scores[:, 1], abs=1e-4)
    assert len(predicted) == len(PAIRS)


def test_the_task_files_bias_model_yields_to_the_flag_and_that_to_a_setting(run, task_file, examples):
    task_file.write_text('bias = "../length_bias.py"\n' + task_file.read_text())

    def planned(*more):
        lines = run("--methods", "poe,dfl", "--dry-run", *more).out.splitlines()
        return {line.strip().partition(": ")[0] for line in lines if line.startswith("  ")} - {"bert"}

    assert planned() == {"length-only", "poe[bias=length]", "dfl[bias=length]"}
    assert planned("--bias", "claim") == {"claim-only", "poe", "dfl"}
    assert planned("--bias", "Words,words", "--set", "dfl.bias=overlap") == {
        *("words-only", "poe[bias=words]", "overlap-only", "dfl[bias=overlap]")
    }


def test_each_bias_model_is_tuned_by_itself(cli, run, task_file, out):
    where = "--task", task_file, "--out", out, "--executor", "inline", "--rule", "accuracy", "--epochs", 1
    result = cli("tune", *where, "--methods", "clever", "--bias", "overlap,words", "--budget", 2)
    assert "clever[bias=overlap], 2 candidates" in result.out
    stored = [json.loads(path.read_text())["settings"]["bias"] for path in out.glob("runs/tuning/towns/clever*")]
    assert sorted(stored) == ["overlap", "words"]
    assert "left as they are: clever." in run("--methods", "clever", "--tuned").out
    assert run("--methods", "clever", "--bias", "words", "--tuned").status == 0
    store = ScoreStore(out)
    assert [row.settings.get("bias") for row in store.methods(store.protocols()[0]) if row.selection] == [None, "words"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--bias", ","), "--bias is empty"),
        (("--bias", "lexical"), "Unknown bias model 'lexical'"),
        (("--bias", "attribute"), "Name a column"),
        (("--bias", "attribute:source"), "there is no column 'source'"),
        (("--bias", "attribute:id"), "another value in every training row"),
        (("--bias", "shallow"), "as in --bias shallow:7"),
        (("--bias", "weak:MAIN"), "which is the main model too"),
        (("--bias", "overlap", "--set", "poe.beta=2"), "the bias model overlap is frozen"),
        (("--methods", "reweight", "--bias", "words", "--set", "reweight.folds=3"), "the bias model words has none"),
        (("--bias", ROOT / "examples/poe_ce.py"), "registers no bias model"),
    ],
)
def test_what_cannot_work_is_refused_before_training(run, out, encoder_folder, registry, arguments, message):
    result = run("--methods", "poe", *(str(one).replace("MAIN", str(encoder_folder)) for one in arguments))
    assert (result.status, run_records(out)) == (2, {})
    assert message in result.err


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (1, "len(row.claim.split())", "1 / 0", "length_bias.py, line 9: ZeroDivisionError"),
        (1, "len(row.claim.split())", "float('nan')", "not a finite number for row 0"),
        (1, "len(row.claim.split())", "*range(len(row.evidence_text))", "equally many numbers"),
        (0, "def main_loss", "def loss", "It has its own loss(), which would not use the bias model length"),
    ],
)
def test_a_fault_in_a_users_file_is_named_before_training(run, out, examples, file, old, new, message):
    path = examples[file]
    path.write_text(path.read_text().replace(old, new))
    result = run("--methods", examples[0], "--bias", examples[1])
    assert (result.status, run_records(out)) == (2, {})
    assert message in result.err


def test_submit_uploads_bias_files_and_a_weak_learners_folder(task_file, encoder_folder, examples):
    request, upload = Request(task=(str(task_file),)), Upload()
    name, file, weak = upload.add_request(
        replace(request, bias=("overlap", str(examples[1]), f"weak:{encoder_folder}"))
    ).bias
    assert (name, upload.files[file]) == ("overlap", examples[1])
    assert upload.files[weak.removeprefix("weak:")] == encoder_folder

    task_file.write_text('bias = "../length_bias.py"\n' + task_file.read_text())
    upload = Upload()
    upload.add_request(request)
    assert file in upload.files


def test_list_shows_the_bias_models_and_who_ignores_them(cli):
    methods, _, biases = cli("list").out.partition("Bias models")
    assert "Ignores --bias: its shortcut is the claim alone" in methods
    assert all(f"\n  {name} " in biases for name in ("claim", "evidence", "words", "overlap", "weak", "shallow"))
    assert "attribute:COLUMN" in biases
