import io
import json
import shlex
import shutil
import tomllib
from dataclasses import fields, replace
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest

from bench.store.scores import MethodRecord, Protocol
from bench.store.sharing import FIELDS
from tests.bench.report.made_up import ERRORS, GOLD, MadeUp
from tests.support import PEOPLE, ROOT, TOWNS

WITH_A_PATH = """
from methods import Method, register

LEXICON = "/home/Somebody's projects/bob/lexicon.txt"

@register("mine")
class Mine(Method):
    words: str = "none"
"""


def members(archive):
    """By name, without the top folder."""
    with ZipFile(archive) as opened:
        return {name.partition("/")[2]: opened.read(name) for name in opened.namelist()}


def repack(archive, changes):
    content = members(archive) | changes
    with ZipFile(archive, "w", ZIP_DEFLATED) as opened:
        for name, data in content.items():
            opened.writestr(name, data)


def tables(folder):
    found = (path for path in folder.rglob("*") if path.suffix in (".tex", ".md", ".csv"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "my supplement.zip"


@pytest.fixture
def bundle(cli, out, archive):
    def written(*flags):
        result = cli("report", "--out", out, "--bundle", archive, *flags)
        assert result.status == 0, result.err
        return members(archive)

    return written


@pytest.fixture
def made(out):
    return MadeUp(out, ("dev", "hard")).add_all({name: ERRORS[name] for name in ("bert", "poe")})


def test_a_bundle_has_the_inputs_and_no_text_or_path_and_rebuilds_and_retrains_elsewhere(
    cli, bundle, archive, task_file, encoder_folder, out, tmp_path, registry, monkeypatch
):
    child, plugin, layout = tmp_path / "child.toml", tmp_path / "mine.py", tmp_path / "main.toml"
    child.write_text(f'extends = "{task_file}"\ntitle = "Child"\n')
    plugin.write_text(code := (ROOT / "examples/hinge_poe.py").read_text() + "# a remark\n")
    layout.write_text('digits = 2\nrows = { bert = "Plain" }\n')
    flags = ["--methods", f"{plugin},clever-oracle", "--bias", "words", "--seeds", 1, "--executor", "inline"]
    assert cli("run", "--task", child, "--out", out, *flags).status == 0
    plugin.write_text("edited since")
    found = bundle("--task", child, "--table", layout, "--test", "welch", "--with-code")

    everything = b"\n".join([*map(str.encode, found), *found.values()])
    for private in (str(tmp_path.parent), tmp_path.name, "old river", f"{PEOPLE[0]} only", "lives"):
        assert private.encode() not in everything
        assert private.encode("utf-32-le") not in everything
    assert not any(f"in {town}".encode() in everything for town in TOWNS)
    inputs = {name.rpartition("/")[2]: name for name in found if name.startswith("inputs/")}
    assert inputs.keys() == {"child.toml", "towns.toml", "mine.py", "main.toml"}
    assert found[inputs["mine.py"]].decode() == code
    assert tomllib.loads(found[inputs["towns.toml"]].decode())["recipe"]["model"] == "tiny-bert"
    readme = found["README.md"].decode()
    assert ("Trained with debias-bench" in readme, "no command" in readme) == (True, False)

    assert cli("report", "--out", out, "--test", "welch").status == 0
    before = tables(out / "child")
    shutil.rmtree(out)
    monkeypatch.setenv("DEBIAS_BENCH_CACHE", str(tmp_path / "another cache"))
    result = cli("report", "--from", archive, "--out", elsewhere := tmp_path / "elsewhere")
    assert f"All {len(before)} files of tables are the same" in result.out
    assert tables(elsewhere / "child") == before
    assert "tables/main.tex" in before

    monkeypatch.chdir(elsewhere)
    shutil.copytree(encoder_folder, "tiny-bert")
    monkeypatch.setattr(registry, "_registered", {k: v for k, v in registry.registered().items() if k != "hinge-poe"})
    command = next(shlex.split(line)[3:] for line in readme.splitlines() if " bench run " in line)
    result = cli(*command, "--data-dir", task_file.parent, "--model", "tiny-bert", "--out", "again")
    assert result.status == 0, result.err
    assert (elsewhere / "again/child/scores.csv").read_bytes() == before["scores.csv"]


def test_no_folders_name_stays_and_code_goes_in_only_on_request(
    cli, bundle, task_file, encoder_folder, out, tmp_path, registry, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(task_file.parent, "alice")
    Path("t.toml").write_text(task_file.read_text().replace('["train', '["alice/train').replace('["dev', '["alice/dev'))
    Path("mine.py").write_text(WITH_A_PATH)
    name = "mine[words=carol, dave/words.txt]"
    Path("main.toml").write_text(f'# by erin\ntask = "{tmp_path}/t.toml"\nrows = ["bert", "{name}"]\n')
    flags = "--methods", "mine.py", "--set", "mine.words=carol, dave/words.txt", "--seeds", 1, "--executor", "inline"
    shutil.copytree(encoder_folder, "frank/weak")
    Path("frank/weak/notes.txt").write_text("so that it is not the main encoder")
    flags += "--methods", "poe", "--bias", "weak:frank/weak"
    assert cli("run", "--task", "t.toml", "--out", out, *flags).status == 0
    monkeypatch.chdir(out)

    def named_in(found):
        everything = b"\n".join([*map(str.encode, found), *found.values()]).decode(errors="replace")
        return [
            one for one in ("alice", "bob", "carol", "dave", "by erin", "frank", tmp_path.name) if one in everything
        ]

    found = bundle("--table", tmp_path / "main.toml", "--against", name)
    assert named_in(found) == []
    assert [name for name in found if name.startswith("inputs/")] == ["inputs/report/main.toml"]
    assert (
        b"--task t.toml --methods mine.py,poe --bias weak:weak --seeds 1 --set mine.words=words.txt"
        in found["README.md"]
    )
    assert b"mine[words=words.txt]" in found["t/scores.csv"]
    assert named_in(bundle("--with-code")) == ["bob"]


def test_every_field_of_a_table_is_listed_and_no_other_goes_along(bundle, made):
    for kind, record in (("protocol", Protocol), ("method", MethodRecord)):
        assert set(FIELDS[kind].split()) == {field.name for field in fields(record)}
    file = next(made.store.sets.glob("*.json"))
    file.write_text(json.dumps(json.loads(file.read_text()) | {"unlisted": "a secret"}))
    assert b"secret" not in bundle()[f"sets/{file.name}"]


def test_ids_that_may_be_texts_and_paths_of_other_machines_are_left_out(bundle, made):
    made.store.save_set(
        "whole", {"ids": [f"a secret {n}" for n in range(200)], "gold": GOLD.tolist(), "clusters": [*range(200)]}
    )
    name = "aug[model=/cluster/alice/t5]"
    row = MethodRecord(name, name, {"model": "/cluster/alice/t5"}, 9, "g", "1")
    made.store.save_scores(made.protocol, row, 1, {"whole": np.eye(2)[GOLD]})
    found = bundle()
    assert not [name for name, data in found.items() if b"alice" in name.encode() + data or b"secret" in data]
    assert b"aug[model=t5]" in found["towns/scores.csv"]
    assert b"no command is on record for bert, poe, aug[model=t5]" in found["README.md"]


def test_only_the_reported_protocol_is_bundled(bundle, made, out):
    made.store.save_protocol(replace(made.protocol, id="older", last_run="0"))
    MadeUp(out, task="other").add_all({"bert": [1]})
    assert [name for name in bundle("--task", "towns") if name.endswith("protocol.json")] == [
        "runs/scores/towns/p1/protocol.json"
    ]


def test_a_planted_cues_other_strengths_come_along_and_a_repeated_command_stands_once(run, bundle):
    for strengths in ("0.75", "0.75,1"):
        assert run("--methods", "bert", "--plant", strengths).status == 0
    found = bundle()
    assert {b"0.75", b"1.0"} <= set(found["towns-planted/recovery.csv"].replace(b"\n", b",").split(b","))
    assert found["README.md"].count(b"bench run") == 1


def test_a_suites_tables_are_rebuilt(cli, bundle, out, archive, tmp_path):
    MadeUp(out, ("test", "hard"), task="snli").add_all({"bert": [60], "cicr-fc": [1]})
    found = bundle("--suite", "cicr")
    assert "are the same" in cli("report", "--from", archive, "--out", tmp_path / "elsewhere").out
    assert (tmp_path / "elsewhere/cicr/snli.tex").read_bytes() == found["cicr/snli.tex"]


def test_only_an_unchanged_bundle_is_replaced(cli, bundle, made, out, archive):
    assert bundle() == bundle()
    with ZipFile(archive, "a") as opened:
        opened.writestr("appendix.txt", "mine")
    for content in (archive.read_bytes(), b"not an archive"):
        archive.write_bytes(content)
        result = cli("report", "--out", out, "--bundle", archive)
        assert (result.status, "left as it is" in result.err, archive.read_bytes()) == (2, True, content)


def test_a_bundle_is_not_unpacked_among_other_files(cli, bundle, made, out, archive):
    bundle()
    before = tables(out)
    result = cli("report", "--from", archive, "--out", out, "--against", "poe")
    assert (result.status, "new or empty folder" in result.err, tables(out)) == (2, True, before)


def manifest(**flags):
    return {"bundle.json": json.dumps({"format": 3, "report": flags})}


def large_arrays():
    np.savez_compressed(file := io.BytesIO(), whole=np.zeros(10**6))
    return file.getvalue()


def test_a_harmful_or_damaged_archive_is_refused_and_writes_nothing(cli, bundle, made, archive, tmp_path, monkeypatch):
    found = bundle()
    protocol = json.loads(found[name := "runs/scores/towns/p1/protocol.json"])
    method = next(name for name in found if name.endswith("method.json"))
    dev, outside = protocol["test_sets"]["dev"], str(tmp_path / "outside")
    (tmp_path / "outside.json").write_bytes(found[gold := f"sets/{dev['digest']}.json"])

    def changed(file, **fields):
        return {file: json.dumps(json.loads(found.get(file, '{"format": 3}')) | fields)}

    monkeypatch.setattr("bench.store.archives.MOST_BYTES", 2 * 10**6)
    whole, elsewhere = archive.read_bytes(), tmp_path / "elsewhere"
    for changes, cause in [
        (changed(name, test_sets={"dev": dev | {"digest": outside}}), "names another folder"),
        (changed(name, test_sets={"dev": dev | {"slices": "../../outside"}}), "names another folder"),
        (changed(gold, parent=outside), "names another folder"),
        (changed(gold, text_digest=outside), "names another folder"),
        (changed(method, fingerprint="/../../../../../../escaped"), "names another folder"),
        (changed(method.replace("method.json", "seed1.json"), trainings={"own": outside}), "names another folder"),
        (changed(name, labels=5), "not a sound bundle"),
        (changed(name, test_sets=[]), "not a sound bundle"),
        (changed(gold, parent=dev["digest"]), "not a sound bundle"),
        (changed(gold, gold=[0]), "not a sound bundle"),
        (changed(method, position="first"), "not a sound bundle"),
        ({gold: "{"}, "not a sound bundle"),
        ({method.replace("method.json", "seed1.npz"): ""}, "not a sound bundle"),
        ({"../escaped": ""}, "outside its folder"),
        ({str(tmp_path / "escaped"): ""}, "outside its folder"),
        (changed(name, task="../escaped"), "names another folder"),
        ({"sets/large.json": b"0" * 3 * 10**6}, "too large"),
        ({"runs/large.npz": large_arrays()}, "too large"),
        ({"second/bundle.json": ""}, "not one bundle"),
        (manifest(bundle=str(tmp_path / "escaped.zip")), "does not take from a bundle"),
        (manifest(table=["../main.toml"]), "not one of its files"),
        (manifest(test="guess"), "guess"),
        (None, "cannot be read as a ZIP file"),
    ]:
        archive.write_bytes(whole if changes else whole[:-200])
        if changes:
            repack(archive, changes)
        result = cli("report", "--from", archive, "--out", elsewhere)
        assert (result.status, cause in result.err) == (2, True), result.err
        assert (result.err.count("\n"), ". " in result.err) == (1, False) or cause == "guess", result.err
        assert not [*tmp_path.glob("escaped*"), *tmp_path.glob("elsewhere")]


def test_results_that_name_a_file_outside_are_not_bundled(cli, made, out, archive, tmp_path):
    (outside := tmp_path / "outside.json").write_text(text := '{"format": 3, "ids": ["my own id"], "gold": [0]}')
    sets = made.protocol.test_sets
    made.store.save_protocol(replace(made.protocol, test_sets={"dev": sets["dev"] | {"digest": str(outside)[:-5]}}))
    assert "names another folder" in cli("report", "--out", out, "--bundle", archive).err
    assert (outside.read_text(), archive.exists()) == (text, False)


def test_a_table_that_the_scores_do_not_give_is_named(cli, bundle, made, archive, tmp_path):
    repack(archive, {"towns/table.tex": bundle()["towns/table.tex"] + b"% edited"})
    assert (
        "own, as they may under another version: towns/table.tex."
        in cli("report", "--from", archive, "--out", tmp_path / "elsewhere").out
    )
