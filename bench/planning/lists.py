"""How flags list tasks and methods. `submit` reads them too, so this imports no torch."""

from collections.abc import Sequence
from pathlib import Path

from tasks import InputError, Task


def listed(flags: Sequence[str]) -> list[str]:
    return [name.strip() for flag in flags for name in flag.split(",") if name.strip()]


def task_names(typed: str) -> list[str]:
    if Path(typed).expanduser().is_file():  # its name may hold a comma
        return [typed]
    if not (names := listed([typed])):
        raise InputError("--task is empty. Give a built-in task or a file, or several separated by commas.")
    return list(dict.fromkeys(names))


def added_sets(flags: Sequence[str]) -> list[str]:
    return [name for flag in flags for name in ([flag] if Path(flag).expanduser().is_file() else listed([flag]))]


def task_bias(task: Task) -> str:
    """A file that a task file names as its bias model lies beside it."""
    return str(task.folder / Path(task.bias).expanduser()) if task.folder and is_plugin_file(task.bias) else task.bias


def is_plugin_file(name: str) -> bool:
    return name.lower().endswith(".py")
