"""The `report` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from bench.cli.console import plain_console
from bench.cli.stored import CoarseRule, Out, Test, stored_protocols, with_rule
from tasks.errors import InputError, unknown


def report(
    task: Annotated[str | None, Option(help="A task's name or file. Default: every task with results.")] = None,
    protocol: Annotated[str | None, Option(help="A protocol's id, or list. Default: the one last run.")] = None,
    out: Out = Path("results"),
    suite: Annotated[str | None, Option(help="Write this paper's tables instead: clever or cicr.")] = None,
    against: Annotated[str, Option(help="The row that the others are compared with.")] = "bert",
    test: Test = "crossed",
    examples: Annotated[bool, Option(help="Show rows of the data in report.html, if the cache has them.")] = True,
    coarse_rule: CoarseRule = None,
) -> None:
    """Rebuild the tables, figures and report.html from stored runs. Needs no GPU, model or data."""
    from bench.judging.results import Options
    from bench.report import require_room_for, write_report, write_suite_report
    from bench.report.captions import describe_protocols
    from bench.report.papers import experiment_of, experiments

    console, out, options = plain_console(), out.expanduser(), Options(against, test, examples)
    stored = [with_rule(one, coarse_rule) for one in stored_protocols(out, task)]
    if suite is not None:
        if suite not in (suites := sorted({experiment.paper.name for experiment in experiments()})):
            raise unknown("suite", suite, suites)
        if task is not None or protocol is not None:
            raise InputError("--suite takes each of its tasks' protocol last run. Leave out --task and --protocol.")
        if not any((experiment := experiment_of(one)) and experiment.paper.name == suite for one in stored):
            raise InputError(f"{out} holds no task of the {suite} suite. Use run --suite {suite} first.")
        write_suite_report(out, suite, stored, console, options)
        return

    shown = []
    if protocol is None:
        shown = list({one.task: one for one in reversed(stored)}.values())
    elif protocol != "list" and not (shown := [one for one in stored if one.id == protocol]):
        raise unknown("protocol", protocol, ["list", *(one.id for one in stored)])
    require_room_for(out, shown)
    for one in shown:
        write_report(out, one, console, options)
    if len(shown) < len(stored):
        console.print(f"{'Other' if shown else 'Stored'} protocols, the latest first. Select one with --protocol ID:")
        for one, description in zip(stored, describe_protocols(stored), strict=True):
            if one not in shown:
                console.print(f"  {one.id}  {description}, last run {one.last_run[:10]}")
