"""Choose among the stored protocols."""

from dataclasses import replace
from pathlib import Path

from bench.judging.strongest import strongest_protocol
from bench.request import listed
from bench.store.scores import Protocol, ScoreStore
from tasks.coarse import CoarseRule
from tasks.errors import InputError, unknown
from tasks.own_data import task_name

STRONGEST = "strongest"  # in place of a protocol's id


def stored_protocols(out: Path, task: str | None, rule: CoarseRule | None = None) -> list[Protocol]:
    """List the protocols of the tasks named, or of all, the one last run first. `rule` holds for one command only."""
    stored = [replace(protocol, coarse_rule=rule or protocol.coarse_rule) for protocol in ScoreStore(out).protocols()]
    if not stored:
        raise InputError(f"There are no stored runs in {out}. Use the run command first, or pass --out.")
    if task is None:
        return stored
    tasks = sorted({protocol.task for protocol in stored})
    given = [task] if task in tasks or Path(task).expanduser().is_file() else listed([task])
    for name in (names := [name if name in tasks else task_name(name) for name in given or [task]]):
        if name not in tasks:
            raise unknown("stored task", name, tasks)
    return [protocol for protocol in stored if protocol.task in names]


def chosen_protocols(out: Path, task: str | None, choice: str | None, rule: CoarseRule | None = None) -> list[Protocol]:
    """Select a protocol of each task: by its id, the strongest, or by default the one last run."""
    stored, by_task = stored_protocols(out, task, rule), dict[str, list[Protocol]]()
    for protocol in reversed(stored):
        if choice in (None, STRONGEST, protocol.id):
            by_task.setdefault(protocol.task, []).insert(0, protocol)
    if not by_task:
        raise unknown("protocol", str(choice), [STRONGEST, *(protocol.id for protocol in stored)])
    return [strongest_protocol(ScoreStore(out), own) if choice == STRONGEST else own[0] for own in by_task.values()]


def one_protocol(out: Path, task: str | None, choice: str | None, rule: CoarseRule | None = None) -> Protocol:
    if len(found := chosen_protocols(out, task, choice, rule)) > 1:
        tasks = sorted(protocol.task for protocol in found)
        raise InputError(f"{out} holds several tasks. Choose one with --task: {', '.join(tasks)}.")
    return found[0]
