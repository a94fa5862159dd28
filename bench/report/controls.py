"""The table that tells a removed shortcut from a moved threshold."""

from dataclasses import replace

from bench.judging.summary import Measure, Summary
from bench.names import PRIOR_SHIFT, Metric
from bench.report import captions
from bench.report.section import Section
from bench.report.table import Cell, Style, Table
from bench.report.tables import method_row, score_cells
from bench.wording import listed

_METRICS: dict[str, Metric] = {"Acc.": "accuracy", "Match": "matched_accuracy", "AUROC": "auroc"}
_OVER_SHIFT = "Δ shift"


def controls_section(summary: Summary) -> Section | None:
    """None if no row has scores, but only answers."""
    stored, baseline = summary.stored, summary.title(summary.options.against)
    measures = {
        column: [summary.measure(name, metric=metric) for name in summary.test_sets]
        for column, metric in _METRICS.items()
    }
    if PRIOR_SHIFT in stored.methods:
        measures[_OVER_SHIFT] = [summary.measure(name, against=PRIOR_SHIFT) for name in summary.test_sets]
    measures = {column: by_set for column, by_set in measures.items() if any(_has_runs(one) for one in by_set)}
    if len(measures) < 2:
        return None
    cells = {(column, one.test_set): _cells(column, one) for column, by_set in measures.items() for one in by_set}
    rows = [
        method_row(
            row,
            {name: [cells[column, name].get(row.name, Cell()) for column in measures] for name in summary.test_sets},
        )
        for row in summary.rows
    ]
    meanings = {
        "Acc.": "accuracy (Acc.)",
        "Match": "accuracy at a matched threshold (Match)",
        "AUROC": "AUROC",
    }
    caption, rest = captions.fitted(
        [
            f"{captions.heading(stored.protocol)}: {listed([meanings[one] for one in measures if one in meanings])} "
            "in percent, mean over n seeds.",
            f"Stars: significant difference from {baseline}.",
            f"{_OVER_SHIFT} is accuracy minus that of prior-shift, and its stars test that."
            * (_OVER_SHIFT in measures),
            "A gain that shows only in accuracy may be a moved threshold.",
        ]
    )
    tested = [one for column, by_set in measures.items() for one in by_set]
    notes = (
        *rest,
        *captions.metric_notes(stored, [one.metric for one in tested]),
        *captions.mark_notes(summary),
        captions.test_note(summary, tested),
    )
    table = Table("Removed shortcut, or moved threshold?", summary.test_sets, list(measures), rows, caption, notes)
    return Section("Controls", [table])


def _has_runs(measure: Measure) -> bool:
    return bool(measure.results.keys() & measure.summary.stored.methods.keys())


def _cells(column: str, measure: Measure) -> dict[str, Cell]:
    style = Style(differences=column == _OVER_SHIFT, deviations=False)
    cells = {name: found[-1] for name, found in score_cells(measure, style).items()}
    if column == "Acc.":
        return cells
    return {name: replace(cell, marks="*" * cell.marks.count("*")) for name, cell in cells.items()}  # said once
