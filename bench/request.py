"""From what the user typed to the methods to compare."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.report.summary import BASELINE, CLAIM_ONLY
from methods import Method
from methods.registry import GROUPS, find_method
from tasks import InputError, Task

_ALWAYS = (BASELINE, CLAIM_ONLY)  # every table measures against the one and shows the other


@dataclass(frozen=True)
class Choice:
    method: Method
    required: bool  # named by the user, so it may not be skipped


def choose_methods(names: str, assignments: Sequence[str], task: Task) -> list[Choice]:
    listed = [name.strip().lower() for name in names.split(",") if name.strip()]
    if not listed:
        raise InputError("--methods is empty. Give all, or names separated by commas.")
    required = dict.fromkeys(_ALWAYS, True)
    for name in listed:
        if name in GROUPS:
            for member in GROUPS[name]:
                required.setdefault(task.stand_ins.get(member, member), False)
        else:
            required[name] = True
    methods = {name: find_method(name) for name in required}

    for assignment in assignments:
        target, equals, value = assignment.partition("=")
        name, dot, setting = target.strip().lower().partition(".")
        if not (equals and dot):
            raise InputError(f"--set takes METHOD.SETTING=VALUE, such as poe.alpha=0.5, not {assignment!r}.")
        if name not in methods:
            find_method(name)
            raise InputError(
                f"--set {assignment} has no effect: this run does not include {name}. Add it to --methods."
            )
        methods[name] = methods[name].with_settings({setting.replace("-", "_"): value.strip()})
        required[name] = True
    return [Choice(methods[name], required[name]) for name in methods]
