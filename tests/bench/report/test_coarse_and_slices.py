"""A three-label task whose second test set has two labels and slices, from its file to every table."""

import json
import shutil
import subprocess

import numpy as np
import pytest

from bench.console import plain_console
from bench.judging.protocols import describe_protocol, save_sets
from bench.judging.results import Options, Results
from bench.judging.summary import summarise
from bench.planning.stages import Experiment
from bench.report.cases import disagreements
from bench.report.renewal import renew_reports
from bench.store.scores import MethodRecord, ScoreStore
from methods.pretrained.checkpoints import find_checkpoint
from tasks.data import load_data
from tasks.loading import load_task
from tests.bench.report.made_up import ODD_NAME, markdown_cells, summary
from tests.support import json_lines, read_csv

TASK = """labels = ["entailment", "neutral", "contradiction"]
{keys}
recipe = {{ model = "{model}", epochs = 1, max_length = 32 }}
train.sources = [{{ files = ["train.jsonl"] }}]
test.dev.sources = [{{ files = ["dev.jsonl"] }}]
[test.two]
sources = [{{ files = ["two.jsonl"] }}]
coarse_labels = {{ non-entailment = ["neutral", "contradiction"] }}
{slices}
"""
SLICES = 'slices = [["kind", "label"], "kind"]'
TRAIN = ["entailment"] * 4 + ["neutral", "contradiction"] * 3
TWO = ["entailment"] * 2 + ["non-entailment"] * 6
KINDS = ["plain", ODD_NAME] * 4
SURE, UNSURE, NEUTRAL, CONTRADICTS = [0.8, 0.1, 0.1], [0.4, 0.3, 0.3], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]
SHARES = {
    "bert": [SURE, SURE, UNSURE, UNSURE, UNSURE, SURE, NEUTRAL, CONTRADICTS],
    "poe": [SURE, SURE, *[NEUTRAL, CONTRADICTS] * 3],
    "dfl": [NEUTRAL, CONTRADICTS] * 4,
}


@pytest.fixture
def write_task(tmp_path, encoder_folder):
    for name, labels in (("train", TRAIN), ("dev", TRAIN[3:6]), ("two", TWO)):
        rows = (
            {"id": f"{name}{n}", "claim": f"Secret {name} {n}", "evidence": "Ada", "label": label, "kind": KINDS[n % 2]}
            for n, label in enumerate(labels)
        )
        (tmp_path / f"{name}.jsonl").write_text(json_lines(rows))

    def call(keys="", slices=SLICES):
        (path := tmp_path / "towns.toml").write_text(TASK.format(keys=keys, slices=slices, model=encoder_folder))
        return path

    return call


@pytest.fixture
def store(write_task, out):
    def call(**keys):
        task, scores = load_task(str(write_task(**keys))), ScoreStore(out)
        data = load_data(task)
        protocol = describe_protocol(Experiment(data, task.recipe, find_checkpoint(task.recipe.model)), data)
        save_sets(data, scores)
        scores.save_protocol(protocol)
        for position, (name, shares) in enumerate(SHARES.items()):
            record = MethodRecord(name, name, {}, position, "f", "1")
            for seed in (1, 2):
                scores.save_scores(protocol, record, seed, {data.tests["two"].digest: np.log(shares) + seed})
        return Results(scores, protocol)

    return call


def means(folder):
    return {name: float(row["mean"]) for name, row in summary(folder, "two").items() if name != "prior-shift"}


def test_the_rule_is_the_tasks_or_the_commands_and_every_caption_names_it(store, report):
    store()
    by_rule = {
        "argmax": {"majority": 25, "bert": 50, "poe": 100, "dfl": 75},
        "sum": {"majority": 75, "bert": 87.5, "poe": 100, "dfl": 75},
    }
    for rule, flags in (("sum", ["--coarse-rule", "sum"]), ("argmax", [])):
        assert means(folder := report(*flags)) == by_rule[rule]
        for name in ("table.tex", "metrics.md", "slices.md", "report.html"):
            assert "On two, non-entailment stands for neutral or contradiction." in (
                text := (folder / name).read_text()
            )
            assert f"(the {rule} rule)" in text
    store(keys='coarse_rule = "sum"')
    assert means(report()) == by_rule["sum"]
    assert means(report("--coarse-rule", "argmax")) == by_rule["argmax"]


@pytest.mark.parametrize(("flags", "accuracy"), [([], "87.5"), (["--coarse-rule", "argmax"], "50.0")])
def test_a_renewed_table_takes_the_tasks_new_rule_unless_a_flag_gave_one(store, report, out, tmp_path, flags, accuracy):
    store()
    (tmp_path / "paper.toml").write_text('rows = { bert = "Baseline" }')
    folder = report("--table", tmp_path / "paper.toml", *flags)
    renew_reports(out, store(keys='coarse_rule = "sum"').protocol, plain_console())
    assert accuracy in "".join(markdown_cells(folder / "tables/paper.md", "Baseline"))


def test_metrics_marks_and_counts_use_the_sets_own_labels(store, report):
    store()
    folder = report()
    assert markdown_cells(folder / "table.md", "dfl")[3].startswith("<ins>75.0</ins> ± 0.0†")
    bert = next(row for row in read_csv(folder / "scores.csv") if row["method"] == "bert")
    assert (bert["balanced_accuracy"], bert["macro_f1"]) == ("66.6667", "50.0000")
    assert markdown_cells(folder / "data.md", "Split") == [
        "entailment",
        "neutral",
        "contradiction",
        "non-entailment",
        "All rows",
    ]
    assert markdown_cells(folder / "data.md", "two") == ["2", "", "", "6", "8"]


def test_cases_and_compare_name_the_sets_own_labels(store, cli, out, tmp_path):
    (case,) = disagreements(summarise(store(), Options()))["poe"]
    assert (case.id, case.gold, case.answer, case.baseline_answer) == ("two2", *["non-entailment"] * 2, "entailment")
    assert case.gold_members == ["neutral", "contradiction"]
    result = cli("compare", "poe", "bert", "--out", out, "--coarse-rule", "sum", "--flips", tmp_path / "flips.csv")
    assert "(the sum rule)" in " ".join(result.out.split())
    assert [(row["id"], row["gold"]) for row in read_csv(tmp_path / "flips.csv")] == [("two5", "non-entailment")]


def test_audit_reads_the_set_and_sees_no_conflict_within_a_merged_label(write_task, cli, tmp_path):
    labels = ["neutral", "contradiction", "non-entailment"]
    (tmp_path / "two.jsonl").write_text(json_lines({"claim": "A", "evidence": "B", "label": one} for one in labels))
    found = json.loads(cli("audit", write_task(slices=""), "--json").out)["test_sets"]["two"]
    assert (found["rows"], found["conflicts"]["rows"], found["duplicates"]["rows"]) == (3, 0, 2)


def scored(shares):
    return dict(zip(["entailment", "neutral", "contradiction"], shares, strict=True))


@pytest.fixture
def bring(cli, out, tmp_path):
    def call(answers, test_set="two"):
        rows = ({"id": f"{test_set}{n}", **answer} for n, answer in enumerate(answers))
        (tmp_path / "theirs.jsonl").write_text(json_lines(rows))
        return cli("import", tmp_path / "theirs.jsonl", "--as", "mine", "--out", out)

    return call


@pytest.mark.parametrize(
    ("entailed", "other"),
    [
        ({"prediction": "entailment"}, {"prediction": "contradiction"}),
        ({"prediction": "entailment"}, {"prediction": "Non-Entailment"}),
        ({"p_entailment": 0.51, "p_non-entailment": 0.49}, {"p_entailment": 0.49, "p_non-entailment": 0.51}),
        ({"scores": {"entailment": -1, "non-entailment": -1.1}}, {"scores": {"entailment": 3, "non-entailment": 4}}),
        (scored(SURE) | {"pred": "entailment"}, scored(NEUTRAL) | {"pred": "non-entailment"}),
    ],
)
def test_right_answers_score_100_under_either_name_and_either_rule(store, bring, report, entailed, other):
    store()
    assert bring([entailed] * 2 + [other] * 6).err == ""
    assert means(report())["mine"] == means(report("--coarse-rule", "sum"))["mine"] == 100


def test_imported_scores_follow_the_rule(store, bring, report):
    answers = [scored(SURE)] * 2 + [scored(UNSURE) | {"prediction": "non-entailment"}] * 6
    store()
    assert "line 3: the prediction is non-entailment, but another label scores higher" in bring(answers).err
    store(keys='coarse_rule = "sum"')
    assert bring(answers).err == ""
    assert (means(report())["mine"], means(report("--coarse-rule", "argmax"))["mine"]) == (100, 25)


def test_a_merged_name_serves_only_its_own_set(store, bring, cli, out, tmp_path):
    store()
    refused = bring([{"prediction": "non-entailment"}] * 3, "dev")
    assert "'non-entailment' is not one of entailment, neutral, contradiction." in refused.err
    written = cli("import", tmp_path / "sets.csv", "--write-set", "all", "--out", out)
    assert "On two, non-entailment stands for neutral or contradiction. Either name serves" in written.out


def test_slices_have_each_rows_accuracy_and_their_sizes(store, report, out):
    store()
    folder = report()
    columns = ("by", "slice", "n_rows", "n_seeds", "mean", "std")
    assert [tuple(map(row.get, columns)) for row in read_csv(folder / "slices.csv") if row["method"] == "bert"] == [
        ("kind / label", f"'{ODD_NAME} / entailment", "1", "2", "100.0000", "0.0000"),
        ("kind / label", f"'{ODD_NAME} / non-entailment", "3", "2", "33.3333", "0.0000"),
        ("kind / label", "plain / entailment", "1", "2", "100.0000", "0.0000"),
        ("kind / label", "plain / non-entailment", "3", "2", "33.3333", "0.0000"),
        ("kind", f"'{ODD_NAME}", "4", "2", "50.0000", "0.0000"),
        ("kind", "plain", "4", "2", "50.0000", "0.0000"),
    ]
    assert "plain: non-entailment" in (folder / "slices.md").read_text()
    assert markdown_cells(folder / "slices.md", "Test rows") == ["", "1", "3", "1", "3"]
    assert markdown_cells(folder / "slices.md", "Majority class") == ["", "100.0", "0.0", "100.0", "0.0"]
    assert "=a_b &amp; 50% [x](y) &lt;b&gt;|$" in (folder / "report.html").read_text()
    stored = [path for part in ("runs", "sets") for path in (out / part).rglob("*.*")]
    assert not any(b"secret" in path.read_bytes().lower() for path in stored)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_slices_compile(store, report, tmp_path):
    store()
    shutil.copy(report() / "slices.tex", tmp_path)
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{slices}\end{document}"
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", paper]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-1500:]


def test_slice_files_go_with_their_slices_and_a_users_own_stay(store, report, out):
    first = store().protocol.id
    assert len(list(report().glob("slices.*"))) == 3
    assert store(slices="").protocol.id == first
    assert not list(report().glob("slices.*"))
    (mine := out / "towns/slices.csv").write_text("my,analysis\n")
    report()
    assert mine.read_text() == "my,analysis\n"


def test_a_run_scores_the_set_and_changing_the_rule_trains_nothing(write_task, cli, out):
    def run(**keys):
        flags = ["--methods", "clever-oracle", "--seeds", 1, "--executor", "inline"]
        return cli("run", "--task", write_task(**keys), "--out", out, *flags)

    assert run(slices="").status == 0
    assert "Nothing to train" in run(keys='coarse_rule = "sum"').out
    stored = Results(scores := ScoreStore(out), *scores.protocols())
    shares = np.exp(stored.scores("bert", "two")[1])
    says_other = shares[:, 1:].sum(axis=1) > shares[:, 0]
    assert means(out / "towns")["bert"] == 100 * np.mean(says_other == [label != "entailment" for label in TWO])
    assert len(read_csv(out / "towns/slices.csv")) == 5 * 6
