from dataclasses import replace

import pytest

from tests.bench.report.made_up import GOLD, MadeUp, markdown_cells
from tests.support import read_csv


def grouped(out, value_of_row):
    stored = MadeUp(out, ("dev", "other"))
    keys = [("SR"[label], value_of_row(row)) for row, label in enumerate(GOLD)]
    groups = sorted(set(keys))
    breakdown = {"columns": ["label", "source"], "slices": groups, "slice_of_row": list(map(groups.index, keys))}
    stored.store.save_set("groups", {"breakdowns": [breakdown]})
    sets = stored.protocol.test_sets
    stored.protocol = replace(stored.protocol, test_sets=sets | {"dev": sets["dev"] | {"groups": "groups"}})
    stored.store.save_protocol(stored.protocol)
    stored.add_all({"bert": [40, 40], "poe": [10, 30]})


def test_each_group_has_its_accuracy_and_its_rows_and_small_ones_are_marked(out, report):
    grouped(out, lambda row: "blog" if row < 40 else "news")
    folder = report()
    rows = {(row["method"], row["slice"]): row for row in read_csv(folder / "groups.csv")}
    assert {row["test_set"] for row in rows.values()} == {"dev"}
    assert [rows["bert", group]["mean"] for group in ("S / blog", "S / news")] == ["0.0000", "100.0000"]
    assert (rows["poe", "R / blog"]["n_rows"], float(rows["poe", "R / blog"]["mean"])) == ("10", pytest.approx(45))
    assert markdown_cells(folder / "groups.md", "Test rows") == ["", "10!", "40!", "30!", "120"]
    for name in ("groups.md", "report.html"):
        assert "too few to trust: 3 of 4 in dev" in (folder / name).read_text()
    assert "Fewer than 100 test rows" in (folder / "groups.tex").read_text()


def test_of_very_many_groups_the_table_shows_the_largest_and_the_csv_all(out, report):
    grouped(out, lambda row: f"v{min(row, 150)}")
    folder = report()
    assert len({row["slice"] for row in read_csv(folder / "groups.csv")}) == 152
    assert "the 100 largest of 152 groups" in (text := (folder / "groups.md").read_text())
    assert "v150" in text
