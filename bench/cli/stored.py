"""The options that choose among stored results, for the commands that read them."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from bench import names
from tasks import coarse
from tasks.errors import InputError, unknown

if TYPE_CHECKING:
    from bench.store.scores import Protocol

STRONGEST = "strongest"  # in place of a protocol's id
Out = Annotated[Path, Option(help="The results folder.")]
OneTask = Annotated[str | None, Option(help="A task's name or file. Needed if several have results.")]
OneProtocol = Annotated[str | None, Option(help="A protocol's id, or strongest. Default: the task's one last run.")]
Test = Annotated[names.Test, Option(help="crossed sees the noise of seeds and of test rows, the others of seeds only.")]
CoarseRule = Annotated[
    coarse.CoarseRule | None,
    Option(
        help="For a test set with coarser labels, such as HANS: argmax merges the best label, and sum adds the "
        "probabilities first. Default: the task's."
    ),
]


def with_rule(protocol: "Protocol", rule: coarse.CoarseRule | None) -> "Protocol":
    """For one command. The stored rule stays as it is."""
    return replace(protocol, coarse_rule=rule) if rule else protocol


def stored_protocols(out: Path, task: str | None) -> list["Protocol"]:
    """Of the task, or of every task. The one last run comes first."""
    from bench.store.scores import ScoreStore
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
    """By default the one last run."""
    from bench.judging.strongest import strongest_protocol
    from bench.store.scores import ScoreStore

    stored = stored_protocols(out, task)
    if protocol not in (None, STRONGEST) and not (stored := [one for one in stored if one.id == protocol]):
        raise unknown("protocol", str(protocol), [STRONGEST, *(one.id for one in stored_protocols(out, task))])
    if len(tasks := sorted({one.task for one in stored})) > 1:
        raise InputError(f"{out} holds several tasks. Choose one with --task: {', '.join(tasks)}.")
    return strongest_protocol(ScoreStore(out), stored) if protocol == STRONGEST else stored[0]
