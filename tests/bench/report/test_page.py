from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from bench.judging.results import Options, Results
from bench.judging.summary import summarise
from bench.report.cases import disagreements, flipped_rows
from bench.report.figures import NAMES
from bench.report.figures.accuracy import ALPHAS, alpha_curve
from bench.report.figures.training import pooled_bins
from bench.store.scores import ScoreStore
from bench.store.texts import save_texts
from tasks import Row
from tests.bench.report.made_up import IDS, ODD_NAME, MadeUp, markdown_cells, summary
from tests.support import read_csv

CLAIM = "=1+1 <script>alert('x')</script> & \x1b[31mso on"


class Parsed(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def texts():
    save_texts("whole", [Row(row, f"{CLAIM} {row}", ("@evidence </dd>",), 0) for row in IDS])


@pytest.mark.filterwarnings("error")
def test_the_page_is_self_contained_and_users_text_stays_text(stored, texts, report, figures):
    stored.add("<script>$\\x$", [1, 2, 3])
    stored.add("长" * 60, [4, 5])
    folder = report()
    page = Parsed(folder / "report.html")
    assert not {"script", "link", "img", "iframe"} & set(page.tags)
    assert all(value.startswith("#") for name, value in page.attributes if name.endswith(("href", "src")))
    for text in (CLAIM.replace("\x1b", "\ufffd"), "@evidence </dd>", ODD_NAME, "<script>$\\x$"):
        assert text in page.text
    drawn = sorted(path.stem for path in (folder / "figures").glob("*.pdf"))
    assert (drawn, page.tags.count("svg")) == (["alpha", "differences", "trade-off"], 3)


def test_no_examples_leaves_the_data_out(stored, texts, report):
    assert "alert" in (report() / "report.html").read_text()
    assert not any("alert" in path.read_text() for path in report("--no-examples").iterdir())


def test_a_runs_report_has_every_figure_and_a_later_protocol_keeps_none_that_it_lacks(run, out, report, figures):
    assert run("--methods", "clever,poe-temps", "--seeds", 2).status == 0
    assert sorted(path.stem for path in (out / "towns/figures").glob("*.pdf")) == sorted(NAMES)
    assert all(path.read_bytes().startswith(b"%PDF") for path in (out / "towns/figures").glob("*.pdf"))
    assert markdown_cells(out / "towns/data.md", "train") == ["46", "24", "70", "0.0"]
    store = ScoreStore(out)
    curve = alpha_curve(Results(store, store.protocols()[0]), "dev").mean(axis=0)
    rows = summary(out / "towns")
    assert 100 * curve[np.isin(ALPHAS, [0, 1])] == pytest.approx([float(rows[n]["mean"]) for n in ("bert", "clever")])

    MadeUp(out, ["dev"], last_run="9").add("bert", [1])
    assert not list((report() / "figures").glob("*.pdf"))


def test_a_case_shows_the_scores_behind_both_answers(stored, texts):
    gained = disagreements(summarise(Results(stored.store, stored.protocol), Options()))["poe"][0]
    assert (gained.id, gained.claim, gained.seed) == ("r12", f"{CLAIM} r12", 1)
    assert (gained.gold, gained.answer, gained.baseline_answer) == ("S", "S", "R")
    values = {title: [bar.value for bar in bars] for title, bars in gained.charts.items()}
    assert values == {
        "Pair model (enc_1)": pytest.approx([0.269, 0.731], abs=1e-3),
        "Claim-only model": pytest.approx([0.731, 0.269], abs=1e-3),
        "Final score": [1, 0],
    }


def test_flips_take_more_than_half_of_the_seeds_and_the_steadiest_come_first():
    ours = np.array([[1, 1, 0, 1, 1], [1, 1, 0, 1, 1], [1, 1, 0, 0, 1], [0, 1, 0, 0, 1]])
    theirs = np.array([[0, 0, 1, 0, 1]] * 4)
    assert [rows.tolist() for rows in flipped_rows(ours, theirs)] == [[1, 0], [2]]


def test_reliability_bins_are_pooled_by_their_rows():
    seeds = [np.array([[1, 0.6, 1], [0, np.nan, np.nan], [4, 0.9, 1]]), np.array([[3, 0.52, 0], [0, 0, 0], [0, 0, 0]])]
    assert np.array(pooled_bins(seeds)) == pytest.approx(np.array([[0.5, 0.5], [0.54, 0.9], [0.25, 1]]))


def test_compare_agrees_with_the_report_and_shows_flipped_rows(stored, texts, report, cli, out, tmp_path):
    expected = summary(report())["poe"]
    result = cli("compare", "poe", "bert", "--out", out, "--flips", tmp_path / "flips.csv")
    line = next(line for line in result.out.splitlines() if line.startswith(" dev"))
    *shown, detectable = line.split()[1:]
    low, high, p = (float(expected[column]) for column in ("ci_low", "ci_high", "p"))
    assert shown == ["3", "94.5", "68.5", "+26.0", f"[{low:+.1f},", f"{high:+.1f}]", f"{p:.2g}"]
    assert float(detectable) == pytest.approx((high - low) / 2 * 2.8 / 1.96, rel=0.02)
    assert "dev: of 200 rows, A gains 51 and loses 0." in result.out
    assert "<script>" in result.out
    assert "\x1b[31m" not in result.out
    first = read_csv(tmp_path / "flips.csv")[0]
    assert list(first.values()) == ["dev", "r12", "S", "3 of 3", "0 of 3", f"'{CLAIM} r12", "'@evidence </dd>"]


def test_compare_gives_an_oracle_no_p(stored, cli, out):
    stored.add("peeks", [1, 2, 3], oracle=True)
    shown = cli("compare", "bert", "peeks", "--out", out).out
    assert next(line for line in shown.splitlines() if line.startswith(" dev")).split()[-1] == "-30.5"
    assert "peeks has seen the test data" in " ".join(shown.split())


def test_a_wrong_comparison_gets_one_line(stored, cli, out):
    assert "Did you mean 'poe'" in cli("compare", "po", "bert", "--out", out).err
    assert "two different methods" in cli("compare", "poe", "poe", "--out", out).err
    assert "Unknown protocol" in cli("compare", "poe", "bert", "--out", out, "--protocol", "p9").err
    MadeUp(out, task="other")
    assert "Choose one with --task: other, towns" in cli("compare", "poe", "bert", "--out", out).err


def test_a_case_shows_the_methods_own_bias_model(stored, texts):
    for name, errors, settings in (
        ("attribute-only[column=year]", 200, {"column": "year"}),
        ("attribute-only[column=genre]", 0, {"column": "genre"}),
        ("poe[bias=attribute:genre]", 10, {"bias": "attribute:genre"}),
    ):
        record = stored.add(name, [errors] * 3, reference="-only" in name)
        stored.store.save_record(stored.protocol, replace(record, settings=settings))
    case = disagreements(summarise(Results(stored.store, stored.protocol), Options()))[name][0]
    assert list(case.charts) == ["Pair model (enc_1)", "Bias model (attribute-only[column=genre])", "Final score"]
