"""The controls, the verdict and the marks, on runs whose skill and threshold are known."""

import re
from dataclasses import replace

import numpy as np
import pytest

from bench.judging.results import Options, Results
from bench.judging.strongest import strongest_protocol
from bench.judging.summary import summarise
from bench.judging.verdict import Outcome, Verdict
from bench.report import main_table, overview_html, records
from bench.report.across import across_section
from bench.report.figures.canvas import house_style
from bench.report.figures.verdict import trade_off
from bench.report.formats import latex
from bench.report.verdict import VerdictText
from bench.store.scores import MethodRecord, Protocol, ScoreStore
from tests.bench.report.made_up import TERMS, markdown_cells, summary
from tests.support import read_csv

ROWS = 800
GOLD, MINORITY = np.arange(ROWS) % 2, np.arange(ROWS) % 10 < 2
NOISE = np.random.default_rng(0).normal(size=ROWS)
PRIOR = np.log(1 / 4)  # of the second label against the first, in training


class Runs:
    def __init__(self, out, sets=("dev", "sym"), groups=None, **changes):
        self.store, self.sets, self.rows = ScoreStore(out), sets, 0
        described = {name: {"digest": name, "origin": "a file", "kind": "challenge"} for name in sets}
        described["dev"]["kind"] = "usual"
        for name in sets:
            self.store.save_set(
                name, {"ids": [*map(str, range(ROWS))], "gold": GOLD.tolist(), "clusters": [*range(ROWS)]}
            )
        if groups is not None:
            breakdown = {"columns": ["a"], "slices": [["no"], ["yes"]], "slice_of_row": groups.astype(int).tolist()}
            self.store.save_set("groups", {"breakdowns": [breakdown]})
            described["dev"]["groups"] = "groups"
        plain = Protocol(
            "p1", "towns", "Towns", False, ["S", "R"], 0, "t", 500, 1000, "bert-base-cased", TERMS, described, "1"
        )
        self.protocol = replace(plain, **{"train_label_counts": [400, 100], "in_distribution": sets[0]} | changes)
        self.store.save_protocol(self.protocol)

    def add(self, name, dev=2.0, sym=0.5, seen=0.5, leaning=PRIOR, seeds=5, like=None, **fields):
        """`dev`, `sym` and `seen` are the skill on each set. `like` is the number of a row whose noise it shares."""
        self.rows += 1
        record, random = (
            MethodRecord(name, name.upper(), {}, self.rows, "f", "1", **fields),
            np.random.default_rng(like or self.rows),
        )
        for seed in range(1, seeds + 1):
            margins = {"dev": dev * (2 * GOLD - 1), "sym": sym * (2 * GOLD - 1), "seen": seen * (2 * GOLD - 1)}
            noisy = {one: margins[one] + leaning + NOISE + random.normal(0, 0.2, ROWS) for one in self.sets}
            self.store.save_scores(self.protocol, record, seed, {one: np.outer(noisy[one], [0, 1]) for one in noisy})
        return self

    def add_answers(self, name, errors, sets=("dev", "sym")):
        """Import three identical seeds that get the first so many rows wrong."""
        scores = dict.fromkeys(sets, np.eye(2)[GOLD ^ (np.arange(ROWS) < errors)])
        for seed in (7, 8, 9):
            self.store.save_scores(
                self.protocol, MethodRecord(name, name, {}, 9, "f", "1", imported=True), seed, scores
            )
        return self

    def summary(self, **options):
        return summarise(Results(self.store, self.protocol), Options(**options))

    def text(self, **options):
        return VerdictText(Verdict(self.summary(**options)))

    def conclusion(self, **options):
        return self.text(**options).sentences()

    def outcomes(self, **options):
        return {line.method: line.outcome for line in self.text(**options).shown}


@pytest.fixture
def runs(out):
    return Runs(out).add("bert")


def test_prior_shift_is_the_baseline_without_the_training_shares(runs):
    stored = runs.summary().stored
    moved = stored.scores("prior-shift", "sym")[1] - stored.scores("bert", "sym")[1]
    assert moved == pytest.approx(np.tile(-np.log([0.8, 0.2]), (ROWS, 1)))
    shift, bert = (stored.metrics(name, "sym")[1] for name in ("prior-shift", "bert"))
    assert shift.accuracy > bert.accuracy + 0.05
    assert (shift.auroc, shift.matched_accuracy) == pytest.approx((bert.auroc, bert.matched_accuracy))


def test_a_moved_threshold_is_not_recommended(runs):
    (advice,) = runs.add("moved", leaning=0, like=1).conclusion()
    assert advice == "No method is recommended: none is shown to gain more on sym than a moved threshold."
    (line,) = runs.text().shown
    assert (line.outcome, line.gain.mean > 0.05, line.lead.mean <= 0) == (Outcome.THRESHOLD, True, True)


def test_each_kind_of_method_gets_its_verdict(runs):
    runs.add("real", sym=1.5).add("wasteful", dev=2.6, sym=1.0, leaning=-2).add("same", like=1).add("bad", sym=-0.5)
    assert runs.add("new", sym=3, seeds=2).add("tuned", sym=3, contaminated=["sym"]).outcomes() == {
        "real": "better than any threshold",
        "wasteful": "ranks better, but its threshold wastes it",
        "same": "no clear gain",
        "bad": "worse",
        "new": "too few seeds",
        "tuned": "not tested",
    }
    assert any(note.startswith("Significant losses: BAD loses ") for note in runs.text().table().notes)


def test_a_lead_keeps_the_noise_of_the_in_distribution_set_when_tuning_saw_that(runs):
    runs.add("plain", sym=1.5, like=7).add("tuned", sym=1.5, like=7, contaminated=["dev"])
    plain, tuned = (line.lead for line in runs.text().shown)
    assert tuned.interval == plain.interval


def test_a_large_lead_that_the_seeds_leave_open_is_not_called_wasted(runs):
    record = MethodRecord("shaky", "SHAKY", {}, 9, "f", "1")
    for seed, leaning in enumerate((0, 0, -3.5), 1):
        margins = {name: skill * (2 * GOLD - 1) + leaning + NOISE for name, skill in (("dev", 5), ("sym", 2))}
        runs.store.save_scores(runs.protocol, record, seed, {name: np.outer(margins[name], [0, 1]) for name in margins})
    (line,) = runs.text().shown
    assert (line.gains_significantly, line.outcome) == (False, Outcome.MAY_LEAD)


def test_a_real_gain_is_recommended_with_its_cost(runs):
    advice, price = runs.add("real", dev=1.0, sym=1.5, leaning=-0.5).conclusion()
    cost = -100 * runs.summary().result("real", "dev").difference.mean
    assert advice == "Use REAL: on sym, it gains more over BERT than a moved threshold can."
    assert price == f"But REAL loses {cost:.1f} on dev."


def test_every_recommended_method_is_named_and_so_is_a_loss_with_two_seeds(out):
    runs = Runs(out, ["dev", "sym", "seen"]).add("bert")
    for name in "abcdef":
        runs.add(name, sym=2)
    record = MethodRecord("llm", "LLM", {}, 9, "f", "1", imported=True)
    for seed in (1, 2, 3):
        answers = {"sym": GOLD ^ (np.arange(ROWS) < 10 * seed), "seen": (1 - GOLD) ^ (np.arange(ROWS) < seed)}
        scores = {name: np.eye(2)[labels] for name, labels in answers.items() if seed < 3 or name == "sym"}
        runs.store.save_scores(runs.protocol, record, seed, scores)
    advice, price = runs.conclusion()
    assert sorted(advice[4:].partition(":")[0].replace(" or", ",").split(", ")) == [*"ABCDEF", "LLM"]
    assert re.fullmatch(r"But LLM loses \S+ on seen; LLM could not be judged on dev\.", price)


@pytest.mark.parametrize(("dev", "price"), [(2, "It has no significant loss."), (4, "But MINE still uses the cue, ")])
def test_with_a_planted_cue_the_cost_is_measured_against_clean(out, dev, price):
    runs = Runs(out, planted={"strength": 0.9}).add("bert", dev=5).add("clean", sym=2, reference=True)
    assert runs.add("mine", dev=dev, sym=2, like=2).conclusion()[1].startswith(price)
    assert "Cost: points lost on dev against CLEAN." in runs.text().table().caption


def test_a_gain_that_stays_below_the_majority_class_is_not_recommended(out):
    runs = Runs(out).add("bert", sym=-3).add("mine", sym=-0.3)
    assert runs.outcomes() == {"mine": Outcome.BELOW_MAJORITY}
    assert runs.conclusion()[0].endswith("or is no better than the majority class.")
    assert across_section({"a": runs.text().verdict}).finding.startswith("On average, no method ")


def test_snlis_hard_set_does_not_count_under_any_name(runs):
    sets = runs.protocol.test_sets | {"sym": {"digest": "sym", "origin": "snli_1.0_test_hard.jsonl"}}
    runs.store.save_protocol(replace(runs.protocol, test_sets=sets))  # without a kind, as before format 4
    (runs.protocol,) = runs.store.protocols()
    assert runs.add("real", sym=2).conclusion()[0].startswith("There is no verdict")


@pytest.mark.parametrize(
    ("method", "start"),
    [
        ({}, "No method is recommended: none is shown to be better than BERT on sym."),
        ({"sym": 3, "seeds": 1}, "A verdict takes 3 seeds, and these runs have 1"),
        ({"sym": 3, "seeds": 2}, "A verdict takes 3 seeds, and these runs have 2"),
        ({"sym": 3, "contaminated": ["sym"]}, "MINE could not be judged, as tuning saw sym."),
        ({"sym": 3, "oracle": True}, "No method has results to compare with BERT"),
    ],
)
def test_without_support_one_sentence_says_why_nothing_is_recommended(runs, method, start):
    (sentence,) = runs.add("mine", **method).conclusion()
    assert sentence.startswith(start)


def test_without_a_baseline_or_a_challenge_set_it_says_so(out):
    runs = Runs(out, ["dev"]).add("mine", dev=4)
    assert runs.conclusion()[0].startswith("The baseline, bert, has no results yet")
    assert "add a challenge set with --also-test, or use --plant" in runs.add("bert").conclusion()[0]


@pytest.mark.parametrize("metric", ["balanced_accuracy", "macro_f1", "auroc", "matched_accuracy"])
def test_a_true_gain_leads_in_every_metric(runs, metric):
    assert runs.add("real", sym=2).outcomes(metric=metric) == {"real": Outcome.LEADS}


def test_the_cost_is_named_when_the_worst_group_is_the_metric(out):
    runs = Runs(out, ["dev"], MINORITY).add("bert", dev=np.where(MINORITY, -1, 4), leaning=0)
    _, price = runs.add("dro", dev=0.8, leaning=0).conclusion(metric="worst_group")
    assert re.fullmatch(r"But DRO loses \S+ on dev\.", price)


def test_a_recommendation_names_a_set_that_the_method_lacks_and_a_collapsed_baseline(out):
    runs = Runs(out, ["dev", "sym", "seen"]).add("bert", leaning=-5).add_answers("llm", 20)
    assert runs.conclusion()[1].startswith("But llm could not be judged on seen; BERT itself collapsed")


def test_a_baseline_with_only_answers_gives_no_lead_and_the_report_says_so(out):
    runs = Runs(out, encoder="").add_answers("old", 300).add_answers("new", 20)
    text = runs.text(against="old")
    assert text.sentences()[0].startswith("No method is recommended: old has only answers")
    assert text.table().groups == ["Gain", "Cost", "Verdict"]
    assert "line" not in trade_off(text.verdict).caption
    assert runs.outcomes(against="old") == {"new": Outcome.MAY_LEAD}
    assert runs.conclusion(against="old", test="welch")[0].startswith(
        "new could not be judged, as the difference never"
    )
    assert "old, has no AUROC" in runs.add("scored").conclusion(against="old", metric="auroc")[0]


def test_in_a_repair_a_method_is_not_credited_with_what_fine_tuning_gains(out, cli):
    runs = Runs(out, terms=TERMS | {"head": "kept"}).add("bert").add("dfr", like=1)
    runs.add("fine-tuned", sym=2, trains_further=True).add("poe", sym=2, like=3, trains_further=True)
    assert runs.outcomes() == {"dfr": Outcome.NO_GAIN, "fine-tuned": Outcome.LEADS, "poe": Outcome.UNTESTED}
    assert re.fullmatch("POE could not be judged, .*: use report --against fine-tuned.", runs.conclusion()[-1])
    assert runs.outcomes(against="fine-tuned") == {"bert": "worse", "dfr": "not tested", "poe": "no clear gain"}
    assert "prior-shift" not in runs.summary().stored.methods
    assert "Nothing is tested" in " ".join(cli("compare", "poe", "bert", "--out", out).out.split())


def test_a_long_title_wraps_in_the_latex_verdict(runs):
    table = runs.add("poe[bias=words,temperature=2]", sym=2).text().table()
    assert r"{\raggedright POE{[}\allowbreak{}BIAS=\allowbreak{}WORDS,\allowbreak{}" in latex.render(table, "t")


@pytest.mark.parametrize(("flags", "message"), [([], "there is none"), (["--metric", "auroc"], "Leave out")])
def test_a_scorecard_that_would_mislead_is_refused(runs, cli, out, flags, message):
    assert message in cli("report", "--out", out, "--scorecard", *flags).err
    assert not (out / "README.md").exists()


def test_the_baselines_title_names_its_encoder(out):
    assert Runs(out, encoder="lab/MiniLM").add("bert").summary().title("bert") == "MiniLM"


def test_the_verdicts_files_agree_and_its_paragraph_gives_no_advice(runs, report):
    runs.add("real", sym=2).add("moved", leaning=0, like=1)
    real, moved = read_csv((folder := report()) / "verdict.csv")
    assert list(real) == ["method", "test_set", "gain", "cost", "lead", "verdict", "recommended"]
    assert (real["recommended"], moved["recommended"], moved["verdict"]) == ("True", "False", Outcome.THRESHOLD)
    assert float(real["gain"]) == float(summary(folder, "sym")["real"]["delta"]) > float(real["lead"]) > 0
    assert float(moved["cost"]) == -float(summary(folder)["moved"]["delta"])
    paragraph = (folder / "verdict.tex").read_text().splitlines()[0]
    assert f"REAL gained {float(real['gain']):.1f} points (95\\% interval " in paragraph
    assert not re.search("Use |recommend|--", paragraph)


def test_several_tasks_and_encoders_get_one_verdict_and_a_scorecard(out, report):
    Runs(out, task="a").add("bert").add("poe", sym=2).add("dfl", sym=-1)
    Runs(out, task="b").add("bert").add("poe", sym=1.5).add("rubi", seeds=3)
    gains = [float(summary(report(folder=task), "sym")["poe"]["delta"]) for task in "ab"]
    assert not (out / "across-tasks").exists()
    folder = report("--task", "a,b", "--scorecard", folder="across-tasks")
    count, gain, _, words = markdown_cells(folder / "verdict.md", "POE")
    assert (count, words) == ("2", "a (sym) and b (sym): better than any threshold")
    assert gain.startswith(f"+{np.mean(gains):.1f}\\* [")
    assert markdown_cells(folder / "verdict.md", "DFL")[-1] == "a (sym): loses"
    assert (folder / "figures/across.pdf").is_file()
    source, published, on_a, *_ = markdown_cells(out / "README.md", "poe")
    assert (source, published[:4], on_a.partition(" / ")[0]) == ("authors' code", "+4.3", f"+{gains[0]:.1f}")
    assert markdown_cells(out / "README.md", "rubi")[-1] == "not measured"
    Runs(out, task="a", id="p2", encoder="lab/big", terms=TERMS | {"lr": 1}).add("bert").add("poe", like=1)
    words = markdown_cells(report("--task", "a", folder="across-tasks") / "verdict.md", "POE")[-1]
    assert words == "a with bert-base-cased (sym): better than any threshold; a with big: no clear gain"


def test_published_figures_are_drawn_only_in_the_papers_set_up(out):
    def is_drawn(**changes):
        runs = Runs(out, task="fever", **{"train_rows": 142_420} | changes).add("bert")
        runs.protocol.test_sets["symmetric-v1"] = runs.protocol.test_sets.pop("sym")
        return "hollow: published" in trade_off(Verdict(runs.summary())).svg

    with house_style():
        assert is_drawn()
        assert not is_drawn(train_rows=4000)


def test_a_collapsed_run_is_marked_never_bold_and_never_the_winner(runs):
    runs.add("stuck", dev=0.5, sym=9, leaning=-2.5)
    table, sentences = main_table(runs.summary()), runs.conclusion()
    cells = {row.name: row.cells["sym"][0] for row in table.entries}
    assert (cells["stuck"].value, cells["stuck"].marks, cells["stuck"].rank) == ("100.0", "¶", None)
    assert cells["bert"].rank == "best"
    assert any(note.startswith("¶ Collapsed") and "STUCK: 5 runs" in note for note in table.notes)
    assert sentences[0].startswith("No method is recommended")
    assert runs.outcomes() == {"stuck": Outcome.COLLAPSED}


def test_the_conclusion_comes_first_in_every_form(runs, cli, out):
    printed = cli("report", "--out", runs.add("real", sym=2).store.sets.parent).out
    assert printed.split("\n")[3].startswith("- Use real: on sym, ")
    assert max(map(len, printed.partition("\nWrote")[0].splitlines())) <= 80
    pages = [(out / "towns" / name).read_text() for name in ("table.md", "report.html")]
    for text in (*pages, overview_html(runs.summary())):
        assert text.index("Use REAL") < text.index("Majority class")


def test_a_metric_gives_the_table_and_the_tests(runs, report, out, cli):
    runs.add("moved", leaning=0, like=1)
    scores = read_csv(report() / "scores.csv")
    assert float(summary(out / "towns", "sym")["moved"]["p_holm"]) < 0.001
    for metric in ("auroc", "matched_accuracy"):
        row = summary(folder := report("--metric", metric), "sym")["moved"]
        by_seed = [float(one[metric]) for one in scores if (one["method"], one["test_set"]) == ("moved", "sym")]
        assert (row["metric"], float(row["mean"])) == (metric, pytest.approx(np.mean(by_seed), abs=1e-3))
        assert float(row["p_holm"]) > 0.05
        assert read_csv(folder / "scores.csv") == scores
    assert "it reads the label shares of dev" in (folder / "table.md").read_text()
    assert [r"\*" in cell for cell in markdown_cells(folder / "controls.md", "MOVED")[5:]] == [
        True,
        False,
        False,
        False,
    ]
    assert "--attribute" in cli("report", "--out", out, "--metric", "worst_group").err


def test_the_worst_group_is_taken_for_each_seed_and_leads_where_there_is_no_challenge_set(out):
    runs = Runs(out, ["dev"], MINORITY).add("bert", dev=np.where(MINORITY, 0, 3), leaning=0)
    runs.add("dro", dev=2, leaning=0, group_labels="training").add("dfr", dev=1, leaning=0, group_labels="validation")
    found = runs.summary()
    for seed, answers in found.stored.predictions("dro", "dev").items():
        expected = min(np.mean((answers == GOLD)[rows]) for rows in (MINORITY, ~MINORITY))
        assert found.result("dro", "dev").by_seed[seed].worst_group == pytest.approx(expected)
    table = main_table(found)
    assert table.groups == ["dev", "dev worst group"]
    assert [row.title for row in table.entries[-2:]] == ["DRO◊◊", "DFR◊"]
    assert "◊◊ Used the group labels of training rows." in table.notes
    assert not any("uncertain" in note for note in table.notes)
    assert runs.conclusion()[0].startswith("Use DRO or DFR: on the worst group of dev, each gains ")


def test_a_tiny_group_is_warned_of_and_not_tested(out):
    found = Runs(out, ["dev"], np.arange(ROWS) < 12).add("bert").add("mine", dev=4).summary(metric="worst_group")
    notes = " ".join(main_table(found).notes)
    assert "Rows in the smallest group: 12 in dev." in notes
    assert "Not tested, as a label or a group has fewer than 20 rows" in notes
    assert found.result("mine", "dev").difference.p is None


@pytest.mark.parametrize("sentence", ["The ideal scores 85.0.", "word " * 70])
def test_a_caption_has_at_most_60_words_and_loses_none(out, sentence):
    terms = TERMS | {"select": "best-epoch"}
    table = main_table(Runs(out, terms=terms, preset="laptop", caption=sentence).add("bert").add("poe").summary())
    assert len(table.caption.split()) <= 60
    for part in ("(preset laptop)", "best epoch on validation rows", "Holm's correction over 1 method"):
        assert part in table.caption
    assert sentence in (table.caption if len(sentence) < 30 else table.notes[0])


def test_a_tuned_recipe_is_noted_and_so_is_a_method_that_lacks_one(runs):
    runs.add("bert", selection="Tuned by rule X.", recipe={"epochs": 2}).add("other")
    runs.add("mine", selection="Tuned by rule X.", recipe={"lr": 3e-4, "epochs": 2})
    notes = main_table(runs.summary()).notes
    assert "MINE: Trained with learning rate 0.0003 and 2 epochs." in notes
    assert "OTHER: Not tested against the baseline, as only one side was tuned." in notes


@pytest.mark.parametrize(("recipe", "is_tested"), [({"epochs": 2}, False), ({}, True)])
def test_an_untuned_method_is_tested_only_against_a_baseline_with_its_recipe(runs, recipe, is_tested):
    runs.add("bert", selection="Tuned.", recipe=recipe).add("other").add("mine", selection="Tuned.")
    for against in ("bert", "prior-shift"):
        found = runs.summary().measure("sym", against=against)
        assert ("mine" in found.family, "other" in found.family) == (True, is_tested)
        assert (found.results["other"].difference.p is not None) == is_tested


def test_records_give_each_rows_prediction(runs):
    found = runs.summary()
    columns, rows = records.predictions(found.stored, "bert", "sym")
    assert columns == ["method", "test_set", "seed", "id", "gold", "prediction", "correct", "score_S", "score_R"]
    assert all(row[5] == "SR"[row[8] > row[7]] and row[4] == "SR"[int(row[3]) % 2] for row in rows)
    assert np.mean([row[6] for row in rows]) == pytest.approx(found.result("bert", "sym").mean)


@pytest.mark.parametrize(
    ("earlier", "last", "expected"),
    [
        ({"dev": 3}, {}, "earlier"),
        ({"dev": 1}, {}, "last"),
        ({"dev": 1}, {"poe_seeds": 2}, "earlier"),
        ({"dev": 3, "poe_seeds": 0}, {}, "last"),
        ({"dev": 3, "available_train_rows": 999}, {}, "last"),
    ],
)
def test_the_strongest_complete_protocol_on_the_same_data_is_shown(out, cli, earlier, last, expected):
    def run(name, dev=2, poe_seeds=3, **changes):
        runs = Runs(out, id=name, last_run=name, terms=TERMS | {"encoder_revision": name}, **changes).add(
            "bert", dev=dev, seeds=3, planned_seeds=3
        )
        runs.add("poe", seeds=poe_seeds, planned_seeds=3)

    run("earlier", **earlier)
    run("last", **last)
    store = ScoreStore(out)
    assert strongest_protocol(store, store.protocols()).id == expected
    if last:
        for flags, other in (([], "earlier"), (["--protocol", "strongest"], "last")):
            assert cli("report", "--out", out, *flags).out.splitlines()[-1].split()[0] == other
