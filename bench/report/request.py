"""What `report` is asked for, and the tables that this gives."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rich.console import Console

from bench.judging.results import Options
from bench.judging.stored import STRONGEST, chosen_protocols, one_protocol, stored_protocols
from bench.names import BASELINE, Metric, Test
from bench.report import write_report
from bench.report.captions import describe_protocols
from bench.report.derived import DerivedReport
from bench.report.layout import Layout
from bench.report.papers.published import experiments
from bench.store.scores import Protocol, ScoreStore
from tasks.coarse import CoarseRule
from tasks.errors import InputError, unknown


@dataclass(frozen=True)
class ReportRequest:
    """The flags that decide the tables. A bundle keeps them."""

    task: str | None = None
    protocol: str | None = None
    suite: str | None = None
    against: str = BASELINE
    test: Test = "crossed"
    coarse_rule: CoarseRule | None = None
    metric: Metric = "accuracy"
    table: tuple[str, ...] = ()


def write_reports(
    out: Path, request: ReportRequest, console: Console, *, examples: bool = False, with_scorecard: bool = False
) -> list[Protocol]:
    """Print and write the tables, and return the protocols that they show."""
    task, protocol, suite, rule = request.task, request.protocol, request.suite, request.coarse_rule
    stored = stored_protocols(out, task, rule)
    options = Options(request.against, request.test, examples, request.metric)
    derived = partial(DerivedReport, options=options, protocol=protocol, coarse_rule=rule)
    if with_scorecard and (request.against, request.metric) != (BASELINE, "accuracy"):
        raise InputError("--scorecard stands beside published gains in accuracy. Leave out --against and --metric.")
    if suite is not None:
        if not (wanted := [experiment for experiment in experiments() if experiment.paper.name == suite]):
            raise unknown("suite", suite, sorted({experiment.paper.name for experiment in experiments()}))
        if task is not None or protocol is not None:
            raise InputError("--suite shows what run --suite ran. Leave out --task and --protocol.")
        if request.table or request.metric != "accuracy":
            raise InputError("--suite writes a paper's own tables of accuracy. Leave out --table and --metric.")
        if not any(experiment.is_run_by(candidate) for experiment in wanted for candidate in stored):
            raise InputError(f"{out} holds no task of the {suite} suite. Use run --suite {suite} first.")
        return derived("suite", name=suite).write(out, ScoreStore(out).suite_first(suite, stored), console)

    if layouts := [Layout.read(Path(path).expanduser()) for path in request.table]:
        if len({layout.name for layout in layouts}) < len(layouts):
            raise InputError("Two --table files have the same name, and so would their tables. Rename one.")
        shown = [one_protocol(out, layout.task or task, layout.protocol or protocol, rule) for layout in layouts]
        for layout, chosen in zip(layouts, shown, strict=True):
            derived("table").laid_out(layout).write(out, [chosen], console)
        return shown

    shown = [] if protocol == "list" else chosen_protocols(out, task, protocol, rule)
    verdicts = [write_report(out, chosen, console, options) for chosen in shown]
    if with_scorecard and verdicts:
        derived("scorecard").write(out, shown, console, verdicts)
    compared = shown + (_of_other_encoders(shown, stored) if protocol in (None, STRONGEST) else [])
    if task and len(compared) > 1:
        derived("across").write(out, compared, console, verdicts)
    if len(shown) < len(stored):
        console.print(f"{'Other' if shown else 'Stored'} protocols, the latest first. Select one with --protocol ID:")
        for other, description in zip(stored, describe_protocols(stored), strict=True):
            if other not in shown:
                console.print(f"  {other.id}  {description}, last run {other.last_run[:10]}")
    return shown


def _of_other_encoders(shown: list[Protocol], stored: list[Protocol]) -> list[Protocol]:
    """The protocol last run with each further encoder of a task."""
    last = {(protocol.task, protocol.encoder): protocol for protocol in reversed(stored) if protocol.encoder}
    return [last[key] for key in sorted(last.keys() - {(protocol.task, protocol.encoder) for protocol in shown})]
