"""The commands that made a folder's results, each with its task files and plug-ins as they were then."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from bench.store.formats import naming_damage, read_json, write_json
from tasks.files import digest


@dataclass(frozen=True)
class Command:
    """It holds no path of the machine. Its arguments name files as `task_files` and `plugins` do."""

    arguments: list[str]  # after `python -m bench`
    protocol: str
    rows: dict[str, dict[str, Any]]  # by the row's name: its `fingerprint` and `seeds`
    task_files: dict[str, dict[str, Any]]  # each one's keys
    plugins: dict[str, str]  # each file's text
    notes: list[str]  # what was changed or left out
    last_run: str


def save_command(out: Path, task: str, command: Command) -> None:
    """A command that is repeated takes the place of its earlier record."""
    name = digest([command.arguments, command.protocol, command.rows])
    write_json(_folder(out, task) / f"{name}.json", asdict(command))


def stored_commands(out: Path, task: str) -> list[Command]:
    """The earliest first."""
    found = []
    for path in _folder(out, task).glob("*.json"):
        with naming_damage(path):
            found.append(Command(**read_json(path)))
    return sorted(found, key=lambda command: command.last_run)


def _folder(out: Path, task: str) -> Path:
    return out / "runs" / "commands" / task
