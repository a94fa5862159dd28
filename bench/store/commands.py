"""The commands that made a folder's results, each with its task files and plug-ins as they were then."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from bench.store.formats import Damaged, read_json, write_json
from bench.store.paths import last_part, without_local_folders
from tasks.errors import InputError
from tasks.files import digest
from tasks.schema import from_table


@dataclass(frozen=True)
class Planned:
    fingerprint: str
    seeds: int


@dataclass(frozen=True)
class Command:
    """One command. Its arguments hold no path of the machine, and name files as `task_files` and `plugins` do."""

    arguments: tuple[str, ...]  # after `python -m bench`
    protocol: str
    rows: dict[str, Planned]  # by the method's name in the table
    task_files: dict[str, dict]  # type: ignore[type-arg]  # each one's keys
    plugins: dict[str, str]  # each file's text
    notes: tuple[str, ...]  # what was changed or left out of those files
    last_run: str


def save_command(out: Path, task: str, command: Command) -> None:
    """A command that is repeated takes the place of its earlier record."""
    content = asdict(command)
    write_json(_folder(out, task) / f"{digest([command.arguments, command.protocol, content['rows']])}.json", content)


def stored_commands(out: Path, task: str) -> list[Command]:
    """List a task's commands, the earliest first."""
    found = []
    for path in _folder(out, task).glob("*.json"):
        content = read_json(path)
        try:
            found.append(from_table(Command, content))
        except InputError as error:
            raise Damaged(path, str(error).rstrip(".")) from None
    return sorted(found, key=lambda command: command.last_run)


def shared_keys(keys: dict[str, Any]) -> dict[str, Any]:
    """A task file's keys without folders, download addresses and the thesaurus, which may hold words of the data."""
    names: dict[str, list[str]] = {}

    def short(path: str) -> str:
        """Two files of one name stay apart, as train.csv and 2/train.csv."""
        namesakes = names.setdefault(name := last_part(path), [])
        namesakes += [] if path in namesakes else [path]
        return f"{number}/{name}" if (number := namesakes.index(path) + 1) > 1 else name

    def shared(content: Any, key: str) -> Any:
        if isinstance(content, list):
            return [shared(item, key) for item in content]
        if isinstance(content, dict) and not (key == "sources" and "hub" in content):
            return {name: shared(value, name) for name, value in content.items() if (key, name) != ("sources", "url")}
        if isinstance(content, str) and key in ("files", "beside", "snippets", "subfolder"):
            return short(content)
        is_model = key == "model" or (key == "bias" and ":" in str(content))
        return without_local_folders(content) if isinstance(content, str) and is_model else content

    return shared({name: value for name, value in keys.items() if name != "thesaurus"}, "")


def _folder(out: Path, task: str) -> Path:
    return out / "runs" / "commands" / task
