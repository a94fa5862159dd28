import shutil

from methods.registry import ALL
from tests.support import ROOT, read_csv

REFERENCE = ROOT / "results/reference"


def tables(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.suffix in (".tex", ".md", ".csv")}


def test_the_committed_tables_are_rebuilt_from_the_committed_runs_without_the_data(cli, out):
    for name in ("runs", "sets"):
        shutil.copytree(REFERENCE / name, out / name)
    assert cli("report", "--out", out, "--protocol", "strongest", "--no-examples", "--scorecard").status == 0
    assert (out / "README.md").read_text() == (REFERENCE / "README.md").read_text()
    for task in (path.name for path in REFERENCE.glob("runs/scores/*")):
        assert "table.tex" in tables(out / task)
        assert tables(out / task) == tables(REFERENCE / task)


def test_every_method_in_all_has_five_seeds_and_the_baseline_reads_the_evidence():
    dev = {row["method"]: row for row in read_csv(REFERENCE / "fever/summary.csv") if row["test_set"] == "dev"}
    assert {dev[name.replace("crossaug", "crossaug-rules")]["n_seeds"] for name in ALL} == {"5"}
    assert float(dev["bert"]["mean"]) >= 85


def test_the_readme_quotes_the_committed_verdict():
    lines = [row for row in read_csv(REFERENCE / "fever/verdict.csv") if row["test_set"] == "symmetric-v1"]
    leads = {row["method"]: f"{float(row['lead']):.1f}" for row in lines}
    quoted = f"CLEVER leads it by {leads['clever']} points, and CrossAug-rules by {leads['crossaug-rules']}"
    readme = (ROOT / "README.md").read_text()
    assert quoted in readme
    tested = [r for r in read_csv(REFERENCE / "fever/summary.csv") if r["test_set"] == "symmetric-v1" and r["p_holm"]]
    gaining = sum(float(row["delta"]) > 0 and float(row["p_holm"]) < 0.05 for row in tested)
    assert f"{gaining} of {len(tested)} methods beat the baseline" in readme
    assert [row["method"] for row in lines if row["recommended"] == "True"] == ["clever"]


def test_the_folder_stays_small():
    assert sum(path.stat().st_size for path in REFERENCE.rglob("*") if path.is_file()) < 30e6
