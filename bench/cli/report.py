"""The `report` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from bench.cli.bundle import with_bundles
from bench.cli.stored import CoarseRule, Out, Test
from bench.console import plain_console
from bench.names import Metric
from tasks.errors import InputError, unknown

if TYPE_CHECKING:
    from bench.store.scores import Protocol


@with_bundles
def report(
    task: Annotated[str | None, Option(help="A task's name or file. Default: every task with results.")] = None,
    protocol: Annotated[
        str | None, Option(help="A protocol's id, strongest (of the complete ones) or list. Default: the one last run.")
    ] = None,
    out: Out = Path("results"),
    suite: Annotated[str | None, Option(help="Write this paper's tables instead: clever or cicr.")] = None,
    against: Annotated[str, Option(help="The row that the others are compared with.")] = "bert",
    test: Test = "crossed",
    examples: Annotated[bool, Option(help="Show rows of the data in report.html, if the cache has them.")] = True,
    coarse_rule: CoarseRule = None,
    metric: Annotated[Metric, Option(help="What the table, the tests and the conclusion are about.")] = "accuracy",
    table: Annotated[
        list[Path] | None, Option(help="Write only the table that this TOML file describes, for a paper. Repeatable.")
    ] = None,
) -> list["Protocol"]:
    """Rebuild the tables, figures and report.html from stored runs. Needs no GPU, model or data."""
    from bench.judging.results import Options
    from bench.judging.stored import STRONGEST, one_protocol, stored_protocols, with_rule
    from bench.judging.strongest import strongest_protocol
    from bench.report import write_laid_out, write_report, write_suite_report
    from bench.report.captions import describe_protocols
    from bench.report.layout import Layout
    from bench.report.papers.published import experiment_of, experiments
    from bench.store.scores import ScoreStore

    console, out, options = plain_console(), out.expanduser(), Options(against, test, examples, metric)
    stored = [with_rule(one, coarse_rule) for one in stored_protocols(out, task)]
    if suite is not None:
        if suite not in (suites := sorted({experiment.paper.name for experiment in experiments()})):
            raise unknown("suite", suite, suites)
        if task is not None or protocol is not None:
            raise InputError("--suite shows what run --suite ran. Leave out --task and --protocol.")
        if table or metric != "accuracy":
            raise InputError("--suite writes a paper's own tables of accuracy. Leave out --table and --metric.")
        if not any((experiment := experiment_of(one)) and experiment.paper.name == suite for one in stored):
            raise InputError(f"{out} holds no task of the {suite} suite. Use run --suite {suite} first.")
        return write_suite_report(out, suite, ScoreStore(out).suite_first(suite, stored), console, options)

    if table:
        layouts = [Layout.read(path.expanduser()) for path in table]
        if len({layout.name for layout in layouts}) < len(layouts):
            raise InputError("Two --table files have the same name, and so would their tables. Rename one.")
        shown = [one_protocol(out, one.task or task, one.protocol or protocol) for one in layouts]
        for layout, one in zip(layouts, shown, strict=True):
            write_laid_out(out, with_rule(one, coarse_rule), layout, console, options)
        return shown

    shown = []
    if protocol in (None, STRONGEST):
        by_task = {one.task: [other for other in stored if other.task == one.task] for one in reversed(stored)}
        shown = [strongest_protocol(ScoreStore(out), own) if protocol else own[0] for own in by_task.values()]
    elif protocol != "list" and not (shown := [one for one in stored if one.id == protocol]):
        raise unknown("protocol", str(protocol), ["list", STRONGEST, *(one.id for one in stored)])
    for one in shown:
        write_report(out, one, console, options)
    if len(shown) < len(stored):
        console.print(f"{'Other' if shown else 'Stored'} protocols, the latest first. Select one with --protocol ID:")
        for one, description in zip(stored, describe_protocols(stored), strict=True):
            if one not in shown:
                console.print(f"  {one.id}  {description}, last run {one.last_run[:10]}")
    return shown
