"""From --methods and --set to the methods to compare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from bench.names import BASELINE
from bench.request import is_plugin_file, listed, several
from methods import BiasModel, Method, plugins
from methods.bias.base import bias_name
from methods.registry import GROUPS, find_method, registered
from tasks import InputError, Task
from tasks.errors import unknown


@dataclass(frozen=True)
class Entry:
    """One line of a table: a method with its settings."""

    method: Method
    required: bool  # named by the user, so it may not be skipped
    fixed: tuple[str, ...] = ()  # the settings that the user gave
    selection: str = ""  # if it was tuned, a sentence that says how
    contaminated: Sequence[str] = ()  # the test sets that its tuning has seen rows of
    recipe: Mapping[str, Any] = field(default_factory=dict)  # a tuned rate or epochs, in place of the experiment's
    group_labels: bool = False  # whether its tuning read them

    @property
    def name(self) -> str:
        return self.method.name + self.method.changes()

    @property
    def fixed_settings(self) -> dict[str, object]:
        return {name: getattr(self.method, name) for name in self.fixed}


def choose_methods(names: Sequence[str], task: Task, offered: Sequence[str] = ()) -> list[Entry]:
    """`names` are of methods, groups and plug-in files. `offered` methods run like a group's: if they can."""
    files = {name: plugins.load_file(Path(name)) for name in names if is_plugin_file(name)}
    required = {BASELINE: True}  # every table measures against it
    for member in offered:
        required.setdefault(task.stand_ins.get(member, member), False)
    for name in names:
        if name.lower() in GROUPS:
            for member in GROUPS[name.lower()]:
                required.setdefault(task.stand_ins.get(member, member), False)
        else:
            required |= dict.fromkeys(files.get(name, [name.lower()]), True)
    return [Entry(named_method(name), needed) for name, needed in required.items()]


def class_names(**keywords: object) -> dict[str, list[object]]:
    """The values of `methods` and `bias`, with each class offered under its name, and replaced by that."""
    plugins.forget_digests()  # a cell may have been edited since the last call
    classes: dict[str, type] = {}

    def named(keyword: str, value: object) -> object:
        if isinstance(value, Method):
            raise InputError(
                f"{keyword} takes the class {type(value).__name__}, not an object of it. "
                'Give its settings as set={"METHOD.SETTING": value}.'
            )
        if not isinstance(value, type):
            return value
        if classes.setdefault(name := plugins.load_class(value), value) is not value:
            raise InputError(f"Two different classes are called {name}. Rename one.")
        return bias_name(value()) if keyword == "bias" and issubclass(value, BiasModel) else name

    return {key: [named(key, item) for item in several(items)] for key, items in keywords.items() if items is not None}


def named_method(name: str) -> Method:
    """A built-in or loaded method, or an installed package's."""
    if name not in registered():
        if name not in (installed := plugins.installed()):
            raise unknown("method", name, [*GROUPS, *registered(), *installed, "the path of a .py file"])
        plugins.load_installed(installed[name])
    try:
        method = find_method(name)
        method.search_space()  # a plug-in's fault in these would otherwise show only after training
        method.alternatives()
    except Exception as error:
        raise InputError(f"The method {name} cannot be made. {plugins.explain(error)}.") from None
    return method


def apply_settings(tables: Sequence[Sequence[Entry]], assignments: Sequence[str]) -> list[list[Entry]]:
    """Apply each METHOD.SETTING=VALUE in every table that has the method. Each combination of values is an entry."""
    methods = {entry.method.name: entry.method for entries in tables for entry in entries}
    typed: dict[str, dict[str, list[str]]] = {name: {} for name in methods}
    for assignment in assignments:
        target, equals, value = assignment.partition("=")
        name, dot, setting = target.strip().partition(".")
        name, setting = name.lower(), setting.replace("-", "_")
        if not (equals and dot):
            raise InputError(f"--set takes METHOD.SETTING=VALUE, such as poe.alpha=0.5, not {assignment!r}.")
        if name not in methods:
            named_method(name)
            raise InputError(
                f"--set {assignment} has no effect: this run does not include {name}. Add it to --methods."
            )
        setting = setting if setting in methods[name].settings() else setting.lower()
        typed[name].setdefault(setting, []).extend(_values(methods[name], setting, value.strip()))
    return [[new for entry in entries for new in _variants(entry, typed[entry.method.name])] for entries in tables]


def _values(method: Method, setting: str, typed: str) -> list[str]:
    """Commas list values, unless the setting can be the whole text, as a string or a list can."""
    try:
        method.with_settings({setting: typed})
    except InputError:
        return listed([typed]) or [typed]
    return [typed]


def _variants(entry: Entry, typed: Mapping[str, Sequence[str]]) -> list[Entry]:
    if not typed:
        return [entry]
    combinations = (dict(zip(typed, values, strict=True)) for values in product(*typed.values()))
    methods = map(entry.method.with_settings, combinations)
    distinct = {method.changes(): method for method in methods}  # 2 and 2.0 are one entry
    return [Entry(method, True, (*entry.fixed, *typed)) for method in distinct.values()]
