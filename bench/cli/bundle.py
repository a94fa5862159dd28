"""`report --bundle` and `report --from`. A bundle keeps the flags of `report` that decide its tables."""

import io
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer
from typer import Option

from bench.console import plain_console
from tasks.errors import InputError
from tasks.files import write_text

if TYPE_CHECKING:
    from bench.store.scores import Protocol

Report = Callable[..., list["Protocol"]]  # returns the protocols that it reported on
_ADDED = {
    "context": typer.Context,
    "bundle": Annotated[
        Path | None,
        Option(metavar="FILE.zip", help="Also write an archive for a paper's supplement, without the data's texts."),
    ],
    "with_code": Annotated[
        bool, Option("--with-code", help="Put your plug-ins, as you wrote them, and your task files in that archive.")
    ],
    "from_bundle": Annotated[
        Path | None,
        Option("--from", metavar="FILE.zip", help="Unpack such an archive into a new --out, and rebuild its tables."),
    ],
}
_KEPT = ("task", "protocol", "suite", "against", "test", "coarse_rule", "metric", "table")
_STORED = ("runs", "sets", "inputs")


def with_bundles(report: Report) -> Callable[..., None]:
    @wraps(report)
    def wrapped(
        context: typer.Context, bundle: Path | None, with_code: bool, from_bundle: Path | None, **values: Any
    ) -> None:
        given = [name for name in _KEPT if (source := context.get_parameter_source(name)) and source.name != "DEFAULT"]
        if bundle and from_bundle:
            raise InputError("--bundle writes an archive and --from reads one. Give one of them.")
        if with_code and not bundle:
            raise InputError("--with-code says what goes into an archive. Give --bundle too.")
        if bundle:
            _write(bundle.expanduser(), report, values, given, with_code=with_code)
        elif from_bundle:
            _rebuild(from_bundle.expanduser(), report, values, given)
        else:
            report(**values)

    added = (Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for name, kind in _ADDED.items())
    parameters = [*signature(report).parameters.values(), *added]
    wrapped.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    wrapped.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapped


def _write(archive: Path, report: Report, values: dict[str, Any], kept: list[str], *, with_code: bool) -> None:
    """The archive's tables are made from its own copy of the scores, so they are the ones that a reader rebuilds."""
    from tempfile import TemporaryDirectory

    from rich.filesize import decimal

    from bench.judging.stored import stored_protocols
    from bench.report.supplement import add_results, readme
    from bench.store.archives import MANIFEST, pack, require_plain_names, require_room_for_archive
    from bench.store.formats import write_json
    from bench.store.paths import paths_in, renamed
    from bench.store.scores import ScoreStore

    if archive.suffix.lower() != ".zip":
        raise InputError(f"--bundle takes a file's name that ends in .zip, such as supplement.zip, not {archive}.")
    require_room_for_archive(archive)
    require_plain_names(out := values["out"].expanduser())
    if not (protocols := report(**values)):
        raise InputError("--bundle needs a report. Select a protocol with --protocol ID.")
    chosen = {name: values[name] for name in kept}
    if "task" in chosen:  # it may be a file of this machine
        chosen["task"] = stored_protocols(out, chosen["task"])[0].task
    if "suite" not in chosen and len({(one.task, one.id) for one in protocols}) == 1:
        chosen["protocol"] = protocols[0].id  # others may come with it, for a curve
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        commands, notes = add_results(out, protocols, folder, with_code=with_code)
        paths = paths_in([row.settings for one in protocols for row in ScoreStore(out).records(one)])
        flags = renamed(
            chosen | ({"table": _copied(chosen["table"], folder, paths)} if "table" in chosen else {}), paths
        )
        write_json(folder / MANIFEST, {"report": flags})
        with redirect_stdout(io.StringIO()):
            own = _stored_flags(report, folder, folder) | {"out": folder, "examples": False}
            for one in _whole_report(values | own):
                report(**one)
        reports = list(map(_typed, _whole_report(flags)))
        write_text(folder / "README.md", readme(folder, archive.name, reports, commands, notes))
        pack(folder, archive)
    written = f"Wrote the bundle {archive} ({decimal(archive.stat().st_size)})."
    plain_console().print("\n".join(["", *(f"Note: {note}" for note in notes), written]))


def _whole_report(flags: dict[str, Any]) -> list[dict[str, Any]]:
    """--table writes only its own table, and a bundle has the others too."""
    return [flags | {"table": []}, flags] if flags.get("table") else [flags]


def _copied(tables: list[Path], folder: Path, paths: dict[str, str]) -> list[str]:
    """Copy the keys of table files, without their comments and the folders in a task's or a method's name."""
    import tomlkit

    from bench.store.paths import renamed
    from tasks.own_data import task_name
    from tasks.task_files import read_toml

    places = [f"inputs/report/{path.name}" for path in tables]
    for path, place in zip(tables, places, strict=True):
        keys = renamed(read_toml(path.expanduser()), paths)
        write_text(folder / place, tomlkit.dumps(keys | ({"task": task_name(keys["task"])} if "task" in keys else {})))
    return places


def _typed(flags: dict[str, Any]) -> list[str]:
    pairs = ((name, one) for name, value in flags.items() for one in (value if isinstance(value, list) else [value]))
    return [part for name, one in pairs for part in (f"--{name.replace('_', '-')}", str(one))]


def _rebuild(archive: Path, report: Report, values: dict[str, Any], given: list[str]) -> None:
    """A failure leaves --out as it was, so that the next archive can go there."""
    import shutil

    from bench.store.archives import unpacked

    out = values["out"].expanduser()
    if out.is_symlink() or ((existed := out.exists()) and (not out.is_dir() or any(out.iterdir()))):
        raise InputError(f"--from unpacks into a new or empty folder, and {out} is not one. Give another --out.")
    try:
        with unpacked(archive) as folder:
            flags = _stored_flags(report, folder, out) | {name: values[name] for name in given}
            for name in _STORED:
                if (folder / name).is_dir():
                    shutil.copytree(folder / name, out / name)
            for one in _whole_report(values | flags | {"examples": False}):
                report(**one)
            if not given:
                plain_console().print(_compared(folder, out))
    except BaseException:
        for made in list(out.iterdir()) if existed else [out]:
            shutil.rmtree(made, ignore_errors=True)
        raise


def _stored_flags(report: Report, folder: Path, out: Path) -> dict[str, Any]:
    """Of the bundle in `folder`, with its files as they will lie in `out`. They may name no other file."""
    from bench.store.archives import MANIFEST
    from bench.store.formats import read_json
    from tasks.schema import convert

    def in_bundle(name: str) -> Path:
        if not name.startswith("inputs/") or ".." in Path(name).parts or not (folder / name).is_file():
            raise InputError(f"The bundle's report needs {name!r}, which is not one of its files.")
        return out / name

    kinds = {name: get_args(one.annotation)[0] for name, one in signature(report).parameters.items()}
    flags = {}
    for name, value in convert(dict, read_json(folder / MANIFEST).get("report"), f"{MANIFEST}'s report").items():
        if name not in _KEPT:
            raise InputError(f"The bundle needs report --{name}, which this release does not take from a bundle.")
        is_files = name == "table"
        checked = convert(tuple[str, ...] if is_files else kinds[name], value, f"the bundle's --{name}")
        flags[name] = list(map(in_bundle, checked)) if is_files else checked
    return flags


def _compared(folder: Path, out: Path) -> str:
    names = [path.relative_to(folder) for kind in ("tex", "md", "csv") for path in folder.glob(f"*/**/*.{kind}")]
    tables = sorted(name for name in names if name.parts[0] not in _STORED)

    def is_same(name: Path) -> bool:
        return (out / name).is_file() and (out / name).read_bytes() == (folder / name).read_bytes()

    if differing := [name.as_posix() for name in tables if not is_same(name)]:
        return f"These differ from the bundle's own, as they may under another version: {', '.join(differing)}."
    return f"All {len(tables)} files of tables are the same as the bundle's own."
