import linecache
from types import SimpleNamespace

import pytest
import typer

from bench.cli import program_for
from bench.planning.recording import FILE_FLAGS, WORD_FLAGS, record_command
from bench.store.commands import shared_keys, stored_commands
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
        "set": [f"crossaug.generator={tmp_path}/t5"],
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
    assert recorded(out, {"text": "Q1: what, and why"}).arguments == ("run", "--text", "Q1: what, and why")


def test_a_notebooks_class_is_recorded_without_the_cells_data(out, registry, monkeypatch):
    monkeypatch.setitem(linecache.cache, "<cell>", (len(CELL), None, CELL.splitlines(keepends=True), "<cell>"))
    exec(compile(CELL, "<cell>", "exec"), names := {"__name__": "__main__"})
    command = recorded(out, {"methods": ["poe", "mine"]}, names["Mine"]())
    ((place, code),) = command.plugins.items()
    assert command.arguments == ("run", "--methods", f"poe,{place}")
    assert ("class Mine" in code, "secret" in code) == (True, False)


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("weak:owner/model-0.5B", "weak:owner/model-0.5B"),
        ("weak:alice/model", "weak:model"),
        ("hf:owner/data:part@main,~/data.csv", "hf:owner/data:part@main,data.csv"),
        ("/elsewhere/Bob's files/a=b/data.csv", "data.csv"),
        ("carol/data.csv", "data.csv"),
    ],
)
def test_only_an_id_on_the_hub_keeps_what_is_before_its_slash(out, tmp_path, monkeypatch, typed, kept):
    (tmp_path / "alice/model").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    assert recorded(out, {"bias": typed}).arguments == ("run", "--bias", kept)


def test_a_task_files_keys_lose_folders_and_addresses_and_keep_namesakes_apart():
    def keys(train, dev, model, **download):
        on_the_hub = {"hub": "owner/data", "files": ["data/test.jsonl"]}
        tests = {"dev": {"sources": [{"files": [dev], **download}, on_the_hub], "where": {"url": ["a/b"]}}}
        return {"recipe": {"model": model}, "train": {"sources": [{"files": [train]}]}, "test": tests}

    own = keys("alice/rows.csv", "../bob/rows.csv", "/home/carol/bert", url="https://private/rows.csv")
    assert shared_keys(own | {"thesaurus": {"a": ["b"]}}) == keys("rows.csv", "2/rows.csv", "bert")


def test_each_flag_that_takes_a_text_is_listed_or_left_out_on_purpose():
    commands = [typer.main.get_command(program_for([name])).commands[name] for name in ("run", "tune")]
    flags = [one for command in commands for one in command.params]
    texts = {one.opts[0][2:] for one in flags if one.type_descriptor.annotation not in (int, float, bool)}
    assert texts - {*WORD_FLAGS, *FILE_FLAGS} == {"out", "address", "data-dir"}
