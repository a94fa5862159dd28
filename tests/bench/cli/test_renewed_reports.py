"""No report keeps a figure that a later run or import has changed."""

import pytest

from bench.console import plain_console
from bench.report.derived import renew_reports
from tests.bench.report.made_up import MadeUp, markdown_cells
from tests.support import json_lines, town_records

FIVE = {"bert": [60, 62, 61, 63, 60], "poe": [50, 52, 51, 50, 53]}


@pytest.fixture
def paper(cli, out, tmp_path):
    def lay_out(text=""):
        (path := tmp_path / "paper.toml").write_text(text)
        assert cli("report", "--out", out, "--table", path).status == 0
        path.unlink()
        return out / "towns/tables/paper.md"

    return lay_out


@pytest.fixture
def renew(out, capsys):
    def call(*tasks):
        renew_reports(out, tasks, plain_console())
        return capsys.readouterr().out

    return call


def reports(out):
    paths = (
        path for path in out.rglob("*.*") if path.relative_to(out).parts[0] in ("README.md", "across-tasks", "cicr")
    )
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in paths if path.suffix != ".json"}


def test_a_papers_table_follows_a_run_and_an_import_but_not_a_trial(run, cli, paper, out, tmp_path):
    run("--methods", "bert")
    table = paper("digits = 3")
    assert f"Renewed {table.with_suffix('.tex')}" in run("--methods", "bert", "--seeds", 2).out
    assert markdown_cells(table, "tiny-bert")[0] == "2"

    answers = json_lines({"id": one["id"], "prediction": "SUPPORTS"} for one in town_records(40, start=100))
    (tmp_path / "answers.jsonl").write_text(answers)
    cli("import", tmp_path / "answers.jsonl", "--as", "llm", "--test-set", "dev", "--out", out)
    assert "67.500" in markdown_cells(table, "llm")[1]

    before = table.read_text()
    run("--methods", "bert", "--lr", 0.002)
    assert table.read_text() == before


def test_the_other_reports_become_what_their_commands_would_write(cli, renew, out):
    snli = MadeUp(out, ("test", "hard", "hans"), task="snli").add_all(FIVE)
    MadeUp(out, ("dev", "sym")).add_all(FIVE)

    def asked_for():
        for flags in (["--task", "snli,towns", "--scorecard", "--test", "welch"], ["--suite", "cicr"]):
            assert cli("report", "--out", out, *flags).err == ""
        return reports(out)

    before = asked_for()
    snli.add("poe", [10, 12, 11, 10, 13])
    assert (renew("other"), reports(out)) == ("", before)
    assert renew("snli").count("Renewed") == 3
    after = reports(out)
    assert all(after[name] != before[name] for name in ("README.md", "across-tasks/verdict.csv", "cicr/snli.tex"))
    assert after == asked_for()


@pytest.mark.parametrize("change", [lambda path: path.write_text("Mine"), lambda path: path.unlink()])
def test_a_table_that_the_user_has_changed_is_left_alone(paper, renew, out, change):
    stored = MadeUp(out).add_all(FIVE)
    change((table := paper()).with_suffix(".tex"))
    before = {path: path.read_bytes() for path in table.parent.iterdir()}
    stored.add("poe", [1, 2, 3])
    assert renew("towns") == ""
    assert {path: path.read_bytes() for path in table.parent.iterdir()} == before


def test_a_table_with_an_outdated_row_is_removed(paper, renew, out):
    stored = MadeUp(out).add_all(FIVE)
    stored.add("mine", [5, 6], inputs={"code:bias": "old"})
    table = paper('rows = ["bert", "mine"]')
    stored.add("other", [5, 6], inputs={"code:bias": "new"})
    assert "'mine'" in renew("towns").partition("Note: removed")[2]
    assert not list(table.parent.glob("paper.*"))


def test_a_damaged_memory_of_a_report_is_named_once_and_holds_no_path(paper, renew, out, tmp_path):
    MadeUp(out).add_all(FIVE)
    paper(f'task = "{tmp_path}/towns.toml"')
    (path,) = out.glob("runs/reports/*")
    assert str(tmp_path) not in path.read_text()
    path.write_text("{")
    assert f"{path} is damaged" in renew("towns")
    assert renew("towns") == ""
