"""Record a command as it runs, since its task file and plug-ins may be edited before its results are bundled."""

import ast
import linecache
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from inspect import isfunction
from pathlib import Path
from typing import Any, Protocol

from bench.store.commands import Command, save_command
from bench.store.local_paths import exists, own_name, without_folders, without_folders_in
from methods import Method
from methods.bias.base import bias_of
from methods.plugins.loading import executed
from methods.plugins.sources import PluginCode
from tasks import Task
from tasks.files import digest

_OF_THIS_MACHINE = ("out", "address")
_FLAG_NAMES = {"settings": "set"}
_REPEATED = ("set", "also-test")  # other flags list their values with commas
_LEFT_OUT_KEYS = {"thesaurus": "it may hold words of the data", "url": "it may name a private host"}
_FILE_KEYS = ("files", "beside", "snippets", "subfolder")
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)


class Trial(Protocol):
    """What the record asks of a planned trial."""

    @property
    def method(self) -> Method: ...

    @property
    def seed(self) -> int: ...

    @property
    def fingerprint(self) -> str: ...


def record_command(
    out: Path, command: str, flags: Mapping[str, Any], task: Task, protocol: str, trials: Sequence[Trial]
) -> None:
    """`flags` are those that the user gave, by the names of the command's parameters. A method may be a class."""
    inputs = _Inputs()
    for work in {type(one) for trial in trials for one in (trial.method, bias_of(trial.method)) if one}:
        inputs.add_class(work)
    if task.file:
        inputs.add_task_file(task.file)
    arguments = [command, *(part for name, value in flags.items() for part in inputs.flag(name, value))]
    rows = {
        without_folders(trial.method.name + trial.method.changes()): {
            "fingerprint": trial.fingerprint,
            "seeds": trial.seed,
        }
        for trial in sorted(trials, key=lambda trial: trial.seed)
    }
    now = datetime.now(UTC).isoformat(timespec="microseconds")
    notes = sorted(inputs.notes)
    save_command(out, task.name, Command(arguments, protocol, rows, inputs.task_files, inputs.plugins, notes, now))


class _Inputs:
    """Each plug-in and task file gets a folder named after its content, so that no two versions collide."""

    def __init__(self) -> None:
        self.task_files: dict[str, dict[str, Any]] = {}
        self.plugins: dict[str, str] = {}
        self.notes: set[str] = set()
        self._places: dict[Path, str] = {}

    def flag(self, parameter: str, value: object) -> list[str]:
        name = _FLAG_NAMES.get(parameter, parameter).replace("_", "-")
        if value is None or value is False or name in _OF_THIS_MACHINE:
            return []
        if value is True or name == "data-dir":
            return [f"--{name}", *([] if value is True else ["DATA"])]
        if isinstance(value, Mapping):
            value = [f"{key}={','.join(map(str, _listed(one)))}" for key, one in value.items()]
        values = [self._value(one) for one in _listed(value)]
        return [
            part for one in (values if name in _REPEATED else [",".join(values)]) if one for part in (f"--{name}", one)
        ]

    def add_class(self, work: type) -> str:
        """Returns the file that defines it, or nothing if it is built in."""
        places = []
        for cls in work.__mro__:
            if source := executed.get(cls.__module__):
                places.append(self._add_plugin(source))
            elif issubclass(cls, Method) and not cls.__module__.startswith("methods."):
                places.append(self._add_cell(cls))
        return next(iter(places), "")

    def add_task_file(self, path: Path) -> str:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if str(keys.get("extends")).lower().endswith(".toml"):
            keys["extends"] = _from_beside(self.add_task_file(path.parent / Path(keys["extends"]).expanduser()))
        if str(keys.get("bias")).lower().endswith(".py"):
            place = self._place_of(path.parent / Path(keys["bias"]).expanduser())
            keys["bias"] = _from_beside(place) if place else Path(keys["bias"]).name
        keys = self._shareable(keys, path.name)
        place = self._places[path.resolve()] = f"{_folder(keys)}/{path.name}"
        self.task_files[place] = keys
        return place

    def _shareable(self, content: Any, file: str, key: str = "") -> Any:
        if isinstance(content, list):
            return [self._shareable(item, file, key) for item in content]
        if isinstance(content, dict):
            left_out = content.keys() & _LEFT_OUT_KEYS.keys()
            self.notes |= {f"{file}: the key {name} is left out, as {_LEFT_OUT_KEYS[name]}." for name in left_out}
            return {name: self._shareable(one, file, name) for name, one in content.items() if name not in left_out}
        if key == "model" or (key in _FILE_KEYS and content.startswith(("/", "~", ".."))):
            return own_name(content)
        return content if key in ("extends", "bias") and content.startswith("../") else without_folders_in(content)

    def _value(self, value: object) -> str:
        if isinstance(value, Method):
            value = type(value)
        if isinstance(value, type):
            return self.add_class(value) or getattr(value, "name", value.__name__)
        if whole := self._place_of(Path(text := str(value))):
            return whole
        parts = [text] if exists(text) else re.split(r"(\s*[,=:]\s*|^\s+|\s+$)", text)
        return "".join(self._place_of(Path(part)) or own_name(part) for part in parts)

    def _place_of(self, path: Path) -> str:
        """Of a plug-in that was loaded or a task file that was added. Else nothing."""
        if path.suffix.lower() not in (".py", ".toml"):
            return ""
        path = path.expanduser().resolve()
        for source in reversed(executed.values()):
            if Path(source.file).resolve() == path:
                return self._add_plugin(source)
        return self._places.get(path, "")

    def _add_plugin(self, source: PluginCode) -> str:
        folder, name = _folder(source.digests), Path(source.file).name
        for file, text in {name: source.text, **source.helpers}.items():
            self.plugins[f"{folder}/{file}"] = shared = without_folders(text)
            if shared != text:
                self.notes.add(f"{file}: its paths are cut down to their last part.")
        return f"{folder}/{name}"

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


def _listed(value: object) -> Sequence[object]:
    return value if isinstance(value, list | tuple) else [value]


def _folder(content: object) -> str:
    return f"inputs/{digest(content)[:8]}"


def _from_beside(place: str) -> str:
    """As a file in another of the inputs' folders names it."""
    return "../" + place.removeprefix("inputs/")
