import linecache
from types import SimpleNamespace

import pytest

from bench.store.commands import stored_commands
from bench.store.local_paths import without_folders
from bench.store.recording import record_command
from tasks.loading import load_task

CELL = """
from methods import Method
rows = ["a secret claim"]
class Mine(Method, name="mine"):
    def loss(self, heads, batch):
        return heads["pair"].sum(-1)
"""


def recorded(out, flags, *methods):
    trials = [SimpleNamespace(method=method, seed=1, fingerprint="f") for method in methods]
    record_command(out, "run", flags, load_task("demo"), "p", trials)
    return stored_commands(out, "demo")[-1]


def test_a_command_keeps_names_and_loses_this_machines_paths(out, tmp_path):
    flags = {
        "model": "owner/encoder",
        "also_test": ["snli/hard", tmp_path / "late.csv"],
        "settings": [f"crossaug.generator={tmp_path}/t5"],
        "data_dir": tmp_path,
        "out": out,
        "address": "ray://head:10001",
        "tuned": True,
    }
    assert " ".join(recorded(out, flags).arguments) == (
        "run --model owner/encoder --also-test snli/hard --also-test late.csv --set crossaug.generator=t5 "
        "--data-dir DATA --tuned"
    )


def test_a_columns_name_is_recorded_as_it_was_typed(out):
    assert recorded(out, {"text": "Q1: what, and why"}).arguments == ["run", "--text", "Q1: what, and why"]


def test_a_notebooks_class_is_recorded_without_the_cells_data(out, registry, monkeypatch):
    monkeypatch.setitem(linecache.cache, "<cell>", (len(CELL), None, CELL.splitlines(keepends=True), "<cell>"))
    exec(compile(CELL, "<cell>", "exec"), names := {"__name__": "__main__"})
    command = recorded(out, {"methods": ["poe", names["Mine"]]}, names["Mine"]())
    ((place, code),) = command.plugins.items()
    assert command.arguments == ["run", "--methods", f"poe,{place}"]
    assert ("class Mine" in code, "secret" in code) == (True, False)


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ('open("FOLDER/my data/train.csv")', 'open("train.csv")'),
        ("see ~/notes/a.txt", "see a.txt"),
        ("https://example.org/tmp/a", "https://example.org/tmp/a"),
        ("x = a /b/ c", "x = a /b/ c"),
    ],
)
def test_folders_are_cut_from_paths_and_from_nothing_else(tmp_path, text, shared):
    assert without_folders(text.replace("FOLDER", str(tmp_path))) == shared
