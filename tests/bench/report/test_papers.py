import shutil
import subprocess

import numpy as np
import pytest

from bench.judging.results import Results
from bench.planning.suites import SUITES
from bench.report.papers.claims import review
from bench.report.papers.published import experiment_of, experiments
from tasks.loading import load_task
from tests.bench.report.made_up import ERRORS, GOLD, TERMS, MadeUp, markdown_cells

FEVER_SETS = ("dev", "symmetric-v1", "symmetric-v2", "adversarial", "fm2", "hard", "hard-encoder")
LIKE_THE_PAPER = {"task": "fever", "title": "FEVER", "encoder": "google-bert/bert-base-uncased", "train_rows": 142_420}
BERT = [60, 62, 67]


def fever(out, **changes):
    made = MadeUp(out, FEVER_SETS, **LIKE_THE_PAPER | changes).add_all({"bert": BERT, "clever": [20, 22, 21]})
    made.add("clever-oracle", [10, 12, 11], oracle=True)
    return made


def verdict(folder, claim):
    return markdown_cells(folder / "published.md", claim)


def test_the_suites_run_what_the_papers_tables_and_claims_need():
    parts = {(name, part.task, part.architecture): part.methods for name, parts in SUITES.items() for part in parts}
    assert parts.keys() == {(one.paper.name, one.task, one.architecture) for one in experiments()}
    for one in experiments():
        shown = {method for table in one.tables.values() for method in table}
        assert shown <= set(parts[one.paper.name, one.task, one.architecture])
        assert {method for method, _ in one.figures} <= shown
        assert {test_set for _, test_set in one.figures} == set(one.test_sets) <= set(load_task(one.task).test)
        assert all(getattr(load_task(one.task).recipe, term) == value for term, value in one.recipe.items())
        assert all(one.gain(claim) > 0 for claim in one.claims)


@pytest.mark.parametrize(
    ("errors", "expected", "reason"),
    [
        ([20, 22, 21], "holds", "it gains"),
        ([100, 99, 104], "does not hold", "it loses"),
        ([60, 63, 66], "does not hold", "no gain shows, and the published one is ruled out"),
        ([20, 60, 90], "cannot be judged", "the interval includes both 0 and the published gain"),
        ([20, 22], "cannot be judged", "a verdict takes 3 seeds"),
        ([], "cannot be judged", "poe did not run"),
    ],
)
def test_a_claim_is_judged_by_our_interval(out, report, errors, expected, reason):
    fever(out).add("poe", errors)
    published, _, *found = verdict(report(folder="fever"), "poe beats bert on symmetric-v1")
    assert (published, *found) == ("+4.35", expected, reason)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"encoder": "google/tiny"}, "its encoder is google/tiny, not BERT-base"),
        ({"train_rows": 4000}, "it trains on 4,000 rows, not 142,420"),
        ({"terms": TERMS | {"epochs": 1}}, "its number of epochs is 1, not 3"),
        ({"terms": TERMS | {"lora": 8}}, "it trains LoRA adapters"),
    ],
)
def test_another_set_up_judges_only_the_direction_and_says_why(out, report, changes, cause):
    fever(out, **changes)
    folder = report(folder="fever")
    assert verdict(folder, "clever beats bert on symmetric-v1")[2:] == ["holds in direction", "it gains in this set-up"]
    assert all(cause in (folder / name).read_text() for name in ("published.md", "published.tex", "report.html"))
    assert "What holds in direction: clever over bert on dev, symmetric-v1," in (folder / "published.md").read_text()
    page = (folder / "report.html").read_text()
    assert ("holds in direction: 4" in page, "not tested: 8" in page, ">holds<" in page) == (True, True, False)


def judged(made, claim):
    found = review(experiment_of(made.protocol), Results(made.store, made.protocol), "crossed")
    return next(one for one in found.judged if one.claim == claim)


@pytest.mark.parametrize(
    ("errors", "changes", "expected"),
    [
        ([100, 99, 104], {}, "goes the other way"),
        ([60, 63, 66], {}, "no clear direction"),  # though the published gain is ruled out
        ([20, 22], {}, "not tested"),
        ([20, 22, 21], {"synthetic": True}, "not tested"),
    ],
)
def test_a_direction_needs_an_interval_on_one_side_of_zero(out, errors, changes, expected):
    made = fever(out, encoder="tiny", **changes).add_all({"poe": errors})
    assert judged(made, "poe beats bert on symmetric-v1").verdict == expected


def test_a_stand_in_gives_a_figure_and_no_verdict(out):
    found = judged(fever(out).add_all({"crossaug-rules": [20, 22, 21]}), "crossaug beats bert on symmetric-v1")
    assert (found.verdict, found.reason) == ("cannot be judged", "crossaug did not run")
    assert (found.ours[:5], found.ours.endswith("with crossaug-rules")) == ("+21.0", True)


def test_a_row_with_a_tuned_rate_is_another_set_up(out):
    made = fever(out)
    made.add("poe", [20, 22, 21], recipe={"lr": 1e-4})
    assert judged(made, "poe beats bert on symmetric-v1").verdict == "holds in direction"


def test_a_gain_that_a_threshold_explains_says_so(out):
    made, rng = MadeUp(out, FEVER_SETS, **LIKE_THE_PAPER), np.random.default_rng(0)
    for seed in (1, 2, 3):
        logits = 2 * np.eye(2)[GOLD] + rng.normal(size=(len(GOLD), 2))
        for name, offset in (("bert", [0, 2.5]), ("poe", [0, 0])):
            scores = logits + offset + rng.normal(0, 0.2, logits.shape)
            made.store.save_scores(made.protocol, made.add(name, []), seed, {"whole": scores})
    found = judged(made, "poe beats bert on symmetric-v1")
    assert (found.verdict, "not significantly more than a moved threshold" in found.reason) == ("holds", True)


def test_the_published_clever_row_stands_beside_the_oracle_and_claims_rest_on_the_fixed_alpha(out, report):
    fever(out)
    folder = report(folder="fever")
    beside = (folder / "published.md").read_text().partition("### Beside")[2]
    (folder / "beside.md").write_text(beside)
    assert markdown_cells(folder / "beside.md", "clever-oracle‡")[3:5] == ["94.50 ± 0.50", "84.73 ± 0.69"]
    assert markdown_cells(folder / "beside.md", "clever")[3:5] == ["89.50 ± 0.50", ""]
    assert markdown_cells(folder / "beside.md", "eda")[:3] == ["0", "", "93.37 ± 0.42"]
    published, ours, *_ = verdict(folder, "clever beats bert on symmetric-v1")
    assert (published, ours[:7], ours[-13:]) == ("+12.65‡", "+21.0 [", "oracle‡ +26.0")
    assert "dev has 200 rows here, and 16,664 in the paper." in (folder / "published.md").read_text()


def test_a_suite_has_the_papers_columns_and_its_row_of_relative_improvement(out, report):
    fever(out)
    fever(out, id="p2", terms=TERMS | {"architecture": "kernelgat"}, last_run="2")
    fever(out, id="p0", encoder="an/older-run", last_run="0")
    folder = report("--suite", "clever", folder="clever")
    assert markdown_cells(folder / "fever.md", "Method") == ["n", "dev", "symmetric-v1", "hard-encoder", "adversarial"]
    assert markdown_cells(folder / "fever.md", "Improvement (%)")[1] == f"+{100 * (89.5 / 68.5 - 1):.2f}"
    assert markdown_cells(folder / "fever.md", "Improvement‡ (%)")[1] == "+37.96"
    assert (folder / "fever.tex").read_text().count("Method &") == 1
    assert "Not run: eda, crossaug" in (folder / "fever.md").read_text()
    assert "KernelGAT" in (folder / "fever-kernelgat.md").read_text()
    page = (folder / "report.html").read_text()
    assert "No results for: fever-mh, multifc." in page
    assert "older-run" not in page


def test_a_suite_leaves_no_table_of_results_that_are_gone(out, report):
    fever(out)
    fever(out, id="p2", terms=TERMS | {"architecture": "kernelgat"})
    assert len(list(report("--suite", "clever", folder="clever").glob("*kernelgat*"))) == 6
    shutil.rmtree(out / "runs/scores/fever/p2")
    assert not list(report("--suite", "clever", folder="clever").glob("*kernelgat*"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_tex_file_compiles_with_booktabs_alone_and_fits_the_page(out, report):
    made = fever(out, labels=["a_b & 50%", "#1"], train_label_counts=[1, 2], truncated={"dev": 0.5})
    made.add_all({name: [5, 6, 7] for name in ("a_b & 50%", "eda", "poe", "poe-dirichlet", *"abcdefghijklm")})
    made.add("tuned[x=1]", [5, 6], contaminated=["dev"], planned_seeds=5, caveat=r"100% \ours ~^{")
    MadeUp(out).add_all(ERRORS)
    MadeUp(out, ("test", "hard"), task="snli").add_all({"bert": BERT, "cicr-fc": [1, 2], "cicr-fc-no-ci": [200]})
    MadeUp(out, ("matched", "hans"), task="mnli").add_all({"bert": BERT, "poe[bias=overlap]": [1, 2, 4]})
    for arguments in ([], ["--suite", "clever"], ["--suite", "cicr"]):
        report(*arguments)
    files = sorted(path.relative_to(out).as_posix() for path in out.rglob("*.tex"))
    assert {"fever/published.tex", "towns/metrics.tex", "clever/fever.tex", "cicr/snli-ablations.tex"} < set(files)
    assert "mnli/literature.tex" in files
    inputs = "".join(rf"\input{{{name}}}\clearpage" for name in files)
    (out / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\textwidth=5.5in\begin{{document}}{inputs}\end{{document}}"
    )
    for _ in range(2):  # the second pass reads the labels
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
        result = subprocess.run(command, cwd=out, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout
    for fault in ("Float too large", "multiply defined", "undefined", r"Overfull \hbox"):
        assert fault not in result.stdout
