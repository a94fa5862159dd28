"""No command overwrites or deletes a file that it did not write, or that the user has edited."""

import base64
import io
import shutil
import zipfile

import numpy as np
import pytest

from bench.execution.submit.jobs_server import JobsServer
from bench.execution.submit.on_head import TABLES_MARK
from tests.bench.report.made_up import ERRORS, MadeUp
from tests.support import ROOT


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def moved(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.glob("**/moved-aside-*/*")}


@pytest.mark.parametrize("name", ["summary.csv", "table.tex", "report.html"])
def test_each_edit_is_moved_aside_and_our_own_files_are_replaced(cli, out, name):
    made, folder = MadeUp(out).add_all({"bert": [60]}), out / "towns"
    put(folder / name, "mine")
    assert f"moved {name} to {folder / 'moved-aside-1'}" in cli("report", "--out", out).out
    edited = put(folder / name, (folder / name).read_text() + "\n").read_bytes()
    for method in ("poe", "dfl"):
        made.add(method, [10])
        assert cli("report", "--out", out).status == 0
        assert method in (folder / name).read_text()
    assert moved(folder) == {f"moved-aside-1/{name}": b"mine", f"moved-aside-2/{name}": edited}


def test_a_link_and_a_file_in_the_place_of_a_folder_are_moved_aside(cli, out, tmp_path):
    MadeUp(out).add_all(ERRORS)
    put(out / "towns/figures", "not a folder")
    (out / "towns/scores.csv").symlink_to(put(tmp_path / "mine.csv", "mine"))
    assert cli("report", "--out", out).status == 0
    assert sorted(moved(out / "towns").values()) == [b"mine", b"not a folder"]


def test_files_of_another_protocol_go_and_the_users_stay(cli, out):
    made = MadeUp(out).add_all(ERRORS)
    made.store.save_scores(made.protocol, made.add("bert", []), 1, {"whole": np.arange(400.0).reshape(200, 2)})
    cli("report", "--out", out)
    assert (out / "towns/controls.tex").exists()
    put(out / "towns/controls.md", "edited")
    notes = put(out / "towns/slices.md", "mine")
    MadeUp(out, id="p2", last_run="2", max_test=200).add("bert", [60])
    assert cli("report", "--out", out).status == 0
    assert not list(out.glob("towns/controls.*"))
    assert (moved(out / "towns"), notes.read_text()) == ({"moved-aside-1/controls.md": b"edited"}, "mine")


def test_a_report_without_checksums_is_moved_aside_once(cli, out):
    shutil.copytree(ROOT / "tests/fixtures/format-3/results", out)
    shutil.copytree(released := ROOT / "tests/fixtures/report-0.2", out / "towns", dirs_exist_ok=True)
    notes = put(out / "towns/notes.md", "mine")
    for _ in range(2):
        assert cli("report", "--out", out).status == 0
    assert sorted(moved(out / "towns").values()) == sorted(path.read_bytes() for path in released.rglob("*.*"))
    assert "### Towns" in (out / "towns/table.md").read_text()
    assert ((out / "towns/published.md").exists(), notes.read_text()) == (False, "mine")


def test_flips_replace_only_earlier_flips(cli, out, tmp_path):
    MadeUp(out).add_all(ERRORS)
    flips = tmp_path / "flips.csv"
    for method in ("poe", "dfl"):
        assert cli("compare", method, "bert", "--out", out, "--flips", flips).status == 0
    edited = put(flips, flips.read_text() + "my verdict\n").read_bytes()
    assert "moved flips.csv" in cli("compare", "poe", "bert", "--out", out, "--flips", flips).out
    assert moved(tmp_path) == {"moved-aside-1/flips.csv": edited}


def test_fetched_tables_replace_only_our_own(monkeypatch, tmp_path):
    def fetch(scores):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr("towns/notes.txt", "from the head node")
            archive.writestr("towns/scores.csv", scores)
        log = TABLES_MARK + base64.b64encode(packed.getvalue()).decode()
        monkeypatch.setattr(JobsServer, "_run_on_head", lambda self, command: log)
        monkeypatch.setattr(JobsServer, "out", lambda self, job: "results")
        return JobsServer(None).fetch_tables("job", tmp_path)

    assert fetch("first") == fetch("second") == ["towns"]
    put(tmp_path / "towns/scores.csv", "mine")
    fetch("third")
    assert (tmp_path / "towns/scores.csv").read_text() == "third"
    assert moved(tmp_path) == {"towns/moved-aside-1/scores.csv": b"mine"}
