"""Classes from a notebook's cells, which run in `__main__` and have no file."""

import importlib
import pickle
import sys
from types import ModuleType

import pytest

from bench.planning.stages import Stage
from bench.stages.job import Job
from methods import Trained, TrainingSet, hooks, plugins
from methods.bias.base import find_bias
from methods.registry import find_method
from tasks import InputError
from tests.support import run_python

CELL = """
import functools, re
import numpy as np, torch
from methods import FeatureBias, Method, register, tunable

CUES, TABLE, SHIFT, label = {"not", "no", "never"}, np.arange(3), torch.ones(2), "unused"
PATTERN, SQUASH, VALUES, ORDER = re.compile("cue"), np.log1p, {"a": 5}.values(), dict(x=1, y=1)

@functools.cache
def scale():
    return 2

class First(Method):
    @functools.cached_property
    def size(self):
        return 10

class MyLoss(Method):
    power: float = tunable(1.0, [1, 2])

    def needs(self):
        return {"first": First()}

    @staticmethod
    def count(text):
        return sum(word in CUES or word in {"only", "none"} for word in text.split())

    def others(self, text):
        # a remark
        return PATTERN.findall(text), SQUASH(sum(VALUES)), list(ORDER), self.others.limit

    others.limit = 6

    def loss(self, heads, batch):
        return super().loss(heads, batch) * scale() + TABLE[0] + SHIFT[0] * batch.label

class Length(FeatureBias):
    def features(self, row):
        return [len(row.claim)]
"""


@pytest.fixture
def cell(registry, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", kernel := ModuleType("__main__"))
    monkeypatch.setattr(plugins.objects, "included", {"__main__"})

    def run(text):
        exec(text, vars(kernel))
        return kernel

    return run


def digests(cls):
    return plugins.source_digests(find_method(plugins.load_class(cls)))


def test_a_class_needs_no_decorator_and_its_cell_may_run_again(cell):
    for text in (CELL, CELL, *[CELL.replace("class MyLoss", '@register("my-loss", title="MyLoss")\nclass MyLoss')] * 2):
        kernel = cell(text)
        assert [plugins.load_class(cls) for cls in (kernel.MyLoss, kernel.Length)] == ["my-loss", "length-only"]
        assert (type(find_method("my-loss")), type(find_bias("length"))) == (kernel.MyLoss, kernel.Length)
        assert kernel.MyLoss.title == "MyLoss"


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("* scale()", "/ scale()", True),
        ("return 2", "return 3", True),
        ("return 10", "return 11", True),
        ('"never"', '"nobody"', True),
        ('"none"', '"few"', True),
        ("arange(3)", "arange(4)", True),
        ("ones(2)", "zeros(2)", True),
        ('compile("cue")', 'compile("hint")', True),
        ('compile("cue")', 'compile("cue", re.I)', True),
        ("np.log1p", "np.sqrt", True),
        ('"a": 5', '"a": 4', True),
        ("x=1, y=1", "y=1, x=1", True),
        ("limit = 6", "limit = 7", True),
        ("# a remark", "# one\n        # two", False),
        ("class First", "# a comment\n\n\nclass First", False),
        ('"unused"', '"other"', False),
        ("len(row.claim)", "len(row.evidence)", False),
    ],
)
def test_an_edit_counts_if_the_class_uses_what_it_changes(cell, old, new, counts):
    assert (digests(cell(CELL).MyLoss) != digests(cell(CELL.replace(old, new)).MyLoss)) == counts


def test_another_cell_may_change_a_function_and_a_needed_stage_counts_its_own_code(cell):
    kernel = cell(CELL)
    before, first = digests(kernel.MyLoss), plugins.source_digests(kernel.First())
    cell("def scale(): return 5")
    assert digests(kernel.MyLoss) != before
    assert plugins.source_digests(kernel.First()) == first != []


def test_a_built_in_class_keeps_its_name_and_no_other_may_take_it(cell):
    assert digests(type(find_method("poe"))) == []
    with pytest.raises(InputError, match=r"registered as 'poe'.*@register"):
        plugins.load_class(cell(CELL + "class Poe(Method): pass").Poe)
    with pytest.raises(InputError, match="no subclass of Method"):
        plugins.load_class(dict)


@pytest.mark.parametrize("value", ["__import__('threading').Lock()", "(n for n in range(3))"])
def test_a_value_that_cannot_be_hashed_stops_the_run(cell, value):
    with pytest.raises(InputError, match=r"Odd uses a value that cannot be hashed .*(lock|generator)"):
        digests(cell(f"{CELL}class Odd(Method):\n    value = {value}").Odd)


def test_a_value_that_cannot_travel_is_named(cell):
    odd = cell(CELL + "class Odd(Method):\n    value = functools.cache(len)").Odd
    with pytest.raises(InputError, match=r"cannot be sent to a worker .*len"):
        pickle.dumps(Job(Stage("train", None, odd(), 1, {})))


def test_a_module_that_a_hook_imports_counts(cell, tmp_path, monkeypatch):
    (helper := tmp_path / "late_helper.py").write_text("X = 1")
    monkeypatch.syspath_prepend(tmp_path)
    late = cell(CELL + "class Late(Method):\n    def value(self):\n        from late_helper import X").Late
    found = digests(late)
    helper.write_text("X = 22")
    found += digests(late)
    importlib.reload(sys.modules["late_helper"])
    assert len({*found, *digests(late)}) == 3
    del sys.modules["late_helper"]


def test_a_hook_may_not_read_a_file_and_a_cell_may(cell, tmp_path):
    (words := tmp_path / "words.txt").write_text("not")
    reading = f"open({str(words)!r}).read()"
    method = cell(f"{CELL}class Reads(Method):\n    def finish(self, trained): return {reading}").Reads()
    with pytest.raises(InputError, match=r"reads words.txt.*outside the class"):
        hooks.finish(plugins.fresh(method), Trained(None, dict), TrainingSet([]))
    assert cell(f"words = {reading}").words == "not"


def test_another_process_gives_the_same_digest_and_runs_a_job_without_the_cell_or_its_helper(
    cell, tmp_path, monkeypatch
):
    (helper := tmp_path / "notebook" / "cell_helper.py").parent.mkdir()
    helper.write_text("def power():\n    return 3\n")
    monkeypatch.syspath_prepend(helper.parent)
    kernel = cell(
        CELL + "import cell_helper\nclass Helped(MyLoss):\n    def value(self): return cell_helper.power() * scale()"
    )
    own, helped = digests(kernel.MyLoss), digests(kernel.Helped)
    (tmp_path / "job").write_bytes(pickle.dumps(Job(Stage("train", None, kernel.Helped(2.0), 1, {}))))
    program = f"""
import pickle
from methods import plugins
work = plugins.fresh(pickle.load(open("job", "rb")).stage.work)
print(work.name + work.changes(), work.value(), work.needs()["first"].size)
{CELL}
plugins.load_class(MyLoss)
print(plugins.source_digests(MyLoss()))
"""
    result = run_python("-c", program, cwd=tmp_path)
    assert result.stdout.splitlines() == ["helped[power=2] 6 10", str(own)], result.stderr
    helper.write_text("def power():\n    return 30\n")
    importlib.reload(sys.modules["cell_helper"])
    assert digests(kernel.Helped) != helped
    del sys.modules["cell_helper"]
