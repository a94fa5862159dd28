"""Our figures in a paper's arrangement, and beside the published ones."""

from dataclasses import replace

from bench.judging.results import Options, Results
from bench.judging.summary import RowSummary, Summary, summarise
from bench.report import captions
from bench.report.papers.claims import Review
from bench.report.papers.published import PublishedExperiment
from bench.report.table import ORACLE_MARK, Cell, Table, TableRow
from bench.report.tables import accuracy_table, cell_marks, marked_title, percent, points, seeds_shown, with_skipped

_DIGITS = 2  # as both papers print
_RELATIVE_GAINS = {"clever": "Improvement (%)", "clever-oracle": f"Improvement{ORACLE_MARK} (%)"}


def arranged_tables(experiment: PublishedExperiment, stored: Results, options: Options) -> dict[str, Table]:
    """By file name. CICR's paper has a column of differences, and CLEVER's a row of relative gains."""
    tables, relative = {}, experiment.paper.name == "clever"
    for name, methods in experiment.tables.items():
        rows = {method: [row for row in stored.methods if row.partition("[")[0] == method] for method in methods}
        names = [row for with_any_settings in rows.values() for row in with_any_settings]
        summary = summarise(stored, options, names or methods, experiment.test_sets)
        if not summary.rows:
            continue
        table = accuracy_table(summary, digits=_DIGITS, differences=not relative)
        table = with_skipped(table, (one for one in stored.entries.skipped if one.method in methods))
        if footer := _relative_gains(summary):
            note = f"CLEVER's improvement is in percent of {stored.title(options.against)}'s accuracy, not in points."
            table = replace(table, rows=table.rows + footer, notes=(note, *table.notes))
        absent = [method for method in methods if not rows[method]]
        if absent := absent + [test_set for test_set in experiment.test_sets if test_set not in stored.sets]:
            table = replace(table, notes=(*table.notes, f"Not run: {', '.join(absent)}."))
        if name != "main":
            table = replace(table, heading=f"{table.heading}: {name}")
        tables[experiment.name + (f"-{name}" if name != "main" else "")] = table
    return tables


def published_table(experiment: PublishedExperiment, stored: Results, options: Options, review: Review) -> Table:
    """Every published figure, whether or not its method and test set ran here."""
    methods = list(dict.fromkeys(method for table in experiment.tables.values() for method in table))
    summary, rows = summarise(stored, options, methods, experiment.test_sets), []
    for method in methods:
        row = next((row for row in summary.rows if row.name == method), None)
        cells = {}
        for test_set in experiment.test_sets:
            ours = Cell()
            if row and (result := row.results.get(test_set)):
                ours = Cell(percent(result.mean, _DIGITS), percent(result.std, _DIGITS), cell_marks(row, result))
            cells[test_set] = [ours, Cell(*experiment.figures.get((method, test_set), ("", "")))]
        if any(cell.value for pair in cells.values() for cell in pair):
            rows.append(TableRow(method, marked_title(row) if row else method, cells, seeds_shown(row) if row else "0"))
    caption, notes = captions.fitted(
        [
            f"{captions.heading(stored.protocol)}: our {summary.metric_title} in percent over n seeds, beside that in "
            f"{experiment.paper.citation}, with the standard deviation where there is one.",
            "The set-ups differ, so the figures cannot be compared." if review.obstacles else "",
        ]
    )
    notes = (*notes, *filter(None, [review.obstacle]), *captions.mark_notes(summary))
    notes += (*captions.bias_head_notes(summary),)
    if any(claim.published_as != claim.method for claim in experiment.claims):
        notes += ("The paper's CLEVER picks alpha on the test sets, so its figures stand in the oracle's row.",)
    heading = f"Beside the published figures: {captions.heading(stored.protocol)}"
    return Table(heading, experiment.test_sets, ["Ours", "Paper"], rows, caption, notes)


def _relative_gains(summary: Summary) -> list[TableRow]:
    def cell(row: RowSummary, test_set: str) -> Cell:
        ours, baseline = row.results.get(test_set), summary.result(summary.options.against, test_set)
        return Cell(points(ours.mean / baseline.mean - 1, _DIGITS) if ours and baseline and baseline.mean else "")

    return [
        TableRow(
            _RELATIVE_GAINS[row.name].lower(),
            _RELATIVE_GAINS[row.name],
            {test_set: [cell(row, test_set)] for test_set in summary.test_sets},
            kind="footer",
        )
        for row in summary.rows
        if row.name in _RELATIVE_GAINS
    ]
