"""The `report` command."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from bench.cli.stored import CoarseRule, Out, Test
from bench.console import plain_console
from bench.names import Metric
from tasks.errors import InputError


def report(
    context: Context,
    task: Annotated[
        str | None, Option(help="Tasks' names or files. Several also get one verdict. Default: all.")
    ] = None,
    protocol: Annotated[
        str | None, Option(help="A protocol's id, strongest (of the complete ones) or list. Default: the one last run.")
    ] = None,
    out: Out = Path("results"),
    suite: Annotated[str | None, Option(help="Write this paper's tables instead: clever or cicr.")] = None,
    against: Annotated[str, Option(help="The method that the others are compared with.")] = "bert",
    test: Test = "crossed",
    examples: Annotated[bool, Option(help="Show rows of the data in report.html, if the cache has them.")] = True,
    coarse_rule: CoarseRule = None,
    metric: Annotated[Metric, Option(help="What the table, the tests and the verdict are about.")] = "accuracy",
    table: Annotated[
        list[Path] | None, Option(help="Write only the table that this TOML file describes, for a paper. Repeatable.")
    ] = None,
    scorecard: Annotated[
        bool, Option("--scorecard", help="Also write README.md in --out, with a line for each built-in method.")
    ] = False,
    bundle: Annotated[
        Path | None,
        Option(metavar="FILE.zip", help="Also write an archive for a paper's supplement, without the data's texts."),
    ] = None,
    with_code: Annotated[
        bool, Option("--with-code", help="Put your plug-ins, as you wrote them, and your task files in that archive.")
    ] = False,
    from_bundle: Annotated[
        Path | None,
        Option("--from", metavar="FILE.zip", help="Unpack such an archive into a new --out, and rebuild its tables."),
    ] = None,
) -> None:
    """Rebuild the tables, figures and report.html from stored runs. Needs no GPU, model or data."""
    from bench.report.bundle import rebuild, write_bundle
    from bench.report.request import ReportRequest, write_reports

    if bundle and from_bundle:
        raise InputError("--bundle writes an archive and --from reads one. Give one of them.")
    if scorecard and (bundle or from_bundle or suite or table):
        raise InputError("--scorecard does not go with --bundle, --from, --suite or --table.")
    if with_code and not bundle:
        raise InputError("--with-code says what goes into an archive. Give --bundle too.")
    console, out = plain_console(), out.expanduser()
    request = ReportRequest(task, protocol, suite, against, test, coarse_rule, metric, tuple(map(str, table or ())))
    given = {
        name: value
        for name, value in asdict(request).items()
        if (source := context.get_parameter_source(name)) and source.name != "DEFAULT"
    }
    if bundle:
        write_bundle(bundle.expanduser(), out, given, console, examples=examples, with_code=with_code)
    elif from_bundle:
        rebuild(from_bundle.expanduser(), out, given, console)
    else:
        write_reports(out, request, console, examples=examples, with_scorecard=scorecard)
