"""--plant from the flag to the tables."""

import json
import re
from zipfile import ZipFile

import pytest

from tests.support import read_csv, run_records, town_records


def stages(out):
    return sorted(record["name"] for record in run_records(out).values())


def test_several_strengths_share_the_clean_training_and_leave_the_tasks_tables_alone(run, cli, out):
    assert run("--methods", "bert").status == 0
    own_table = (out / "towns" / "table.md").read_bytes()
    result = run("--methods", "clever", "--plant", "1,0.75")
    assert result.status == 0, result.err
    assert stages(out) == ["bert"] * 3 + ["claim-only"] * 3 + ["clean"]
    assert (out / "towns" / "table.md").read_bytes() == own_table

    folder = out / "towns-planted"
    assert "Towns with a cue planted at 1" in (folder / "table.md").read_text()
    scored = {(row["method"], row["test_set"]) for row in read_csv(folder / "summary.csv")}
    assert {test_set for method, test_set in scored if method == "clean"} == {"aligned", "neutral", "reversed"}
    recovered = read_csv(folder / "recovery.csv")
    assert {row["strength"] for row in recovered if row["method"] == "clever"} == {"0.75", "1.0"}
    (folder / "recovery.csv").unlink()
    assert cli("report", "--out", out, "--task", "towns-planted").status == 0
    assert read_csv(folder / "recovery.csv") == recovered
    assert "Nothing to train" in run("--methods", "clever", "--plant", "75%").out


def test_clean_is_the_baseline_of_a_run_without_a_cue(run, out):
    assert run("--methods", "bert", "--keep-weights").status == 0
    (plain,) = out.glob("runs/stages/bert-*/weights.safetensors")
    assert run("--methods", "bert", "--keep-weights", "--plant", 0.9).status == 0
    (clean,) = out.glob("runs/stages/clean-*/weights.safetensors")
    (cued,) = {*out.glob("runs/stages/bert-*/weights.safetensors")} - {plain}
    assert clean.read_bytes() == plain.read_bytes() != cued.read_bytes()


def test_clean_trains_as_the_tuned_baseline_does_and_a_bundle_has_the_tuning(run, cli, task_file, out, tmp_path):
    flags = "--task", task_file, "--out", out, "--executor", "inline", "--methods", "bert", "--budget", 2
    assert cli("tune", *flags, "--rule", "accuracy").status == 0
    (path,) = out.glob("runs/tuning/towns/*")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"recipe": {"lr": 0.02}}))
    assert run("--methods", "bert", "--tuned", "--plant", 0.9).status == 0
    assert re.search(r"Clean, \S+: Trained with learning rate 0.02", (out / "towns-planted" / "table.md").read_text())
    assert cli("report", "--out", out, "--bundle", tmp_path / "all.zip").status == 0
    with ZipFile(tmp_path / "all.zip") as archive:
        assert f"all/runs/tuning/towns/{path.name}" in archive.namelist()
        assert b"bench tune" in archive.read("all/README.md")


def test_a_cue_in_the_evidence_is_seen_by_the_default_bias_model(run, out):
    assert run("--methods", "poe", "--plant", 0.9, "--plant-in", "evidence").status == 0
    methods = {row["method"] for row in read_csv(out / "towns-planted-evidence" / "summary.csv")}
    assert {"poe[bias=evidence]", "evidence-only", "clean"} <= methods
    assert "claim-only" not in methods


def test_a_bare_csv_of_single_texts_gets_a_cue_that_its_bias_model_follows(cli, tmp_path, encoder_folder, out):
    records = town_records(140)
    lines = [f"{one['evidence']} {one['id']},{one['label']}" for one in records]
    (path := tmp_path / "notes.csv").write_text("\n".join(["note,label", *lines]))
    flags = "--task", path, "--text", "note", "--model", encoder_folder, "--out", out, "--executor", "inline"
    flags += "--methods", "bert", "--seeds", 1, "--epochs", 1, "--plant", 1
    assert "single texts and no evidence" in cli("run", *flags, "--plant-in", "evidence").err
    result = cli("run", *flags)
    assert result.status == 0, result.err
    rows = read_csv(out / "notes-planted" / "summary.csv")
    words = {row["test_set"]: float(row["mean"]) for row in rows if row["method"] == "words-only"}
    assert words["aligned"] > 90 > 30 > words["reversed"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--plant", "90"], "such as 0.9 or 0.7,0.8,0.9, not '90'"),
        (["--plant", "0.3,0.9"], "0.3 is below chance"),
        (["--plant-in", "evidence"], "--plant"),
    ],
)
def test_a_strength_that_cannot_be_planted_is_refused_before_training(run, out, flags, message):
    result = run("--methods", "bert", *flags)
    assert result.status != 0
    assert message in result.err
    assert not run_records(out)
