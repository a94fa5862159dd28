"""Tables, figures and a page from stored scores. Needs no GPU, Ray, model, data or method's code."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console

from bench.judging.results import Options, Results
from bench.judging.summary import Summary, checked_summary, main_measures, summarise
from bench.judging.verdict import Verdict
from bench.report import captions, figures, records
from bench.report.across import across_section
from bench.report.cases import disagreements
from bench.report.controls import controls_section
from bench.report.formats import latex, markdown, page, terminal
from bench.report.formats.latex_text import escape
from bench.report.layout import Layout
from bench.report.papers.claims import Review, review
from bench.report.papers.paper_tables import arranged_tables, literature_section, published_table
from bench.report.papers.published import PublishedExperiment, experiment_of, experiments
from bench.report.planted import recovery_section
from bench.report.slice_tables import groups_section, slices_section
from bench.report.table import Section, Style, Table
from bench.report.tables import data_table, metrics_table, score_table, with_skipped
from bench.report.verdict import VerdictText
from bench.store.own_files import write_files, written
from bench.store.scores import Protocol, ScoreStore
from bench.wording import listed

_DEFAULTS = Options()
ACROSS = "across-tasks"

# By the stem of their files, in the page's order. Each is given the summary of accuracy.
SECTIONS: dict[str, Callable[[Summary], Section | None]] = {
    "recovery": recovery_section,
    "groups": groups_section,
    "slices": slices_section,
    "literature": literature_section,
}


def write_report(out: Path, protocol: Protocol, console: Console, options: Options = _DEFAULTS) -> Verdict:
    """Print the protocol's table, and write its report to `out/<task>/`."""
    stored, folder = Results(ScoreStore(out), protocol), out / protocol.task
    verdict = Verdict(summary := checked_summary(stored, options))
    accuracy = summary if options.metric == "accuracy" else summarise(stored, replace(options, metric="accuracy"))
    made = {"controls": controls_section(verdict if summary is accuracy else Verdict(accuracy))}
    made |= {name: make(accuracy) for name, make in SECTIONS.items()}
    text, by_names = VerdictText(verdict), VerdictText(verdict, name=str)
    content = _page(text, accuracy, {name: section for name, section in made.items() if section})
    _show(content, by_names, console)

    finding = Section("Verdict", list(filter(None, [text.table()])), text.records().as_csv(), ["trade-off"], leads=True)
    files, shown = _report_files(content, summary, accuracy), written(folder)["protocol"]
    files |= _verdict_files(protocol.task, replace(finding, finding=text.paragraph() or content.conclusion[0]))
    if finding.tables:
        content = replace(content, sections={"verdict": finding, **content.sections})
    _write_page(folder, content, files, console, protocol=protocol.id)
    names = ["report.html", "verdict.tex", "table.tex", "table.md", "scores.csv", "summary.csv"]
    names += [name for name in files if name.partition(".")[0] in made]
    if console.is_terminal:  # the conclusion has scrolled away by now
        console.print(f"\n{by_names.sentences()[0]}", style="bold", soft_wrap=False)
    console.print(f"\nWrote {', '.join(names)} and more to {folder}")
    _note_replaced(out, shown, protocol, console)
    return verdict


def _page(text: VerdictText, accuracy: Summary, sections: Mapping[str, Section]) -> page.Page:
    """Gather the report's content. The terminal and the other files show parts of it."""
    stored, options, table = accuracy.stored, accuracy.options, main_table(text.summary)
    experiment = experiment_of(protocol := stored.protocol)
    return page.Page(
        title=table.heading,
        subtitle=f"{captions.describe_training(protocol)}. Protocol {protocol.id}.",
        tables=[table],
        sections=sections,
        published=[_beside_paper(experiment, stored, options)] if experiment else [],
        figures=figures.draw(text.verdict),
        details=[metrics_table(accuracy), data_table(stored)],
        cases=disagreements(accuracy) if options.examples else {},
        baseline=stored.title(options.against),
        conclusion=text.sentences(),
        single_text=protocol.single_text,
    )


def _show(content: page.Page, text: VerdictText, console: Console) -> None:
    terminal.show_conclusion(content.title, text.sentences(), console)
    if brief := text.table(intervals=False):
        terminal.show(brief, console)
    for section in (section for section in content.sections.values() if section.leads):
        terminal.show_section(section, console)
    terminal.show(content.tables[0], console)
    _show_tallies(content.published, console)


def _report_files(content: page.Page, summary: Summary, accuracy: Summary) -> dict[str, str]:
    task, (table,), (metrics, data) = accuracy.stored.protocol.task, content.tables, content.details
    files = {"scores.csv": records.scores(accuracy).as_csv(), "summary.csv": records.summary(summary).as_csv()}
    files |= _table_files({"table": table}, task) | _table_files({"metrics": metrics, "data": data}, f"{task}-{{}}")
    files["table.md"] = markdown.document(markdown.conclusion(table.heading, content.conclusion), files["table.md"])
    for judged, beside in content.published:
        files |= _published_files("published", f"{task}-published", judged, beside)
    for name, section in content.sections.items():
        files |= _section_files(name, task, section)
    return files


def main_table(summary: Summary) -> Table:
    return with_skipped(score_table(summary, main_measures(summary), Style()), summary.stored.entries.skipped)


def overview_html(summary: Summary) -> str:
    """The verdict and the main table, for a notebook."""
    text = VerdictText(Verdict(summary))
    return page.render_overview(text.sentences(), list(filter(None, [text.table(), main_table(summary)])))


def write_across(out: Path, tables: Mapping[str, Verdict], console: Console) -> None:
    """Print the verdict over several tables, and write it to a folder of its own."""
    content = page.Page("Across tasks and encoders", f"From the tables of {listed(list(tables))}.", [])
    _write_with_verdict(folder := out / ACROSS, content, tables, {}, console)
    console.print(f"\nWrote report.html, verdict.tex and more to {folder}")


def _write_with_verdict(
    folder: Path, content: page.Page, tables: Mapping[str, Verdict], files: dict[str, str], console: Console
) -> None:
    section, drawings = across_section(tables), figures.draw_across(tables)
    terminal.show_section(section, console)
    shown = replace(content, sections={"verdict": section}, figures=drawings)
    _write_page(folder, shown, files | _verdict_files(folder.name, section), console)


def _write_page(folder: Path, content: page.Page, files: dict[str, str], console: Console, **how: Any) -> None:
    _write(folder / "figures", {f"{name}.pdf": drawing.pdf for name, drawing in content.figures.items()}, console)
    _write(folder, files | {"report.html": page.render(content)}, console, **how)


def write_laid_out(out: Path, protocol: Protocol, layout: Layout, console: Console, options: Options) -> None:
    """Print the table that a user's file describes, and write it to `out/<task>/tables/`."""
    table = layout.table(Results(ScoreStore(out), protocol), options)
    files = _table_files({layout.name: table}, "{}")
    _write(folder := out / protocol.task / "tables", files, console, add=True)
    terminal.show(table, console, titles=True)
    console.print(f"\nWrote {' and '.join(files)} to {folder}")


def write_suite_report(
    out: Path, suite: str, protocols: Sequence[Protocol], console: Console, options: Options = _DEFAULTS
) -> list[Protocol]:
    """Print a paper's tables in its arrangement, and write them to `out/<suite>/`.

    Of two like protocols, it takes the first. Returns those that it took.
    """
    folder, wanted = out / suite, [experiment for experiment in experiments() if experiment.paper.name == suite]
    found = [(experiment, next(filter(experiment.is_run_by, protocols), None)) for experiment in wanted]
    parts = [(experiment, Results(ScoreStore(out), protocol)) for experiment, protocol in found if protocol]
    for _, stored in parts:
        stored.require_baseline(options.against)

    files: dict[str, str] = {}
    tables: dict[str, Table] = {}
    details, published = {}, []
    for experiment, stored in parts:
        tables |= arranged_tables(experiment, stored, options)
        details[f"{experiment.name}-data"] = data_table(stored)
        published.append(_beside_paper(experiment, stored, options))
        stem = f"{experiment.name}-published"
        files |= _published_files(stem, f"{suite}-{stem}", *published[-1])
    files |= _table_files(tables | details, f"{suite}-{{}}")
    for table in tables.values():
        terminal.show(table, console)
    _show_tallies(published, console)

    paper, absent = wanted[0].paper, ", ".join(experiment.name for experiment, protocol in found if not protocol)
    gaps = f" No results for: {absent}." if absent else ""
    subtitle = f"The tables of {paper.citation}, from our runs.{gaps}"
    content = page.Page(f"{paper.title} suite", subtitle, [*tables.values()], published, details=[*details.values()])
    verdicts = {experiment.name: Verdict(summarise(stored, options)) for experiment, stored in parts}
    _write_with_verdict(folder, content, verdicts, files, console)
    console.print(f"\nWrote report.html and the {paper.title} paper's tables to {folder}.{gaps}")
    return [stored.protocol for _, stored in parts]


def _beside_paper(experiment: PublishedExperiment, stored: Results, options: Options) -> tuple[Review, Table]:
    judged = review(experiment, stored, options.test)
    return judged, published_table(experiment, stored, options, judged)


def _table_files(tables: Mapping[str, Table], label: str) -> dict[str, str]:
    """`label` is LaTeX's, with {} for a table's name."""
    files = {}
    for name, table in tables.items():
        files[f"{name}.tex"] = latex.render(table, label.replace("{}", name))
        files[f"{name}.md"] = markdown.render(table)
    return files


def _section_files(name: str, prefix: str, section: Section, opening: Sequence[str] = ()) -> dict[str, str]:
    """`prefix` starts its LaTeX labels, and `opening` is LaTeX that stands before the tables."""
    floats = (latex.render(table, f"{prefix}-{name}-{number}") for number, table in enumerate(section.tables, 1))
    text = markdown.document(markdown.paragraph(section.finding), *map(markdown.render, section.tables))
    files = {f"{name}.csv": section.csv, f"{name}.tex": "\n".join([*opening, *floats]), f"{name}.md": text}
    return {file: content for file, content in files.items() if content}


def _verdict_files(prefix: str, section: Section) -> dict[str, str]:
    """A verdict's finding is a paragraph for a paper, so it goes into the LaTeX too."""
    return _section_files("verdict", prefix, section, [f"{escape(section.finding)}\n"])


def _published_files(stem: str, label: str, judged: Review, table: Table) -> dict[str, str]:
    text = markdown.document(markdown.render_review(judged), markdown.render(table))
    return {f"{stem}.tex": latex.render(table, label), f"{stem}.md": text}


def _show_tallies(published: Iterable[tuple[Review, Table]], console: Console) -> None:
    for judged, _ in published:
        console.print(f"\n{judged.heading}. {judged.tally}", soft_wrap=False)


def _write(folder: Path, files: Mapping[str, str | bytes], console: Console, **how: Any) -> None:
    for note in write_files(folder, files, **how):
        console.print(note)


def _note_replaced(out: Path, shown: str, protocol: Protocol, console: Console) -> None:
    """Say so if the table of the protocol `shown` has gone, and more was done than to add columns to it."""
    earlier = next((other for other in ScoreStore(out).protocols(protocol.task) if other.id == shown), protocol)
    is_extended = protocol.shares_methods_with(earlier) and earlier.digests <= protocol.digests
    if earlier.id != protocol.id and not is_extended:
        command = ["python", "-m", "bench", "report", f"--out={out}", f"--task={protocol.task}", "--protocol", shown]
        console.print(f"Note: this replaces the table of {captions.describe_protocols([earlier, protocol])[0]}.")
        console.print(f"Its runs stay stored. To bring it back: {shlex.join(command)}")
