"""Record a command as it runs, since its task file and plug-ins may be edited before its results are bundled."""

import ast
import linecache
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from inspect import isfunction
from pathlib import Path
from typing import Any

from bench.planning.stages import Trial
from bench.request import several
from bench.store.commands import Command, Planned, save_command, shared_keys
from bench.store.paths import paths_in, renamed, without_local_folders
from methods import Method
from methods.bias.base import bias_of
from methods.plugins.loading import executed
from methods.plugins.sources import PluginCode
from tasks import Task
from tasks.files import digest
from tasks.task_files import read_toml

# A flag is recorded if it is a number or a switch, or if it is listed here.
WORD_FLAGS = (
    *("claim", "evidence", "text", "label", "group", "attribute", "suite", "plant", "plant-in", "rule"),
    *("preset", "select", "architecture", "bias-head", "executor", "precision", "log", "head", "labels", "first"),
)
FILE_FLAGS = ("task", "methods", "bias", "also-test", "model", "set")
_REPEATED = ("set", "also-test")  # other flags list their values with commas
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)


def record_command(
    out: Path, command: str, flags: Mapping[str, Any], task: Task, protocol: str, trials: Sequence[Trial]
) -> None:
    """`flags` are those that the user gave, by the names of a request's fields."""
    paths = paths_in([trial.method.settings() for trial in trials])
    inputs = _Inputs({path: without_local_folders(path) for path in paths})
    for work in {type(work) for trial in trials for work in (trial.method, bias_of(trial.method)) if work}:
        inputs.add_class(work)
    if task.file:
        inputs.add_task_file(task.file)
    arguments = command, *(part for name, value in flags.items() for part in inputs.flag(name, value))
    entries = {
        renamed(trial.method.name + trial.method.changes(), paths): Planned(trial.fingerprint, trial.seed)
        for trial in sorted(trials, key=lambda trial: trial.seed)
    }
    now, notes = datetime.now(UTC).isoformat(timespec="microseconds"), tuple(sorted(inputs.notes))
    save_command(out, task.name, Command(arguments, protocol, entries, inputs.task_files, inputs.plugins, notes, now))


class _Inputs:
    """Each plug-in and task file gets a folder named after its content, so that no two versions collide."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        self.task_files: dict[str, dict[str, Any]] = {}
        self.plugins: dict[str, str] = {}
        self.notes: set[str] = set()
        self._settings = settings  # each that is a path, with its short form
        self._places: dict[str, str] = {}  # by a file's real path
        self._cells: dict[str, str] = {}  # by a method's name

    def flag(self, parameter: str, value: object) -> list[str]:
        name = parameter.replace("_", "-")
        if value is None or isinstance(value, bool):
            return [f"--{name}"] if value else []
        if name in FILE_FLAGS:
            values = [self._cells.get(str(item)) or self._value(item) for item in several(value)]
        elif name in WORD_FLAGS or isinstance(value, int | float):
            values = list(map(str, several(value)))
        else:
            values = ["DATA"] if name == "data-dir" else []
        values = values if name in _REPEATED else [",".join(values)]
        return [part for item in values if item for part in (f"--{name}", item)]

    def add_class(self, work: type[Method]) -> None:
        """Add the files that define it. A notebook's class was named in a flag, and its file takes that place."""
        for cls in reversed(work.__mro__):
            if source := executed.get(cls.__module__):
                self._add_plugin(source)
            elif issubclass(cls, Method) and not cls.__module__.startswith("methods."):
                self._cells[work.name] = self._cells[work.name.removesuffix("-only")] = self._add_cell(cls)

    def add_task_file(self, path: Path) -> str:
        keys = read_toml(path)
        if str(keys.get("extends")).lower().endswith(".toml"):
            keys["extends"] = _from_beside(self.add_task_file(path.parent / Path(keys["extends"]).expanduser()))
        if str(keys.get("bias")).lower().endswith(".py"):
            place = self._places.get(_real(path.parent / Path(keys["bias"]).expanduser()))
            keys["bias"] = _from_beside(place) if place else Path(keys["bias"]).name
        keys = shared_keys(keys)
        place = self._places[_real(path)] = f"{_folder(keys)}/{path.name}"
        self.task_files[place] = keys
        return place

    def _value(self, value: object) -> str:
        text = renamed(str(value), self._settings)
        parts = [text] if os.access(_real(text), os.F_OK) else re.split(r"(\s*,\s*|^\s*[\w.+-]+\s*=\s*)", text)
        return "".join(self._places.get(_real(part)) or without_local_folders(part) for part in parts)

    def _add_plugin(self, source: PluginCode) -> str:
        folder, name = _folder(source.digests), Path(source.file).name
        self.plugins |= {f"{folder}/{file}": text for file, text in {name: source.text, **source.helpers}.items()}
        self.notes |= {f"{name}: its data file {file} is left out." for file in source.data}
        place = self._places[_real(source.file)] = f"{folder}/{name}"
        return place

    def _add_cell(self, cls: type) -> str:
        """A class of a notebook or a script. Their other statements may hold data, and are left out."""
        if not (text := next(_definitions_beside(cls), "")):
            self.notes.add(f"The code of the class {cls.__name__} could not be read, and is missing.")
            return ""
        name = f"{cls.__name__}.py"
        self.notes.add(f"{name} has only the imports, functions and classes of the cell or file that defined it.")
        return self._add_plugin(PluginCode(name, text))


def _definitions_beside(cls: type) -> Iterator[str]:
    """A cell has no file, but Python keeps its lines for tracebacks."""
    for function in filter(isfunction, vars(cls).values()):
        lines = linecache.getlines(function.__code__.co_filename)
        with suppress(SyntaxError):
            nodes = [node for node in ast.parse("".join(lines)).body if isinstance(node, _DEFINITIONS)]
            if any(isinstance(node, ast.ClassDef) and node.name == cls.__name__ for node in nodes):
                yield "\n\n".join(map(ast.unparse, nodes)) + "\n"


def _real(path: str | Path) -> str:
    return os.path.realpath(os.path.expanduser(path))  # noqa: PTH111


def _folder(content: object) -> str:
    return f"inputs/{digest(content)[:8]}"


def _from_beside(place: str) -> str:
    """Name the place as a file in another of the inputs' folders does."""
    return "../" + place.removeprefix("inputs/")
