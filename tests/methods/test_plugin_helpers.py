import pickle
import re
import shutil
import sys

import pytest

from methods import plugins
from methods.plugins import fresh
from methods.registry import find_method
from tasks import InputError
from tasks.files import digest

pytestmark = pytest.mark.usefixtures("registry")
METHOD = """
from methods import Method, register
{top}

@register("{name}")
class Mine(Method):
    step: int = 1
    calls = []

    def value(self):
        {body}
"""


def load(folder, top, body, helpers=(), name="mine"):
    for file, text in {f"{name}.py": METHOD.format(top=top, body=body, name=name), **dict(helpers)}.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(text)
    assert plugins.load_file(folder / f"{name}.py") == [name]
    return find_method(name)


@pytest.mark.parametrize(
    ("top", "body", "helpers"),
    [
        ("import near", "return near.X", {"near.py": "X = 7"}),
        ("from . import near", "return near.X", {"near.py": "X = 7"}),
        ("from .near import *", "return X", {"near.py": "X = 7"}),
        ("", "from near import X; return X", {"near.py": "from far import X", "far.py": "X = 7"}),
        ("import lab.deep.far", "return lab.deep.far.X", {"lab/deep/far.py": "X = 7"}),
        ("import lab.far as far", "return far.X", {"lab/far.py": "X = 7"}),
        ("from lab import X", "return X", {"lab/__init__.py": "from .far import X", "lab/far.py": "X = 7"}),
        ("from lab.a import b", "return b.X", {"lab/a/b.py": "from ..c import X", "lab/c.py": "X = 7"}),
        ("Y = 0\nimport near", "return near.X", {"near.py": "from mine import Y\nX = 7 + Y"}),
    ],
)
def test_a_helper_is_imported_counts_in_the_hash_and_travels(tmp_path, top, body, helpers):
    method = load(tmp_path / "a", top, body, helpers)
    digests, sent = plugins.source_digests(method), pickle.dumps(method)
    edited = load(tmp_path / "a", top, body, {file: text.replace("7", "8") for file, text in helpers.items()})
    assert edited.value() == 8
    assert plugins.source_digests(edited) != digests
    shutil.rmtree(tmp_path / "a")
    assert pickle.loads(sent).value() == 7


def test_files_that_are_not_helpers_leave_the_released_hash(tmp_path):
    others = dict.fromkeys(["random.py", "numpy.py", "tasks.py", "unused.py"], "1 / 0")
    method = load(tmp_path, "import random, numpy, tasks", "pass", others)
    assert plugins.source_digests(method) == [digest((tmp_path / "mine.py").read_text())]


def test_two_plug_ins_may_have_different_helpers_of_one_name(tmp_path):
    first, second = (
        load(tmp_path / name, "", "import near; return near.X", {"near.py": f"X = {name!r}"}, name) for name in "ab"
    )
    assert (first.value(), second.value(), "near" in sys.modules) == ("a", "b", False)


@pytest.mark.parametrize("order", [1, -1])
def test_a_plug_in_may_be_the_helper_of_another(tmp_path, order):
    (tmp_path / "a.py").write_text(METHOD.format(top="", body="return 'a'", name="a"))
    (tmp_path / "b.py").write_text(METHOD.format(top="import a", body="return a.Mine().value() + 'b'", name="b"))
    for name in "ab"[::order]:
        assert plugins.load_file(tmp_path / f"{name}.py") == [name]
    assert [fresh(find_method(name)).value() for name in "ab"] == ["a", "ab"]


def test_two_plug_ins_may_not_share_a_name(tmp_path):
    load(tmp_path / "a", "", "pass")
    with pytest.raises(InputError, match="Two methods are registered as 'mine'"):
        load(tmp_path / "b", "", "pass")


@pytest.mark.parametrize(("text", "cause"), [("\n1 / 0", "ZeroDivisionError"), ("\ndef", "SyntaxError")])
def test_a_broken_helper_is_named_with_its_line(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"near.py, line 2: {cause}"):
        load(tmp_path, "import near", "pass", {"near.py": text})


def test_fresh_code_has_the_settings_but_no_state_of_module_class_or_helper(tmp_path):
    body = "import near; return [one.append(self.step) or sum(one) for one in (calls, self.calls, near.calls)]"
    method = load(tmp_path, "calls = []", body, {"near.py": "calls = []"}).with_settings({"step": "2"})
    assert [method.value(), method.value()] == [[2] * 3, [4] * 3]
    assert [fresh(method).value(), fresh(fresh(method)).value()] == [[2] * 3] * 2


DECLARING = "from pathlib import Path\nDATA_FILES = ['lists/words.txt']\nFILE = Path(__file__).parent / DATA_FILES[0]"


@pytest.mark.parametrize("top", [DECLARING, "from near import FILE"])
def test_a_declared_data_file_counts_in_the_hash_and_travels(tmp_path, cache, top):
    versions = []
    for words in ("not", "never"):
        method = load(tmp_path / "a", top, "return FILE.read_text()", {"lists/words.txt": words, "near.py": DECLARING})
        versions.append((plugins.source_digests(method), pickle.dumps(method)))
    assert versions[0][0] != versions[1][0]
    shutil.rmtree(tmp_path / "a")
    shutil.rmtree(cache)
    assert [pickle.loads(sent).value() for _, sent in versions] == ["not", "never"]


@pytest.mark.parametrize(
    "reading",
    [
        "open('words.txt').read()",
        "Path('words.txt').absolute().read_text()",
        "(Path(__file__).parent / 'words.txt').read_text()",
        "__import__('numpy').loadtxt('words.txt')",
        "__import__('pandas').read_csv('words.txt')",
    ],
)
def test_a_file_that_is_not_declared_cannot_be_read(tmp_path, monkeypatch, reading):
    monkeypatch.chdir(tmp_path)
    method = load(tmp_path, "from pathlib import Path", reading, {"words.txt": "1"})
    with pytest.raises(InputError, match=r"reads words.txt.*DATA_FILES"):
        method.value()
    with pytest.raises(InputError, match=r"mine.py, line 3: The code reads words.txt"):
        load(tmp_path, f"from pathlib import Path; {reading}", "pass")


def test_a_plug_in_may_write_a_file_and_read_a_librarys(tmp_path):
    body = f"open({str(tmp_path / 'log')!r}, 'w').close(); return open(pytest.__file__).read()"
    assert "pytest" in load(tmp_path, "import pytest", body).value()


@pytest.mark.parametrize("entry", ["'absent.txt'", "'../a/mine.py'", "'/words.txt'", "NAME"])
def test_a_data_file_must_lie_with_the_plug_in(tmp_path, entry):
    with pytest.raises(InputError, match=f"mine.py, line 3: DATA_FILES must list.*{re.escape(entry)} is not one"):
        load(tmp_path / "a", f"DATA_FILES = [{entry}]", "pass")


def test_an_exports_file_keeps_what_it_was_once_allowed(tmp_path):
    (tmp_path / "words.txt").write_text("not")
    body = f"return open({str(tmp_path / 'words.txt')!r}).read()"
    with pytest.raises(InputError, match="Two methods are registered as 'jtt'"):
        load(tmp_path, "", body, name="jtt")
    assert plugins.load_file(tmp_path / "jtt.py", exported=True) == ["jtt"]
    assert fresh(find_method("jtt")).value() == "not"
