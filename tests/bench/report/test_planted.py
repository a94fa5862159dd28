"""The report of a planted task, from made-up runs on 200 rows."""

import pytest

from tests.bench.report.made_up import TERMS, MadeUp, markdown_cells
from tests.support import read_csv

RUNS = {"bert": [118, 120, 122], "clean": [18, 20, 22], "poe": [66, 70, 74], "dfl": [150]}


def planted(out, strength, runs=RUNS, clean="rows", **terms):
    described = {"strength": strength, "place": "claim", "cues": ["walnut", "kettle"], "clean": clean}
    changes = {"id": f"{strength}{clean}{len(terms)}", "last_run": str(strength), "in_distribution": "aligned"}
    terms = TERMS | {"train_digest": str(strength)} | terms
    stored = MadeUp(out, ("aligned", "neutral", "reversed"), planted=described, terms=terms, **changes)
    for name, errors in runs.items():
        stored.add(name, errors, reference=name == "clean")
    return stored


def recovered(folder):
    rows = read_csv(folder / "recovery.csv")
    return {(row["method"], row["strength"]): row for row in rows if row["test_set"] == "reversed"}


def test_the_share_is_the_gain_over_the_baseline_divided_by_the_loss(out, cli):
    planted(out, 0.9)
    shown, folder = " ".join(cli("report", "--out", out).out.split()), out / "towns"
    poe, dfl = (recovered(folder)[name, "0.9"] for name in ("poe", "dfl"))
    assert (poe["lost"], poe["recovered"], poe["n_seeds"]) == ("50.0000", "50.0000", "3")
    assert 30 < float(poe["ci_low"]) < 50 < float(poe["ci_high"]) < 70
    assert (dfl["recovered"], dfl["ci_low"], dfl["n_seeds"]) == ("-32.0000", "", "1")
    interval = f"{float(poe['ci_low']):.0f}, {float(poe['ci_high']):.0f}"
    assert markdown_cells(folder / "recovery.md", "poe") == ["3", *["50", f"[{interval}]"] * 2]
    for text in (shown, *((folder / name).read_text() for name in ("recovery.tex", "report.html"))):
        assert interval in text
    assert "40.0 where it is reversed" in shown
    assert f"Of the 50.0 points lost on reversed, poe recovers 50% [{interval}], dfl recovers -32%." in shown


def test_when_nothing_was_lost_the_report_says_so_and_gives_no_share(out, cli):
    planted(out, 0.6, RUNS | {"clean": [116, 124, 119]})
    shown = " ".join(cli("report", "--out", out).out.split())
    assert "no share to recover" in shown
    assert "nothing is shown to be lost" in shown
    assert {row["recovered"] for row in recovered(out / "towns").values()} == {""}


def test_an_unfinished_run_without_clean_has_its_main_table_only(out, report):
    planted(out, 0.9, {"bert": [100], "poe": [90]})
    assert sorted(path.name for path in report().glob("[rt]*.md")) == ["table.md"]


@pytest.mark.usefixtures("figures")
def test_the_strengths_of_one_recipe_and_sample_make_a_table_and_a_curve(out, report):
    planted(out, 0.7, {"bert": [58, 60, 62], "clean": RUNS["clean"], "poe": [28, 30, 32]})
    planted(out, 0.75, epochs=1)
    planted(out, 0.8, clean="other rows")
    planted(out, 0.9)
    folder = report()
    shares = {strength: row["recovered"] for (name, strength), row in recovered(folder).items() if name == "poe"}
    assert shares == {"0.7": "75.0000", "0.9": "50.0000"}
    assert "| poe | 75 | 50 | 75 | 50 |" in " ".join((folder / "recovery.md").read_text().split())
    assert (folder / "figures" / "recovery.pdf").is_file()
    assert "Recovered, reversed" in (folder / "report.html").read_text()


def test_a_curve_does_not_join_two_versions_of_a_method(out, report):
    for strength, code in ((0.7, "old"), (0.8, "new"), (0.9, "new")):
        planted(out, strength).add("mine", [70], inputs={"code:mine": code})
    folder = report()
    assert [strength for name, strength in recovered(folder) if name == "mine"] == ["0.8", "0.9"]
    assert "At 0.7: Left out until run again, as the code of mine" in (folder / "recovery.md").read_text()


def test_a_later_report_knows_the_files_as_its_own(out, report):
    stored = planted(out, 0.9)
    report()
    stored.add("rubi", [18])
    assert recovered(report())["rubi", "0.9"]["recovered"] == "100.0000"
