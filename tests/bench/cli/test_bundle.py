import io
import json
import shlex
import shutil
import tomllib
from dataclasses import replace
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest

from bench.store.scores import MethodRecord
from tests.bench.report.made_up import ERRORS, GOLD, MadeUp
from tests.support import PEOPLE, ROOT, TOWNS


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
    plugin.write_text(code := (ROOT / "examples/hinge_poe.py").read_text() + f"# tried in {tmp_path}/notes.txt\n")
    layout.write_text('digits = 2\nrows = { bert = "Plain" }\n')
    flags = ["--methods", f"{plugin},clever-oracle", "--bias", "words", "--seeds", 1, "--executor", "inline"]
    assert cli("run", "--task", child, "--out", out, *flags).status == 0
    plugin.write_text("edited since")
    found = bundle("--task", child, "--table", layout, "--test", "welch")

    everything = b"\n".join([*map(str.encode, found), *found.values()])
    for private in (str(tmp_path.parent), tmp_path.name, "old river", f"{PEOPLE[0]} only", "lives"):
        assert private.encode() not in everything
        assert private.encode("utf-32-le") not in everything
    assert not any(f"in {town}".encode() in everything for town in TOWNS)
    inputs = {name.rpartition("/")[2]: name for name in found if name.startswith("inputs/")}
    assert inputs.keys() == {"child.toml", "towns.toml", "mine.py", "main.toml"}
    assert found[inputs["mine.py"]].decode() == code.replace(f"{tmp_path}/", "")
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
    protocol = json.loads(bundle()[name := "runs/scores/towns/p1/protocol.json"])
    monkeypatch.setattr("bench.store.archives.MOST_BYTES", 2 * 10**6)
    whole, elsewhere = archive.read_bytes(), tmp_path / "elsewhere"
    for changes, cause in [
        ({"../escaped": ""}, "outside its folder"),
        ({str(tmp_path / "escaped"): ""}, "outside its folder"),
        ({name: json.dumps(protocol | {"task": "../escaped"})}, "names another folder"),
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
        assert not [*tmp_path.glob("escaped*"), *tmp_path.glob("elsewhere")]


def test_a_table_that_the_scores_do_not_give_is_named(cli, bundle, made, archive, tmp_path):
    repack(archive, {"towns/table.tex": bundle()["towns/table.tex"] + b"% edited"})
    assert (
        "own, as they may under another version: towns/table.tex."
        in cli("report", "--from", archive, "--out", tmp_path / "elsewhere").out
    )
