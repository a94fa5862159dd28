"""Our figures in a paper's arrangement, and beside the published ones."""

from dataclasses import replace

from bench.judging.results import Options, Results
from bench.judging.summary import EntrySummary, Summary, summarise
from bench.report import captions, tables
from bench.report.papers.claims import Review, review
from bench.report.papers.published import PublishedExperiment, literature
from bench.report.table import Cell, Mark, Section, Style, Table, TableEntry
from bench.report.tables import points

_DIGITS = 2  # as both papers print
_RELATIVE_GAINS = {"clever": "Improvement (%)", "clever-oracle": f"Improvement{Mark.ORACLE} (%)"}


def arranged_tables(experiment: PublishedExperiment, stored: Results, options: Options) -> dict[str, Table]:
    """Make the tables, by file name. CICR's have a column of differences, and CLEVER's a line of relative gains."""
    found, relative = {}, experiment.paper.name == "clever"
    for name, methods in experiment.tables.items():
        names = [entry.name for method in methods for entry in stored.methods.values() if entry.method == method]
        summary = summarise(stored, options, names or methods, experiment.test_sets)
        if not summary.entries:
            continue
        table = tables.score_table(summary, list(map(summary.measure, summary.test_sets)), Style(_DIGITS, not relative))
        table = tables.with_skipped(table, (skipped for skipped in stored.entries.skipped if skipped.method in methods))
        if footer := _relative_gains(summary):
            note = f"CLEVER's improvement is in percent of {stored.title(options.against)}'s accuracy, not in points."
            table = replace(table, entries=table.entries + footer, notes=(note, *table.notes))
        absent = [method for method in methods if method not in {stored.methods[ran].method for ran in names}]
        if absent := absent + [test_set for test_set in experiment.test_sets if test_set not in stored.sets]:
            table = replace(table, notes=(*table.notes, f"Not run: {', '.join(absent)}."))
        if name != "main":
            table = replace(table, heading=f"{table.heading}: {name}")
        found[experiment.name + (f"-{name}" if name != "main" else "")] = table
    return found


def published_table(experiment: PublishedExperiment, stored: Results, options: Options, judged: Review) -> Table:
    """Show every published figure, whether or not its method and test set ran here."""
    methods = list(dict.fromkeys(method for table in experiment.tables.values() for method in table))
    summary, entries = summarise(stored, options, methods, experiment.test_sets), []
    for method in methods:
        entry, cells = summary.entry(method), {}
        for name in experiment.test_sets:
            result = summary.result(method, name)
            ours = tables.score_cell(entry, result, Style(_DIGITS)) if entry and result else Cell()
            cells[name] = [ours, Cell(*experiment.figures.get((method, name), ("", "")))]
        title, seeds = (tables.marked_title(entry), tables.seeds_shown(entry)) if entry else (method, "0")
        if any(cell.value for pair in cells.values() for cell in pair):
            entries.append(TableEntry(method, title, cells, seeds))
    sentences = [
        f"{captions.heading(stored.protocol)}: our {summary.metric_title} in percent over n seeds, beside that in "
        f"{experiment.paper.citation}, with the standard deviation where there is one.",
        "The set-ups differ, so the figures cannot be compared." if judged.obstacles else "",
    ]
    notes = [judged.obstacle, *captions.mark_notes(summary), *captions.bias_head_notes(summary)]
    if any(claim.published_as != claim.method for claim in experiment.claims):
        notes.append("The paper's CLEVER picks alpha on the test sets, so its figures stand beside the oracle's.")
    heading = f"Beside the published figures: {captions.heading(stored.protocol)}"
    return tables.captioned(heading, ["Ours", "Paper"], entries, sentences, notes)


def _relative_gains(summary: Summary) -> list[TableEntry]:
    def cell(entry: EntrySummary, test_set: str) -> Cell:
        ours, baseline = entry.results.get(test_set), summary.result(summary.options.against, test_set)
        return Cell(points(ours.mean / baseline.mean - 1, _DIGITS) if ours and baseline and baseline.mean else "")

    return [
        TableEntry(
            _RELATIVE_GAINS[entry.name].lower(),
            _RELATIVE_GAINS[entry.name],
            {test_set: [cell(entry, test_set)] for test_set in summary.test_sets},
            kind="footer",
        )
        for entry in summary.entries
        if entry.name in _RELATIVE_GAINS
    ]


def literature_section(summary: Summary) -> Section | None:
    """Put our figures beside those of other papers on the task, under the same rule as CLEVER's and CICR's."""
    applying = (experiment for experiment in literature() if _applies(experiment, summary.stored))
    found = [_literature_table(experiment, summary) for experiment in applying]
    return Section("Other papers", found) if found else None


def _applies(experiment: PublishedExperiment, stored: Results) -> bool:
    if not experiment.is_run_by(stored.protocol) or not (sets := stored.sets.keys() & experiment.test_sets):
        return False
    grouped = filter(None, map(stored.groups, sets))
    return not experiment.attribute or any(experiment.attribute in groups.columns for groups in grouped)


def _literature_table(experiment: PublishedExperiment, summary: Summary) -> Table:
    stored, options = summary.stored, replace(summary.options, metric=experiment.metric)
    if experiment.coarse_rule and experiment.coarse_rule != stored.protocol.coarse_rule:
        stored = Results(stored.store, replace(stored.protocol, coarse_rule=experiment.coarse_rule))
    judged = review(experiment, stored, options.test)
    table = published_table(experiment, stored, options, judged)
    claims = [finding.sentence for finding in judged.judged if finding.ours]
    scoring = captions.coarse_scoring(stored, [name for name in experiment.test_sets if name in stored.sets])
    notes = (*table.notes, *claims, judged.legend if claims else "", scoring, *judged.differences)
    return replace(table, heading=f"Beside {experiment.paper.title}", notes=tuple(filter(None, notes)))
