"""No command replaces or deletes a file that it did not write."""

import base64
import io
import shutil
import zipfile

import pytest
from matplotlib.figure import Figure

from bench.execution.jobs_server import JobsServer
from bench.execution.on_head import TABLES_MARK
from bench.report import require_room
from bench.store.own_files import PREDICTIONS, REPORT, require_ours
from tasks import InputError
from tests.bench.report.made_up import ERRORS, MadeUp
from tests.support import ROOT

MINE = {
    "summary.csv": "method,accuracy\nmine,99\n",
    "table.md": "### My results\n\n| Method | n |\n|:--|--:|\n| mine | 3 |\n\nFrom the lab book.\n",
    "metrics.tex": "\\begin{table*}[tp]\n\\end{table*}\n",
    "report.html": "<!DOCTYPE html>\n<html>\n<title>My report</title>\n",
    "published.md": "My papers\n",
    "controls.md": "My controls\n",
    "figures/alpha.pdf": "%PDF-1.4 mine",
    "figures": "not a folder",
}


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", MINE)
def test_run_and_report_stop_before_any_work(cli, run, out, name):
    MadeUp(out).add_all(ERRORS)
    mine = put(out / "towns" / name, MINE[name])
    before = contents(out)
    for result in (run("--methods", "bert"), cli("report", "--out", out)):
        assert result.status == 2
        assert str(mine) in result.err
        assert contents(out) == before


def test_training_data_that_lies_where_a_table_goes_survives(cli, tmp_path, encoder_folder):
    text = "claim,evidence,label\n" + "".join(f"Ada {index},Avon,{'yn'[index % 2]}\n" for index in range(20))
    data = put(tmp_path / "scores/scores.csv", text)
    assert cli("run", "--task", data, "--model", encoder_folder, "--out", tmp_path, "--executor", "inline").status == 2
    assert data.read_text() == text


def test_a_suite_stops_before_it_reads_any_data(cli, out):
    mine = put(out / "clever/fever.tex", "mine")
    result = cli("run", "--suite", "clever", "--out", out, "--dry-run")
    assert (result.status, str(mine) in result.err) == (2, True)


def test_a_users_own_plot_and_link_are_not_taken_for_ours(tmp_path):
    Figure(figsize=(6.8, 2)).savefig(tmp_path / "plot.pdf")
    (tmp_path / "link.csv").symlink_to(ROOT / "results/reference/fever/scores.csv")
    for name in ("plot.pdf", "link.csv"):
        with pytest.raises(InputError, match="left as it is"):
            require_ours([tmp_path / name], REPORT, "")


def test_what_releases_wrote_is_ours_also_when_merged_and_other_files_are_left_alone(cli, out):
    for folder in sorted(ROOT.glob("tests/fixtures/format-*/results")):
        require_room(folder, ["towns"])
        shutil.copytree(folder, out, dirs_exist_ok=True)
    shutil.copytree(ROOT / "tests/fixtures/report-0.2", out / "towns", dirs_exist_ok=True)
    notes = put(out / "towns/notes.md", "mine")
    for _ in range(2):
        assert cli("report", "--out", out).status == 0
    assert "### Towns" in (out / "towns/table.md").read_text()
    assert not (out / "towns/published.md").exists()
    assert notes.read_text() == "mine"


def test_flips_replace_only_earlier_flips(cli, out, tmp_path):
    MadeUp(out).add_all(ERRORS)
    flips, mine = tmp_path / "flips.csv", put(tmp_path / "mine.csv", "claim,label\n")
    statuses = [cli("compare", "poe", "bert", "--out", out, "--flips", path).status for path in (flips, flips, mine)]
    assert statuses == [0, 0, 2]
    assert mine.read_text() == "claim,label\n"


def test_predictions_are_ours_until_a_column_is_added(tmp_path):
    header = 'id,claim,prediction,score_yes,"score_no, ""never"""'
    require_ours([put(tmp_path / "ours.csv", f"{header}\n")], PREDICTIONS, "")
    with pytest.raises(InputError):
        require_ours([put(tmp_path / "checked.csv", f"{header},my_verdict\n")], PREDICTIONS, "")


def test_fetched_tables_replace_only_our_own(monkeypatch, tmp_path):
    def fetch(scores):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr("towns/notes.txt", "from the head node")
            archive.writestr("towns/scores.csv", scores)
        log = TABLES_MARK + base64.b64encode(packed.getvalue()).decode()
        monkeypatch.setattr(JobsServer, "_errand", lambda self, command: log)
        monkeypatch.setattr(JobsServer, "out", lambda self, job: "results")
        return JobsServer(None).fetch_tables("job", tmp_path)

    ours = (ROOT / "results/reference/fever/scores.csv").read_text()
    assert fetch(ours) == fetch(ours + "more") == ["towns"]
    assert (tmp_path / "towns/scores.csv").read_text() == ours + "more"
    mine = put(tmp_path / "towns/scores.csv", "mine")
    with pytest.raises(InputError, match="another --to"):
        fetch(ours)
    assert mine.read_text() == "mine"


def test_submit_stops_before_it_starts_a_job(cli, server, task_file, out):
    mine = put(out / "towns/table.tex", "mine")
    result = cli("submit", "--address", server.url, "--task", task_file, "--to", out)
    assert (result.status, str(mine) in result.err, server.asked) == (2, True, [])
