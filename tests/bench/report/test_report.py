import io
import shutil
import statistics

import numpy as np
import pytest
from rich.console import Console
from scipy import stats

from bench.judging.stats import crossed_test, holm
from bench.report.formats import terminal
from bench.report.table import Cell, Table, TableEntry
from bench.store.formats import FORMAT
from tests.bench.report.made_up import CLUSTERS, ERRORS, ODD_NAME, MadeUp, correct, figures_of, markdown_cells, summary
from tests.support import ROOT, read_csv, run_python, with_defaults


@pytest.fixture
def tables(stored, report):
    return report()


def dev_cells(tables, title):
    return markdown_cells(tables / "table.md", title)[:3]


def test_the_csv_files_have_their_columns(tables):
    headers = [(tables / name).read_text().partition("\n")[0] for name in ("scores.csv", "summary.csv")]
    assert headers == [
        "method,test_set,seed,accuracy,balanced_accuracy,macro_f1,auroc,matched_accuracy,worst_group",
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
    assert dev_cells(tables, "poe") == ["3", "**94.5** ± 0.5", r"+26.0\*\*\*"]
    assert dev_cells(tables, "rubi") == ["1", "<ins>85.0</ins>", "+15.0"]
    assert dev_cells(tables, "claim-only") == ["3", "100.0 ± 0.0", "+31.5"]
    latex = (tables / "table.tex").read_text()
    assert r"poe & 3 & \textbf{94.5} & \,$\pm$\,0.5 & $+26.0$ & $^{***}$" in latex
    assert r"rubi & 1 & \underline{85.0} &  & $+15.0$" in latex


def test_the_caption_names_data_rows_encoder_seeds_and_test(tables):
    caption = (tables / "table.md").read_text().replace("\\", "")
    for part in (
        "900 rows sampled from 1,000 (t.jsonl)",
        "hard 50 (rows that a probe misses)",
        "my/enc_1",
        "1 to 3 seeds",
        "Holm",
    ):
        assert part in caption


@pytest.mark.parametrize(
    "names", [["dev", "symmetric", "hard"], ["dev", "symmetric-v1", "symmetric-v2", "adversarial"]]
)
@pytest.mark.parametrize("std", ["", "1.9"])
def test_the_terminals_table_fits_80_columns_without_breaking_a_name(names, std):
    cells = {name: [Cell("84.4", std), Cell("+13.8", marks="***")] for name in names}
    table = Table("Demo", names, ["Accuracy", "Δ"], [TableEntry("crossaug-rules", "", cells, "5")], "")
    terminal.show(table, Console(width=80, file=(shown := io.StringIO())))
    rows = [line for line in shown.getvalue().splitlines() if "84.4" in line]
    assert [row.split()[0] for row in rows] == ["crossaug-rules"] * (len(names) - 2)
    assert max(map(len, rows)) <= 80


def test_a_run_that_predicts_one_class_is_flagged_and_stays_in_the_mean(stored, cli, out):
    stored.store.save_scores(stored.protocol, stored.add("rubi", [30]), 2, {"whole": np.tile([1, 0], (200, 1))})
    assert "predicted one class" in " ".join(cli("report", "--out", out).out.split())
    assert dev_cells(out / "towns", "rubi")[1] == "<ins>80.0</ins> ± 7.1†"


def test_a_users_name_stays_text(tables, cli, out):
    assert r"=a\_b \& 50% [x]\(y) \<b\>\|" in (tables / "table.md").read_text()
    assert r"=a\_b \& 50\% {[}x{]}(y) \textless{}b\textgreater{}\textbar{}" in (tables / "table.tex").read_text()
    assert ODD_NAME in cli("report", "--out", out).out


def test_against_changes_the_baseline_and_the_family(stored, report):
    tables = report("--against", "poe")
    rows = summary(tables)
    assert (rows["poe"]["delta"], rows["bert"]["delta"], rows["majority"]["delta"]) == ("", "-26.0000", "-19.5000")
    assert float(rows["bert"]["p_holm"]) < 0.001
    assert "from the baseline (poe)" in (tables / "table.md").read_text()


@pytest.mark.parametrize("test", ["welch", "paired"])
def test_the_tests_over_seeds_match_scipy_on_the_written_scores(stored, report, test):
    tables = report("--test", test)
    scores = [row for row in read_csv(tables / "scores.csv") if row["test_set"] == "dev"]
    ours, theirs = ([float(row["accuracy"]) for row in scores if row["method"] == name] for name in ("dfl", "bert"))
    expected = stats.ttest_ind(ours, theirs, equal_var=False) if test == "welch" else stats.ttest_rel(ours, theirs[:2])
    found = [float(summary(tables)["dfl"][column]) for column in ("p", "ci_low", "ci_high")]
    assert found == pytest.approx([expected.pvalue, *expected.confidence_interval()], rel=1e-4)
    assert test in (tables / "table.md").read_text().lower()


def test_an_oracle_is_marked_never_bold_never_tested_and_outside_holms_family(stored, report, cli, out):
    before = summary(report())
    stored.add("peeks", [1, 2, 3], oracle=True, chosen={"dev": "alpha=0.1"})
    tables = report()
    after = summary(tables)
    oracle = after.pop("peeks")
    assert [oracle[column] for column in ("delta", "ci_low", "p", "p_holm")] == ["30.5000", "", "", ""]
    assert after == before
    assert dev_cells(tables, "peeks‡") == ["3", "99.0 ± 0.5", "+30.5"]
    assert dev_cells(tables, "poe")[1] == "**94.5** ± 0.5"
    assert "**" not in "".join(markdown_cells(tables / "metrics.md", "peeks‡"))
    assert "‡ peeks has seen the test data" in (tables / "table.md").read_text()
    assert "dev: alpha=0.1" in (tables / "table.tex").read_text()
    assert "nothing can be tested against it" in cli("report", "--out", out, "--against", "peeks").err


def test_a_cell_that_tuning_has_seen_has_no_rank_and_no_p(stored, report):
    stored.add("tuned", [1, 2, 3], contaminated=["dev"], selection="Tuned by rule X.", caveat="Our reading.")
    tables = report()
    assert dev_cells(tables, "tuned") == ["3", "99.0 ± 0.5§", "+30.5"]
    assert (summary(tables)["tuned"]["p"], bool(summary(tables, "v_1")["tuned"]["p_holm"])) == ("", True)
    for part in ("over 3 to 4 methods", "§ Tuning saw", "tuned: Tuned by rule X.", "tuned: Our reading."):
        assert part in (tables / "table.md").read_text()
    assert not any(row["p"] for row in summary(report("--against", "tuned")).values())


def test_n_shows_when_planned_seeds_are_missing(stored, report):
    stored.add("late", [5, 6, 7, 8], planned_seeds=5)
    stored.add("done", [5, 6], planned_seeds=2)
    tables = report()
    assert (dev_cells(tables, "late")[0], dev_cells(tables, "done")[0]) == ("4 of 5", "2")
    assert summary(tables)["late"]["n_seeds"] == "4"


def test_a_hard_set_gets_its_warning(stored, report, out):
    assert "favours any method that subtracts a claim-only model. Always answering S scores 76.0 on hard." in (
        (report() / "table.md").read_text()
    )
    MadeUp(out, ["dev"])
    assert "favours" not in (report() / "table.md").read_text()


def test_balanced_accuracy_and_f1_stand_beside_accuracy(tables):
    assert markdown_cells(tables / "metrics.md", "Majority class")[1:4] == ["75.0", "50.0", "42.9"]


def test_the_data_table_counts_rows_by_label_and_gives_the_share_truncated(out, report):
    MadeUp(out, train_label_counts=[600, 300], truncated={"train": 0.125, "dev": 0.0}).add("bert", [1])
    found = [markdown_cells(report() / "data.md", split) for split in ("train", "dev", "hard")]
    assert found == [["600", "300", "900", "12.5"], ["150", "50", "200", "0.0"], ["38", "12", "50", ""]]


def test_results_in_format_1_report_the_same_numbers(out, report):
    shutil.copytree(ROOT / "tests/fixtures/format-1/results", out)
    before = figures_of(out / "towns")
    assert figures_of(report(), like=before) == before
    assert markdown_cells(out / "towns/data.md", "train") == ["", "", "70"]


def test_report_rebuilds_a_runs_files_without_data_cache_or_heavy_imports(run, report, out, task_file, cache, figures):
    def files():
        return {path.name: path.read_bytes() for path in (out / "towns").rglob("*.*")}

    run("--methods", "clever", "--seeds", 2)
    report("--no-examples")
    before = files()
    for folder in (out / "towns", task_file.parent, cache):
        shutil.rmtree(folder)
    result = run_python("-X", "importtime", "-m", "bench", "report", "--out", out)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert files() == before
    assert {"loss.pdf", "report.html"} < before.keys()
    assert not imported & {"torch", "transformers", "ray", "methods", "sklearn"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--task", "fever"], "Unknown stored task"),
        (["--protocol", "p2"], "p1"),
        (["--out", "absent"], "no stored runs"),
        (["--against", "po"], "Did you mean 'poe'"),
        (["--test", "wilcoxon"], "crossed"),
        (["--suite", "mine"], "cicr, clever"),
        (["--suite", "cicr"], "no task of the cicr suite"),
        (["--suite", "cicr", "--task", "towns"], "Leave out --task"),
    ],
)
def test_a_wrong_report_request_gets_one_line(stored, cli, out, arguments, message):
    result = cli("report", *with_defaults(arguments, out=out))
    assert (result.status, len(result.err.splitlines())) == (2, 1)
    assert message in result.err


@pytest.mark.parametrize(
    ("pattern", "content", "message"),
    [
        ("seed1.npz", "cut", "seed1.npz is damaged"),
        ("protocol.json", f'{{"format": {FORMAT + 1}}}', "Upgrade debias-bench"),
    ],
)
def test_a_damaged_or_newer_file_is_named(stored, cli, out, pattern, content, message):
    next(out.rglob(pattern)).write_text(content)
    assert message in cli("report", "--out", out).err


def test_a_reference_row_stands_with_the_others_and_is_neither_ranked_nor_counted(stored, report):
    before = summary(report())
    stored.add("overlap-only", [0, 1, 0], reference=True)
    after = summary(folder := report())
    assert list(after)[:4] == ["majority", "claim-only", "overlap-only", "bert"]
    assert after.pop("overlap-only")["p_holm"] == ""
    assert after == before
    assert markdown_cells(folder / "table.md", "overlap-only")[1] == "99.8 ± 0.3"
