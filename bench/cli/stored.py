"""The options that choose among stored results, for the commands that read them."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from bench.store.scores import Protocol


class TestName(StrEnum):
    CROSSED = "crossed"
    WELCH = "welch"
    PAIRED = "paired"


Out = Annotated[Path, Option(help="The results folder.")]
OneTask = Annotated[str | None, Option(help="A task's name or file. Needed if several have results.")]
OneProtocol = Annotated[str | None, Option(help="A protocol's id. Default: the task's one last run.")]
Test = Annotated[TestName, Option(help="crossed sees the noise of seeds and of test rows, the others of seeds only.")]


def stored_protocols(out: Path, task: str | None) -> list["Protocol"]:
    """Of the task, or of every task. The one last run comes first."""
    from bench.store.scores import ScoreStore
    from tasks.errors import InputError, unknown
    from tasks.own_data import task_name

    if not (stored := ScoreStore(out).protocols()):
        raise InputError(f"There are no stored runs in {out}. Use the run command first, or pass --out.")
    if task is None:
        return stored
    tasks = sorted({one.task for one in stored})
    if (name := task if task in tasks else task_name(task)) not in tasks:
        raise unknown("stored task", name, tasks)
    return [one for one in stored if one.task == name]


def one_protocol(out: Path, task: str | None, protocol: str | None) -> "Protocol":
    from tasks.errors import InputError, unknown

    stored = stored_protocols(out, task)
    if protocol is not None and not (stored := [one for one in stored if one.id == protocol]):
        raise unknown("protocol", protocol, [one.id for one in stored_protocols(out, task)])
    if len(tasks := sorted({one.task for one in stored})) > 1:
        raise InputError(f"{out} holds several tasks. Choose one with --task: {', '.join(tasks)}.")
    return stored[0]
