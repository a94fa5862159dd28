"""Write a bundle, and rebuild its tables. `given` holds the fields of a `ReportRequest` that the user has set."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_type_hints

import tomlkit
from rich.console import Console
from rich.filesize import decimal

from bench.console import plain_console
from bench.judging.stored import stored_protocols
from bench.report.derived import REMEMBERED
from bench.report.request import ReportRequest, write_reports
from bench.report.supplement import add_results, readme
from bench.request import flag, several
from bench.store.archives import MANIFEST, pack, require_plain_names, require_room_for_archive, unpacked
from bench.store.formats import read_json, write_json
from bench.store.paths import paths_in, renamed
from bench.store.scores import ScoreStore
from tasks.errors import InputError
from tasks.files import write_text
from tasks.own_data import task_name
from tasks.schema import convert
from tasks.task_files import read_toml

Flags = dict[str, Any]
_STORED = ("runs", "sets", "inputs")


def write_bundle(archive: Path, out: Path, given: Flags, console: Console, *, examples: bool, with_code: bool) -> None:
    """Make the archive's tables from its own copy of the scores, so that they are the ones that a reader rebuilds."""
    if archive.suffix.lower() != ".zip":
        raise InputError(f"--bundle takes a file's name that ends in .zip, such as supplement.zip, not {archive}.")
    require_room_for_archive(archive)
    require_plain_names(out)
    if not (protocols := write_reports(out, ReportRequest(**given), console, examples=examples)):
        raise InputError("--bundle needs a report. Select a protocol with --protocol ID.")
    flags, quiet = dict(given), plain_console()
    if "task" in flags:  # it may be a file of this machine
        flags["task"] = ",".join(dict.fromkeys(protocol.task for protocol in stored_protocols(out, flags["task"])))
    if "suite" not in flags and len({(protocol.task, protocol.id) for protocol in protocols}) == 1:
        flags["protocol"] = protocols[0].id  # others may come with it, for a curve
    paths = paths_in([entry.settings for protocol in protocols for entry in ScoreStore(out).records(protocol)])
    with TemporaryDirectory() as temporary, quiet.capture():
        folder = Path(temporary)
        commands, notes = add_results(out, protocols, folder, with_code=with_code)
        if "table" in flags:
            flags["table"] = list(_copy_table_files(flags["table"], folder, paths))
        write_json(folder / MANIFEST, {"report": (flags := renamed(flags, paths))})
        for part in _whole_report(_stored_flags(folder, folder)):
            write_reports(folder, ReportRequest(**part), quiet)
        shutil.rmtree(folder / REMEMBERED, ignore_errors=True)
        reports = list(map(_as_arguments, _whole_report(flags)))
        write_text(folder / "README.md", readme(folder, archive.name, reports, commands, notes))
        pack(folder, archive)
    written = f"Wrote the bundle {archive} ({decimal(archive.stat().st_size)})."
    console.print("\n".join(["", *(f"Note: {note}" for note in notes), written]))


def rebuild(archive: Path, out: Path, given: Flags, console: Console) -> None:
    """A failure leaves `out` as it was, so that the next archive can go there."""
    if out.is_symlink() or ((existed := out.exists()) and (not out.is_dir() or any(out.iterdir()))):
        raise InputError(f"--from unpacks into a new or empty folder, and {out} is not one. Give another --out.")
    try:
        with unpacked(archive) as folder:
            flags = _stored_flags(folder, out) | given
            for name in _STORED:
                if (folder / name).is_dir():
                    shutil.copytree(folder / name, out / name)
            for part in _whole_report(flags):
                write_reports(out, ReportRequest(**part), console)
            if not given:
                console.print(_compared(folder, out))
    except BaseException:
        for made in list(out.iterdir()) if existed else [out]:
            shutil.rmtree(made, ignore_errors=True)
        raise


def _whole_report(flags: Flags) -> list[Flags]:
    """--table writes only its own table, and a bundle has the others too."""
    return [flags | {"table": ()}, flags] if flags.get("table") else [flags]


def _copy_table_files(tables: Sequence[str], folder: Path, paths: dict[str, str]) -> Iterator[str]:
    """Copy their keys, without comments and the folders in a task's or a method's name. Yields their places."""
    for path in map(Path, tables):
        keys, place = renamed(read_toml(path.expanduser()), paths), f"inputs/report/{path.name}"
        write_text(folder / place, tomlkit.dumps(keys | ({"task": task_name(keys["task"])} if "task" in keys else {})))
        yield place


def _as_arguments(flags: Flags) -> list[str]:
    pairs = ((name, value) for name, values in flags.items() for value in several(values))
    return [part for name, value in pairs for part in (flag(name), str(value))]


def _stored_flags(folder: Path, out: Path) -> Flags:
    """Read the flags of the bundle in `folder`, with its files as they will lie in `out`. They may name no other."""
    kinds, flags = get_type_hints(ReportRequest), {}
    for name, value in convert(dict, read_json(folder / MANIFEST).get("report"), f"{MANIFEST}'s report").items():
        if name not in kinds:
            raise InputError(f"The bundle needs report --{name}, which this release does not take from a bundle.")
        flags[name] = convert(kinds[name], value, f"the bundle's --{name}")
    for name in (tables := flags.get("table", ())):
        if not name.startswith("inputs/") or ".." in Path(name).parts or not (folder / name).is_file():
            raise InputError(f"The bundle's report needs {name!r}, which is not one of its files.")
    return flags | {"table": tuple(str(out / name) for name in tables)}


def _compared(folder: Path, out: Path) -> str:
    names = [path.relative_to(folder) for kind in ("tex", "md", "csv") for path in folder.glob(f"*/**/*.{kind}")]
    tables = sorted(name for name in names if name.parts[0] not in _STORED)

    def is_same(name: Path) -> bool:
        return (out / name).is_file() and (out / name).read_bytes() == (folder / name).read_bytes()

    if differing := [name.as_posix() for name in tables if not is_same(name)]:
        return f"These differ from the bundle's own, as they may under another version: {', '.join(differing)}."
    return f"All {len(tables)} files of tables are the same as the bundle's own."
