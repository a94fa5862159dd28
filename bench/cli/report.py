"""The `report` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from bench.cli.console import plain_console


def report(
    task: Annotated[str | None, Option(help="A task's name or file. Default: every task with results.")] = None,
    protocol: Annotated[str | None, Option(help="A protocol's id, or list. Default: the one last run.")] = None,
    out: Annotated[Path, Option(help="The results folder.")] = Path("results"),
) -> None:
    """Rebuild the tables from stored runs. Needs no GPU, model or data."""
    from bench.report import write_report
    from bench.report.table import describe_training
    from bench.store.scores import ScoreStore
    from tasks.errors import InputError, unknown

    console, out = plain_console(), out.expanduser()
    stored = ScoreStore(out).protocols()
    if not stored:
        raise InputError(f"There are no stored runs in {out}. Use the run command first, or pass --out.")
    if task is not None:
        name = Path(task).stem if task.lower().endswith(".toml") else task
        if name not in (tasks := sorted({one.task for one in stored})):
            raise unknown("stored task", name, tasks)
        stored = [one for one in stored if one.task == name]

    shown = []
    if protocol is None:
        shown = list({one.task: one for one in reversed(stored)}.values())
    elif protocol != "list" and not (shown := [one for one in stored if one.id == protocol]):
        raise unknown("protocol", protocol, ["list", *(one.id for one in stored)])
    for one in shown:
        write_report(out, one, console)
    if others := [one for one in stored if one not in shown]:
        console.print(f"{'Other' if shown else 'Stored'} protocols, the latest first. Select one with --protocol ID:")
        for one in others:
            rows = f"{one.train_rows:,}{' synthetic' * one.synthetic} rows"
            console.print(f"  {one.id}  {one.task}, {rows}, {describe_training(one)}, last run {one.last_run[:10]}")
