"""Tables, figures and a page from stored scores. Needs no GPU, Ray, model, data or method's code."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rich.console import Console

from bench.judging.results import Options, Results
from bench.judging.slices import SlicedSet, sliced_sets
from bench.judging.summary import summarise
from bench.report import captions, csv_files, figures, latex, markdown, page, terminal
from bench.report.cases import disagreements
from bench.report.claims import Review, review
from bench.report.paper_tables import arranged_tables, published_table
from bench.report.papers import PublishedExperiment, experiment_of, experiments
from bench.report.slice_tables import slice_table
from bench.report.table import Table
from bench.report.tables import accuracy_table, data_table, metrics_table
from bench.store.own_files import REPORT, has_form, require_ours
from bench.store.scores import Protocol, ScoreStore
from tasks.files import write_text, written_whole

_DEFAULTS = Options()
_OPTIONAL_FILES = ["published.tex", "published.md", *(f"figures/{name}.pdf" for name in figures.NAMES)]
_SLICE_FILES = ["slices.csv", "slices.tex", "slices.md"]
_TABLE_FILES = [f"{name}.{kind}" for name in ("table", "metrics", "data") for kind in ("tex", "md")]


def require_room(
    out: Path, tasks: Iterable[str] = (), suite: str | None = None, flag: str = "--out", sliced: Iterable[str] = ()
) -> None:
    """Stop if a file of the user's lies where those tasks' reports, or the suite's, would be written.

    `sliced` are the tasks with slices. In another's folder, the names of those files are free for the user.
    """
    names = ["report.html", "scores.csv", "summary.csv", *_TABLE_FILES, *_OPTIONAL_FILES]
    paths = [out / task / name for task in tasks for name in names]
    paths += [out / task / name for task in sliced for name in _SLICE_FILES]
    if suite:
        paths += [out / suite / name for name in ("report.html", *_suite_tables(suite))]
    require_ours(paths, REPORT, f"Move it, or give another {flag}.")


def require_room_for(out: Path, protocols: Sequence[Protocol]) -> None:
    require_room(out, [one.task for one in protocols], sliced=[one.task for one in protocols if one.has_slices])


def write_report(out: Path, protocol: Protocol, console: Console, options: Options = _DEFAULTS) -> None:
    """Print the protocol's table, and write its report to `out/<task>/`."""
    require_room_for(out, [protocol])
    stored, folder = Results(ScoreStore(out), protocol), out / protocol.task
    stored.require_baseline(options.against)
    summary = summarise(stored, options)
    table, details = accuracy_table(summary), {"metrics": metrics_table(summary), "data": data_table(stored)}
    published = [_beside_paper(experiment, stored, options)] if (experiment := experiment_of(protocol)) else []
    sliced = list(sliced_sets(summary))
    slice_tables = [slice_table(summary, one) for one in sliced]

    _remove(folder, [*_OPTIONAL_FILES, *(name for name in _SLICE_FILES if has_form(folder / name, REPORT))])
    _write_tables(folder, {"table": table}, label=protocol.task)
    _write_tables(folder, details, label=f"{protocol.task}-{{}}")
    for judged, beside in published:
        _write_published(folder / "published", f"{protocol.task}-published", judged, beside)
    write_text(folder / "scores.csv", csv_files.scores(summary))
    write_text(folder / "summary.csv", csv_files.summary(summary))
    if sliced:
        _write_slices(folder, protocol.task, sliced, slice_tables)
    terminal.show(table, console)
    _show_tallies(published, console)

    drawings = figures.draw(summary)
    for name, drawing in drawings.items():
        with written_whole(folder / "figures" / f"{name}.pdf") as temporary:
            temporary.write_bytes(drawing.pdf)
    content = page.Page(
        title=table.heading,
        subtitle=f"{captions.describe_training(protocol)}. Protocol {protocol.id}.",
        tables=[table],
        slices=slice_tables,
        published=published,
        figures=drawings,
        details=list(details.values()),
        cases=disagreements(summary) if options.examples else {},
        baseline=stored.title(options.against),
    )
    write_text(folder / "report.html", page.render(content))
    names = ["report.html", "table.tex", "table.md", "scores.csv", "summary.csv", *(_SLICE_FILES if sliced else ())]
    console.print(f"\nWrote {', '.join(names)} and more to {folder}")


def write_suite_report(
    out: Path, suite: str, protocols: Sequence[Protocol], console: Console, options: Options = _DEFAULTS
) -> None:
    """Print a paper's tables in its arrangement, and write them to `out/<suite>/`. Of two like protocols, the first."""
    require_room(out, suite=suite)
    folder, wanted = out / suite, [experiment for experiment in experiments() if experiment.paper.name == suite]
    found = [(one, next(filter(one.is_run_by, protocols), None)) for one in wanted]
    parts = [(experiment, Results(ScoreStore(out), protocol)) for experiment, protocol in found if protocol]
    for _, stored in parts:
        stored.require_baseline(options.against)

    _remove(folder, _suite_tables(suite))
    tables: dict[str, Table] = {}
    details, published = {}, []
    for experiment, stored in parts:
        tables |= arranged_tables(experiment, stored, options)
        details[f"{experiment.name}-data"] = data_table(stored)
        published.append(_beside_paper(experiment, stored, options))
        _write_published(
            folder / f"{experiment.name}-published", f"{suite}-{experiment.name}-published", *published[-1]
        )
    _write_tables(folder, tables | details, label=f"{suite}-{{}}")
    for table in tables.values():
        terminal.show(table, console)
    _show_tallies(published, console)

    paper, absent = wanted[0].paper, ", ".join(experiment.name for experiment, protocol in found if not protocol)
    gaps = f" No results for: {absent}." if absent else ""
    subtitle = f"The tables of {paper.citation}, from our runs.{gaps}"
    content = page.Page(f"{paper.title} suite", subtitle, [*tables.values()], published, details=[*details.values()])
    write_text(folder / "report.html", page.render(content))
    console.print(f"\nWrote report.html and the {paper.title} paper's tables to {folder}.{gaps}")


def _beside_paper(experiment: PublishedExperiment, stored: Results, options: Options) -> tuple[Review, Table]:
    judged = review(experiment, stored, options.test)
    return judged, published_table(experiment, stored, options, judged)


def _write_tables(folder: Path, tables: Mapping[str, Table], label: str) -> None:
    """`label` is LaTeX's, with {} for a table's name."""
    for name, table in tables.items():
        write_text(folder / f"{name}.tex", latex.render(table, label.replace("{}", name)))
        write_text(folder / f"{name}.md", markdown.render(table))


def _write_slices(folder: Path, task: str, sliced: Sequence[SlicedSet], tables: Sequence[Table]) -> None:
    floats = (latex.render(table, f"{task}-slices-{number}") for number, table in enumerate(tables, 1))
    write_text(folder / "slices.tex", "\n".join(floats))
    write_text(folder / "slices.md", "\n".join(map(markdown.render, tables)))
    write_text(folder / "slices.csv", csv_files.slices(sliced))


def _write_published(stem: Path, label: str, judged: Review, table: Table) -> None:
    write_text(stem.with_suffix(".tex"), latex.render(table, label))
    write_text(stem.with_suffix(".md"), f"{markdown.render_review(judged)}\n{markdown.render(table)}")


def _show_tallies(published: Iterable[tuple[Review, Table]], console: Console) -> None:
    for judged, _ in published:
        console.print(f"\n{judged.heading}. {judged.tally}", soft_wrap=False)


def _suite_tables(suite: str) -> list[str]:
    return [
        f"{experiment.name}{ending}.{kind}"
        for experiment in experiments()
        if experiment.paper.name == suite
        for ending in ("", "-data", "-published", *(f"-{name}" for name in experiment.tables))
        for kind in ("tex", "md")
    ]


def _remove(folder: Path, names: Iterable[str]) -> None:
    """Files that only some results give: left from another protocol, they would pass for this one's."""
    for name in names:
        (folder / name).unlink(missing_ok=True)
