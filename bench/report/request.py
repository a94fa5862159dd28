"""What `report` is asked for, and the tables that this gives."""

from dataclasses import dataclass
from pathlib import Path, PurePath

from rich.console import Console

from bench.judging.results import Options, Results
from bench.judging.stored import STRONGEST, chosen_protocols, one_protocol, stored_protocols
from bench.judging.summary import summarise
from bench.judging.verdict import Verdict
from bench.names import BASELINE, Metric, Test
from bench.report import write_across, write_laid_out, write_report, write_suite_report
from bench.report.captions import describe_protocols
from bench.report.layout import Layout
from bench.report.papers.published import experiments
from bench.report.scorecard import scorecard
from bench.store.own_files import write_files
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
        return write_suite_report(out, suite, ScoreStore(out).suite_first(suite, stored), console, options)

    if layouts := [Layout.read(Path(path).expanduser()) for path in request.table]:
        if len({layout.name for layout in layouts}) < len(layouts):
            raise InputError("Two --table files have the same name, and so would their tables. Rename one.")
        shown = [one_protocol(out, layout.task or task, layout.protocol or protocol, rule) for layout in layouts]
        for layout, chosen in zip(layouts, shown, strict=True):
            write_laid_out(out, chosen, layout, console, options)
        return shown

    shown = [] if protocol == "list" else chosen_protocols(out, task, protocol, rule)
    verdicts = [write_report(out, chosen, console, options) for chosen in shown]
    if with_scorecard and verdicts:
        _write_scorecard(out, _by_name(verdicts), console)
    if task is not None and protocol in (None, STRONGEST):
        others = _of_other_encoders(shown, stored)
        verdicts += [Verdict(summarise(Results(ScoreStore(out), other), options)) for other in others]
    if task and len(verdicts) > 1:
        write_across(out, _by_name(verdicts), console)
    if len(shown) < len(stored):
        console.print(f"{'Other' if shown else 'Stored'} protocols, the latest first. Select one with --protocol ID:")
        for other, description in zip(stored, describe_protocols(stored), strict=True):
            if other not in shown:
                console.print(f"  {other.id}  {description}, last run {other.last_run[:10]}")
    return shown


def _write_scorecard(out: Path, tables: dict[str, Verdict], console: Console) -> None:
    from methods.registry import ALL, EXTRA, registered  # here, as no other report needs torch

    text = scorecard(tables, {name: method.source for name, method in registered().items()}, (*ALL, *EXTRA))
    console.print(
        *write_files(out, {"README.md": text}, add=True), f"Wrote the scorecard to {out / 'README.md'}", sep="\n"
    )


def _of_other_encoders(shown: list[Protocol], stored: list[Protocol]) -> list[Protocol]:
    """The protocol last run with each further encoder of a task."""
    last = {(protocol.task, protocol.encoder): protocol for protocol in reversed(stored) if protocol.encoder}
    return [last[key] for key in sorted(last.keys() - {(protocol.task, protocol.encoder) for protocol in shown})]


def _by_name(verdicts: list[Verdict]) -> dict[str, Verdict]:
    """Name each by its task, with as much more as tells them apart."""
    protocols = [verdict.summary.stored.protocol for verdict in verdicts]
    for pattern in ("{0.task}", "{0.task} with {1}", "{0.task} with {1} ({0.id})"):
        names = [pattern.format(protocol, PurePath(protocol.encoder).name) for protocol in protocols]
        if len(set(names)) == len(names):
            break
    return dict(zip(names, verdicts, strict=True))
