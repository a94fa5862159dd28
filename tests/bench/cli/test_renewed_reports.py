"""No report keeps a figure that a later run or import has changed."""

from dataclasses import replace

import pytest

from bench.console import plain_console
from bench.report.renewal import renew_reports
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
    def call(stored):
        renew_reports(out, stored.protocol, plain_console())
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
    assert "still shows another protocol" in run("--methods", "bert", "--lr", 0.002).out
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
    assert (renew(MadeUp(out, task="other")), reports(out)) == ("", before)
    assert renew(snli).count("Renewed") == 3
    after = reports(out)
    assert all(after[name] != before[name] for name in ("README.md", "across-tasks/verdict.csv", "cicr/snli.tex"))
    assert after == asked_for()
    assert renew(snli) == ""


@pytest.mark.parametrize("is_named", [False, True])
def test_a_table_takes_a_corrected_test_set_unless_its_protocol_was_named(paper, renew, out, is_named):
    stored = MadeUp(out, ("dev", "sym")).add_all(FIVE)
    before = (table := paper('protocol = "p1"' * is_named)).read_text()
    stored.store.save_set("mended", {"parent": "whole", "positions": list(range(100))})
    sets = stored.protocol.test_sets | {"sym": stored.protocol.test_sets["sym"] | {"digest": "mended"}}
    stored.protocol = replace(stored.protocol, id="p2", last_run="2", test_sets=sets)
    stored.store.save_protocol(stored.protocol)
    assert ("still shows" in renew(stored)) == (table.read_text() == before) == is_named
    assert is_named or table.read_text() == paper().read_text()


def test_an_edited_or_deleted_table_is_left_alone_and_half_a_table_is_renewed(paper, renew, out):
    stored, table = MadeUp(out).add_all(FIVE), paper()
    stored.add("poe", [1, 2, 3])
    table.write_text("Mine")
    assert ("you have edited it" in renew(stored), table.read_text()) == (True, "Mine")
    table.unlink()
    assert "Renewed" in renew(stored)
    table.unlink()
    table.with_suffix(".tex").unlink()
    assert (renew(stored), list(table.parent.glob("paper.*"))) == ("", [])


def test_a_table_with_an_outdated_row_is_removed_until_that_has_run_again(paper, renew, out):
    stored = MadeUp(out).add_all(FIVE)
    stored.add("mine", [5, 6], inputs={"code:bias": "old"})
    table = paper('rows = ["bert", "mine"]')
    stored.add("other", [5, 6], inputs={"code:bias": "new"})
    assert "'mine'" in renew(stored).partition("is removed")[2]
    assert not list(table.parent.glob("paper.*"))
    stored.add("mine", [20, 20], inputs={"code:bias": "new"})
    assert "Renewed" in renew(stored)
    assert "90.0" in markdown_cells(table, "mine")[1]


def test_a_damaged_protocol_does_not_drop_its_task_from_the_verdict(cli, renew, out):
    towns, _ = (MadeUp(out, ("dev", "sym"), task=task).add_all(FIVE) for task in ("towns", "hills"))
    cli("report", "--out", out, "--task", "towns,hills")
    before, path = reports(out), out / "runs/scores/hills/p1/protocol.json"
    aside = path.rename(out / "aside")
    assert ("p1 of hills is damaged or missing" in renew(towns), reports(out)) == (True, {})
    aside.rename(path)
    assert ("Renewed" in renew(towns), reports(out)) == (True, before)


@pytest.mark.parametrize(("old", "new"), [("{", ""), ('"digits"', '"places"'), ('"table"', '"x"'), (": 4", ": 99")])
def test_a_reports_record_holds_no_path_and_an_unreadable_one_stops_nothing(paper, renew, out, tmp_path, old, new):
    stored = MadeUp(out).add_all({"bert": [60]})
    paper(f'task = "{tmp_path}/towns.toml"')
    (path,) = out.glob("runs/reports/*")
    assert str(tmp_path) not in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    assert f"{path} cannot be read" in renew(stored)
