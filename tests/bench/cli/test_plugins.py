import pickle
import re
import sys

import pytest

from bench.store.formats import read_arrays
from methods import plugins
from tests.support import ROOT, read_csv, run_python, run_records

pytestmark = pytest.mark.usefixtures("registry")
EXAMPLE = ROOT / "examples/hinge_poe.py"
WITH_A_GENERATION = """
from __future__ import annotations
from methods import Generated, Generation, Method, register

class Copies(Generation):
    count: int = 3

    def generate(self, rows, task, seed):
        return Generated(rows[: self.count])

@register("copies")
class WithCopies(Method):
    count: int = 3

    def needs(self):
        return {"copies": Copies(self.count)}
"""


@pytest.fixture
def mine(tmp_path):
    path = tmp_path / "My method.py"
    path.write_text(EXAMPLE.read_text())
    return path


def methods_in_table(out):
    return list(dict.fromkeys(row["method"] for row in read_csv(out / "towns/summary.csv")))


def test_the_manuals_example_is_short_and_runs_as_written(run, out):
    assert EXAMPLE.read_text() in (ROOT / "docs/new-method.md").read_text()
    assert len(EXAMPLE.read_text().splitlines()) <= 25
    assert run("--methods", f"poe,{EXAMPLE}", "--set", "hinge-poe.margin=2").status == 0
    assert methods_in_table(out)[-2:] == ["poe", "hinge-poe[margin=2]"]


def test_only_the_plug_ins_runs_train_when_it_is_added_or_edited(run, cli, out, mine):
    run("--methods", "poe", "--seeds", 2)
    assert "Running 2 trainings" in run("--methods", f"poe,{mine}", "--seeds", 2).out
    mine.write_bytes(b"\xef\xbb\xbf" + mine.read_bytes().replace(b"\n", b"\r\n"))
    assert "Nothing to train" in run("--methods", f"poe,{mine}", "--seeds", 2).out
    mine.write_bytes(mine.read_bytes().replace(b'+ heads["claim"]', b'+ 2 * heads["claim"]'))
    assert "Running 1 training " in run("--methods", f"poe,{mine}").out
    mine.unlink()
    assert cli("report", "--out", out).status == 0
    seeds = {row["method"]: row["n_seeds"] for row in read_csv(out / "towns/summary.csv")}
    assert (seeds["poe"], seeds["hinge-poe"]) == ("2", "1")


def test_a_plug_in_and_its_generation_reach_a_process_that_lacks_the_file(run, out, mine, tmp_path):
    mine.write_text(WITH_A_GENERATION)
    assert run("--methods", mine, "--set", "copies.count=5").status == 0
    assert {record["name"]: record["rows"] for record in run_records(out).values()}["copies"] == 75
    from methods.registry import find_method

    method = find_method("copies").with_settings({"count": "4"})
    (tmp_path / "sent").write_bytes(pickle.dumps([method, method.needs()["copies"]]))
    mine.unlink()
    worker = run_python("-c", f"import pickle; print(pickle.load(open({str(tmp_path / 'sent')!r}, 'rb')))")
    assert worker.stdout == "[WithCopies(count=4), Copies(count=4)]\n", worker.stderr


def test_an_installed_entry_point_is_listed_and_runs(run, cli, out, tmp_path, monkeypatch):
    site = tmp_path / "site"
    (site / "lab_methods-1.dist-info").mkdir(parents=True)
    (site / "lab_methods-1.dist-info/METADATA").write_text("Name: lab-methods\nVersion: 1\n")
    entries = f"[{plugins.ENTRY_POINT_GROUP}]\nhinge-poe = lab_methods\nbroken = lab_broken\n"
    (site / "lab_methods-1.dist-info/entry_points.txt").write_text(entries)
    (site / "lab_methods.py").write_text(EXAMPLE.read_text())
    (site / "lab_broken.py").write_text("\n1 / 0\n")
    monkeypatch.syspath_prepend(site)
    monkeypatch.delitem(sys.modules, "lab_methods", raising=False)
    assert "hinge-poe       Installed" in cli("list").out
    assert run("--methods", "hinge-poe").status == 0
    assert methods_in_table(out)[-1] == "hinge-poe"
    assert "lab_broken.py, line 2: ZeroDivisionError" in run("--methods", "broken").err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-> Tensor:", "-> Tensor", r"My method.py, line 13: SyntaxError"),
        ("from torch import", "from torhc import", r"My method.py, line 1: ModuleNotFoundError: .*torhc"),
        ('"hinge-poe"', '"poe"', r"My method.py: Two methods are registered as 'poe'"),
        ('"hinge-poe"', '"Hinge PoE"', r"line 7: .*cannot be called"),
        ('("hinge-poe", title="Hinge PoE")', "", r"line 7: .*needs a name"),
        ("(JointBiasMethod)", "", r"line 7: .*subclass of Method"),
        ("@register", "# @register", r"registers no method"),
        ("    margin:", "    def network(self):\n        return self.nope\n\n    margin:", r"line 12: AttributeError"),
        ("    margin:", "    def alternatives(self):\n        1 / 0\n\n    margin:", r"line 12: ZeroDivisionError"),
        ("[0.5, 1, 2]", '["a"]', r"hinge-poe cannot be made. ValueError"),
        ("from methods", "raise SystemExit(0)\nfrom methods", r"line 4: SystemExit"),
    ],
)
def test_a_broken_plug_in_gets_its_file_line_and_cause_before_any_training(run, out, mine, old, new, message):
    mine.write_text(mine.read_text().replace(old, new))
    result = run("--methods", mine)
    assert (result.status, len(result.err.splitlines())) == (2, 1)
    assert re.search(message, result.err)
    assert not out.exists()


def test_a_plug_in_that_raises_in_training_fails_alone_with_its_line(run, out, mine):
    mine.write_text(mine.read_text().replace('heads["claim"]', 'heads["clam"]'))
    result = run("--methods", f"{mine},poe")
    assert result.status == 1
    assert "My method.py, line 14: KeyError: 'clam'" in result.err
    assert methods_in_table(out)[-1] == "poe"


def test_a_missing_file_is_named(run):
    assert "Cannot read the method file absent.py" in run("--methods", "absent.py").err


UNRULY = """
from methods import Method, TrainingSet, register

seen = []

@register("sorter")
class Sorter(Method):
    def prepare(self, rows, needed, seed):
        rows.sort(key=lambda row: row.claim)
        seen.append(rows.pop())
        return TrainingSet(rows + seen)

@register("no-array")
class NoArray(Method):
    def finish(self, trained):
        return {"fitted": {}}
"""


def test_a_plug_in_reaches_neither_other_methods_nor_its_next_seed(run, out, mine, tmp_path):
    mine.write_text(UNRULY)
    result = run("--methods", mine, "--seeds", 2)
    assert (result.status, methods_in_table(out)[-1]) == (1, "sorter")
    assert "finish() must give an array of numbers as 'fitted'" in result.err
    assert [record["rows"] for record in run_records(out).values() if record["name"] == "sorter"] == [70, 70]
    run("--methods", "bert", "--seeds", 2, "--out", tmp_path / "alone")
    alone = read_arrays_by_path(tmp_path / "alone")
    assert len(alone) == 4
    assert alone.items() <= read_arrays_by_path(out).items()


def read_arrays_by_path(out):
    return {
        path.relative_to(out): [scores.tolist() for scores in read_arrays(path).values()]
        for path in out.glob("runs/scores/*/*/*/seed*.npz")
    }
