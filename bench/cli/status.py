"""The `status` command."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from bench.console import plain_console
from bench.names import SCORED
from bench.wording import counted
from tasks.errors import InputError

if TYPE_CHECKING:
    from bench.store.sweeps import SweepRecord


def status(out: Annotated[Path, Option(help="The results folder.")] = Path("results")) -> None:
    """Show what is done, running, failed and waiting in a results folder."""
    from bench.store.sweeps import sweeps

    console, runs = plain_console(), out.expanduser() / "runs"
    if not runs.is_dir():
        raise InputError(f"There are no runs in {out}. Use the run command first, or pass --out.")
    trainings = [path for path in runs.glob("stages/[!.]*/run.json") if not path.match(f"{SCORED}-seed0-*/*")]
    console.print(f"{counted(len(trainings), 'training')} stored in {out}.")
    failures = {log.stem: _failure(log) for log in sorted(runs.glob("failures/*.log"))}
    earlier = set(failures)
    for record, alive in sweeps(runs):
        console.print("\n" + "\n".join(_describe(record, alive, failures)))
        earlier -= record.stages.keys()
    if earlier:
        console.print("\nFailed in earlier sweeps:")
        for name in sorted(earlier):
            console.print(f"  {name.rpartition('-')[0]}: {failures[name]}")


def _describe(record: "SweepRecord", alive: bool, failures: dict[str, str]) -> Iterator[str]:
    states = ("done", "running", "failed", "waiting")
    groups = {state: {name: stage for name, stage in record.stages.items() if stage.state == state} for state in states}
    counts = ", ".join(f"{len(stages)} {state}" for state, stages in groups.items())
    started = record.started[:16].replace("T", " ")
    yield f"{record.task}, started {started} UTC, {'under way' if alive else 'ended'}: {counts}."
    for stage in groups["running"].values():
        yield f"  running  {stage.label}, {stage.share:.0%}"
    for name, stage in groups["failed"].items():
        yield f"  failed   {stage.label}: {failures.get(name, '')}"
    waiting = sorted((stage.label.partition(" seed ") for stage in groups["waiting"].values()), key=lambda p: p[0])
    for kind, parts in groupby(waiting, key=lambda parts: parts[0]):
        seeds = " ".join(seed for _, _, seed in parts)
        yield f"  waiting  {kind}{f': seeds {seeds}' if seeds else ''}"
    if not alive and (groups["failed"] or waiting):
        yield "  The same command runs the rest."


def _failure(log: Path) -> str:
    cause = log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
    return f"{cause.rstrip('.')}. Log: {log}"
