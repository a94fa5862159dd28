import shutil
import statistics
import subprocess

import numpy as np
import pytest

from bench.stats import crossed_test, holm
from bench.store.scores import MethodRecord, Protocol, ScoreStore
from tests.support import read_csv, run_python

GOLD = np.array([0, 1, 0, 0] * 50)
CLUSTERS = np.arange(200) // 2
TERMS = {"epochs": 3, "lr": 2e-5, "head_lr": 2e-5, "batch_size": 32, "max_length": 128}
ODD_NAME = "=a_b & 50% [x](y) <b>|"
ERRORS = {
    "claim-only": [0, 0, 0],
    "bert": [60, 62, 67],
    "poe": [10, 12, 11],
    "dfl": [58, 66],
    "rubi": [30],
    ODD_NAME: [70, 70, 70],
}


def correct(errors):
    return np.arange(200) >= errors


@pytest.fixture
def stored(out):
    """A results folder in which each run gets its first so many rows wrong."""
    store = ScoreStore(out)
    store.save_set("whole", {"gold": GOLD.tolist(), "clusters": CLUSTERS.tolist()})
    store.save_set("part", {"parent": "whole", "positions": list(range(50, 100))})
    digests = {"dev": "whole", "hard": "part", "v_1": "whole", "v_2": "whole", "v_3": "whole"}
    sets = {name: {"digest": digest, "origin": "my_file.jsonl"} for name, digest in digests.items()}
    protocol = Protocol(
        "p1", "towns", "Towns", False, ["S", "R"], 0, "t.jsonl", 900, 1000, "my/enc_1", TERMS, sets, "1"
    )
    store.save_protocol(protocol)
    for position, (name, runs) in enumerate(ERRORS.items()):
        for seed, errors in enumerate(runs, 1):
            scores = np.eye(2)[np.where(correct(errors), GOLD, 1 - GOLD)]
            store.save_scores(protocol, MethodRecord(name, name, {}, position, "f", "1"), seed, {"whole": scores})
    return store, protocol


@pytest.fixture
def tables(stored, cli, out):
    assert cli("report", "--out", out).status == 0
    return out / "towns"


def summary(tables, test_set="dev"):
    return {row["method"]: row for row in read_csv(tables / "summary.csv") if row["test_set"] == test_set}


def markdown_cells(tables, title):
    line = next(line for line in (tables / "table.md").read_text().splitlines() if line.startswith(f"| {title} "))
    return [cell.strip() for cell in line.split("|")[2:5]]


def test_the_csv_files_have_their_columns(tables):
    headers = [(tables / name).read_text().partition("\n")[0] for name in ("scores.csv", "summary.csv")]
    assert headers == [
        "method,test_set,seed,accuracy,balanced_accuracy,macro_f1",
        "method,test_set,n_seeds,mean,std,delta,ci_low,ci_high,p,p_holm",
    ]
    majority = read_csv(tables / "scores.csv")[0]
    assert (majority["method"], majority["accuracy"], majority["balanced_accuracy"]) == (
        "majority",
        "75.0000",
        "50.0000",
    )


def test_mean_and_sample_deviation_on_a_set_and_on_its_subset(tables):
    for test_set, accuracies in (("dev", [70, 69, 66.5]), ("hard", [80, 76, 66])):
        row = summary(tables, test_set)["bert"]
        expected = statistics.mean(accuracies), statistics.stdev(accuracies)
        assert (float(row["mean"]), float(row["std"])) == pytest.approx(expected, abs=1e-4)
        assert row["delta"] == row["p"] == ""


def test_differences_use_shared_seeds_and_holm_leaves_out_references(tables):
    rows, tested = summary(tables), {"poe": "poe", "dfl": "dfl", ODD_NAME: "'" + ODD_NAME}
    expected = [
        crossed_test(
            np.array(
                [
                    1.0 * correct(ours) - correct(theirs)
                    for ours, theirs in zip(ERRORS[name], ERRORS["bert"], strict=False)
                ]
            ),
            CLUSTERS,
        )
        for name in tested
    ]
    for name, test, corrected in zip(tested.values(), expected, holm([test.p for test in expected]), strict=True):
        found = [float(rows[name][column]) for column in ("delta", "ci_low", "ci_high", "p", "p_holm")]
        assert found == pytest.approx([100 * test.mean, *np.multiply(100, test.interval), test.p, corrected], rel=1e-3)
    assert rows["claim-only"]["p_holm"] == rows["majority"]["p"] == ""
    assert "over 3 methods" in (tables / "table.md").read_text()


def test_one_seed_has_no_deviation_and_no_p(tables):
    row = summary(tables)["rubi"]
    assert (row["n_seeds"], row["delta"], row["std"], row["p"], row["ci_low"]) == ("1", "15.0000", "", "", "")


def test_best_is_bold_runner_up_underlined_and_references_are_neither(tables):
    assert markdown_cells(tables, "poe") == ["3", "**94.5** ± 0.5", r"+26.0\*\*\*"]
    assert markdown_cells(tables, "rubi") == ["1", "<ins>85.0</ins>", "+15.0"]
    assert markdown_cells(tables, "claim-only") == ["3", "100.0 ± 0.0", "+31.5"]
    latex = (tables / "table.tex").read_text()
    assert r"poe & 3 & \textbf{94.5} & \,$\pm$\,0.5 & $+26.0$ & $^{***}$" in latex
    assert r"rubi & 1 & \underline{85.0} &  & $+15.0$" in latex


def test_the_caption_names_data_rows_encoder_seeds_and_test(tables):
    caption = (tables / "table.md").read_text().replace("\\", "")
    for part in (
        "900 rows sampled from 1,000 (t.jsonl)",
        "hard 50 (my_file.jsonl)",
        "my/enc_1",
        "1 to 3 seeds",
        "Holm",
    ):
        assert part in caption


def test_a_run_that_predicts_one_class_is_flagged_and_stays_in_the_mean(stored, cli, out):
    store, protocol = stored
    store.save_scores(protocol, MethodRecord("rubi", "rubi", {}, 4, "f", "1"), 2, {"whole": np.tile([1, 0], (200, 1))})
    assert "predicted one class" in " ".join(cli("report", "--out", out).out.split())
    assert markdown_cells(out / "towns", "rubi")[1] == "<ins>80.0</ins> ± 7.1†"


def test_a_users_name_stays_text(tables, cli, out):
    assert r"=a\_b \& 50% [x]\(y) \<b\>\|" in (tables / "table.md").read_text()
    assert r"=a\_b \& 50\% {[}x{]}(y) \textless{}b\textgreater{}\textbar{}" in (tables / "table.tex").read_text()
    assert ODD_NAME in cli("report", "--out", out).out


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_with_booktabs_alone(tables):
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    (tables / "paper.tex").write_text(paper)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    result = subprocess.run(command, cwd=tables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_report_rebuilds_a_runs_tables_without_data_cache_or_heavy_imports(run, out, task_file, cache):
    run("--methods", "clever", "--seeds", 2)
    before = {path.name: path.read_text() for path in (out / "towns").iterdir()}
    for folder in (out / "towns", task_file.parent, cache):
        shutil.rmtree(folder)
    result = run_python("-X", "importtime", "-m", "bench", "report", "--out", out)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert {path.name: path.read_text() for path in (out / "towns").iterdir()} == before
    assert not imported & {"torch", "transformers", "ray", "methods", "sklearn"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--task", "fever"], "Unknown stored task"),
        (["--protocol", "p2"], "p1"),
        (["--out", "absent"], "no stored runs"),
    ],
)
def test_a_wrong_report_request_gets_one_line(stored, cli, out, arguments, message):
    result = cli("report", "--out", out, *arguments)
    assert (result.status, len(result.err.splitlines())) == (2, 1)
    assert message in result.err


@pytest.mark.parametrize(
    ("pattern", "content", "message"),
    [("seed1.npz", "cut", "seed1.npz is damaged"), ("protocol.json", '{"format": 2}', "Upgrade debias-bench")],
)
def test_a_damaged_or_newer_file_is_named(stored, cli, out, pattern, content, message):
    next(out.rglob(pattern)).write_text(content)
    assert message in cli("report", "--out", out).err
