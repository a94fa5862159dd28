"""Choose among the stored protocols."""

from dataclasses import replace
from pathlib import Path

from bench.judging.strongest import strongest_protocol
from bench.store.scores import Protocol, ScoreStore
from tasks.coarse import CoarseRule
from tasks.errors import InputError, unknown
from tasks.own_data import task_name

STRONGEST = "strongest"  # in place of a protocol's id


def with_rule(protocol: Protocol, rule: CoarseRule | None) -> Protocol:
    """The protocol under another coarse rule, for one command. The stored rule stays as it is."""
    return replace(protocol, coarse_rule=rule) if rule else protocol


def stored_protocols(out: Path, task: str | None) -> list[Protocol]:
    """List the protocols of the task, or of every task. The one last run comes first."""
    if not (stored := ScoreStore(out).protocols()):
        raise InputError(f"There are no stored runs in {out}. Use the run command first, or pass --out.")
    if task is None:
        return stored
    tasks = sorted({one.task for one in stored})
    if (name := task if task in tasks else task_name(task)) not in tasks:
        raise unknown("stored task", name, tasks)
    return [one for one in stored if one.task == name]


def one_protocol(out: Path, task: str | None, protocol: str | None) -> Protocol:
    """Select a protocol, by default the one last run."""
    stored = stored_protocols(out, task)
    if protocol not in (None, STRONGEST) and not (stored := [one for one in stored if one.id == protocol]):
        raise unknown("protocol", str(protocol), [STRONGEST, *(one.id for one in stored_protocols(out, task))])
    if len(tasks := sorted({one.task for one in stored})) > 1:
        raise InputError(f"{out} holds several tasks. Choose one with --task: {', '.join(tasks)}.")
    return strongest_protocol(ScoreStore(out), stored) if protocol == STRONGEST else stored[0]
