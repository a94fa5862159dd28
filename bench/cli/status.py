"""The `status` command."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from bench.console import plain_console
from bench.wording import counted
from tasks.errors import InputError

if TYPE_CHECKING:
    from bench.store.sweeps import StageState, State, SweepRecord


def status(out: Annotated[Path, Option(help="The results folder.")] = Path("results")) -> None:
    """Show what is done, running, failed and waiting in a results folder."""
    from bench.store.sweeps import failure_log, sweeps

    console, runs = plain_console(), out.expanduser() / "runs"
    if not runs.is_dir():
        raise InputError(f"There are no runs in {out}. Use the run command first, or pass --out.")
    console.print(f"{counted(len(list(runs.glob('stages/[!.]*/run.json'))), 'training')} stored in {out}.")
    shown: set[str] = set()
    for record, alive in sweeps(runs):
        console.print("\n" + "\n".join(_describe(runs, record, alive)))
        shown.update(record.stages)
    if earlier := sorted({log.stem for log in runs.glob("failures/*.log")} - shown):
        console.print("\nFailed in earlier sweeps:")
        for name in earlier:
            console.print(f"  {name.rpartition('-')[0]}: {_failure(failure_log(runs, name))}")


def _describe(runs: Path, record: "SweepRecord", alive: bool) -> Iterator[str]:
    from bench.store.sweeps import failure_log

    groups: dict[State, dict[str, StageState]] = {"done": {}, "running": {}, "failed": {}, "waiting": {}}
    for name, entry in record.stages.items():
        state = entry.state
        if state == "running" and not alive:
            state = "waiting"
        elif state == "failed" and not failure_log(runs, name).is_file():  # another sweep has made up for it
            state = "done" if (runs / "stages" / name).is_dir() else "waiting"
        groups[state][name] = entry
    counts = ", ".join(f"{len(entries)} {state}" for state, entries in groups.items())
    started = record.started[:16].replace("T", " ")
    yield f"{record.task}, started {started} UTC, {'under way' if alive else 'ended'}: {counts}."
    for entry in groups["running"].values():
        yield f"  running  {entry.label}, {entry.share:.0%}"
    for name, entry in groups["failed"].items():
        yield f"  failed   {entry.label}: {_failure(failure_log(runs, name))}"
    waiting = sorted((entry.label.partition(" seed ") for entry in groups["waiting"].values()), key=lambda p: p[0])
    for kind, parts in groupby(waiting, key=lambda parts: parts[0]):
        seeds = " ".join(seed for _, _, seed in parts)
        yield f"  waiting  {kind}{f': seeds {seeds}' if seeds else ''}"
    if not alive and (groups["failed"] or waiting):
        yield "  The same command runs the rest."


def _failure(log: Path) -> str:
    cause = log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
    return f"{cause.rstrip('.')}. Log: {log}"
