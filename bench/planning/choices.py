"""From --methods and --set to the methods to compare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from bench.names import BASELINE
from bench.planning.lists import is_plugin_file, listed
from methods import Method, plugins
from methods.registry import GROUPS, find_method, registered
from tasks import InputError, Task
from tasks.errors import unknown


@dataclass(frozen=True)
class Choice:
    method: Method
    required: bool  # named by the user, so it may not be skipped
    fixed: tuple[str, ...] = ()  # the settings that the user gave
    selection: str = ""  # if it was tuned, a sentence that says how
    contaminated: Sequence[str] = ()  # the test sets that its tuning has seen rows of
    recipe: Mapping[str, Any] = field(default_factory=dict)  # a tuned rate or epochs, in place of the experiment's
    group_labels: bool = False  # whether its tuning read them

    @property
    def fixed_settings(self) -> dict[str, object]:
        return {name: getattr(self.method, name) for name in self.fixed}


def choose_methods(flags: Sequence[str], task: Task, offered: Sequence[str] = ()) -> list[Choice]:
    """`flags` hold names, groups and plug-in files. `offered` methods run like a group's: if they can."""
    names = listed(flags)
    if flags and not names:
        raise InputError("--methods is empty. Give all, or names separated by commas.")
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
    return [Choice(named_method(name), needed) for name, needed in required.items()]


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


def apply_settings(tables: Sequence[Sequence[Choice]], assignments: Sequence[str]) -> list[list[Choice]]:
    """Apply each METHOD.SETTING=VALUE in every table that has the method. Each combination of values is a row."""
    methods = {choice.method.name: choice.method for choices in tables for choice in choices}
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
    return [[row for choice in choices for row in _rows(choice, typed[choice.method.name])] for choices in tables]


def _values(method: Method, setting: str, typed: str) -> list[str]:
    """Commas list values, unless the setting can be the whole text, as a string or a list can."""
    try:
        method.with_settings({setting: typed})
    except InputError:
        return listed([typed]) or [typed]
    return [typed]


def _rows(choice: Choice, typed: Mapping[str, Sequence[str]]) -> list[Choice]:
    if not typed:
        return [choice]
    methods = [choice.method.with_settings(dict(zip(typed, one, strict=True))) for one in product(*typed.values())]
    distinct = {method.changes(): method for method in methods}  # 2 and 2.0 are one row
    return [Choice(method, True, (*choice.fixed, *typed)) for method in distinct.values()]
