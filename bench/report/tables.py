"""The tables of one protocol: the scores with their tests, the other metrics, and the data."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from bench.judging.results import Results
from bench.judging.summary import Measure, Result, RowSummary, Summary
from bench.names import MAJORITY
from bench.report import captions
from bench.report.table import (
    COLLAPSED_MARK,
    GROUP_MARKS,
    IDLE_HEAD_MARK,
    ONE_CLASS_MARK,
    ORACLE_MARK,
    SEEN_MARK,
    Cell,
    Rank,
    Style,
    Table,
    TableRow,
)
from bench.store.scores import MethodRecord
from bench.wording import counted, in_percent

_METRICS = {"accuracy": "Acc.", "balanced_accuracy": "Bal.", "macro_f1": "F1"}


def accuracy_table(summary: Summary, *, digits: int = 1, differences: bool = True) -> Table:
    return score_table(summary, list(map(summary.measure, summary.test_sets)), Style(digits, differences))


def score_table(summary: Summary, measures: Sequence[Measure], style: Style) -> Table:
    """The summary's rows, by the measures."""
    columns = ["Mean", "Δ"] if style.differences else [""]
    cells = {one.title: score_cells(one, style) for one in measures}
    rows = [
        method_row(row, {title: by_row.get(row.name, [Cell()] * len(columns)) for title, by_row in cells.items()})
        for row in summary.rows
    ]
    caption, rest = captions.fitted(captions.score_caption(summary, measures, style))
    skipped = (f"{method.title} was not run. {method.skipped}" for method in summary.stored.entries.skipped)
    notes = (" ".join(rest), *captions.left_out_notes(summary.stored), *skipped, *captions.mark_notes(summary))
    if style.notes:
        notes += (*captions.bias_head_notes(summary),)
        notes += (*captions.warning_notes(summary, measures), *captions.method_notes(summary))
        notes += (*captions.setup_notes(summary, measures),)
    heading = captions.heading(summary.stored.protocol)
    return Table(heading, list(cells), columns, rows, caption, tuple(filter(None, notes)))


def with_skipped(table: Table, skipped: Iterable[MethodRecord]) -> Table:
    """Add a line for each method that could not run."""
    cells = {group: [Cell("not run"), *[Cell()] * (len(table.columns) - 1)] for group in table.groups}
    return replace(table, rows=[*table.rows, *(TableRow(one.name, one.title, cells, "0") for one in skipped)])


def score_cells(measure: Measure, style: Style) -> dict[str, list[Cell]]:
    """By row: its score, and its difference if the style has those."""
    results, digits, found = measure.results, style.digits, {}
    places = ranks(measure.summary, results, measure.metric, digits)
    for row in measure.summary.rows:
        if result := results.get(row.name):
            std, marks = percent(result.std if style.deviations else None, digits), cell_marks(row, result)
            marks += "" if style.differences else stars(result)
            found[row.name] = [Cell(percent(result.mean, digits), std, marks, places.get(row.name))]
            if style.differences:
                delta = points(result.difference.mean, digits) if result.difference else ""
                found[row.name].append(Cell(delta, marks=stars(result)))
    return found


def metrics_table(summary: Summary) -> Table:
    def cells(row: RowSummary, test_set: str) -> list[Cell]:
        result = row.results[test_set]
        return [
            Cell(
                percent(result.mean_of(metric)),
                marks=cell_marks(row, result) if metric == "accuracy" else "",
                rank=_rank(summary, row, test_set, metric, 1),
            )
            for metric in _METRICS
        ]

    caption, rest = captions.fitted(
        [
            f"{captions.heading(summary.stored.protocol)}: accuracy (Acc.), balanced accuracy (Bal.) and macro-F1 (F1) "
            "in percent, mean over n seeds.",
            "The last two weigh each label of a test set equally, so that favouring its commonest label earns nothing.",
            "Bold: best method; underlined: runner-up.",
            captions.coarse_scoring(summary.stored, summary.test_sets),
        ]
    )
    rows, notes = _method_rows(summary, len(_METRICS), cells), rest + captions.mark_notes(summary)
    return Table("Balanced accuracy and macro-F1", summary.test_sets, list(_METRICS.values()), rows, caption, notes)


def data_table(stored: Results) -> Table:
    """Rows by split and label. Older results did not record the training labels, or what was truncated."""
    protocol = stored.protocol
    counts = {"train": dict(zip(protocol.labels, protocol.train_label_counts, strict=False))}
    for name, gold in stored.sets.items():
        own = stored.labels(name)
        counts[name] = dict(zip(own, np.bincount(gold.gold, minlength=len(own)).tolist(), strict=True))
    labels = list(dict.fromkeys(chain(protocol.labels, *counts.values())))
    groups = [*labels, "All rows", *(["Truncated (%)"] if protocol.truncated else [])]
    rows = []
    for split, by_label in counts.items():
        texts = [f"{by_label[label]:,}" if label in by_label else "" for label in labels]
        texts += [f"{sum(by_label.values()) or protocol.train_rows:,}", percent(protocol.truncated.get(split))]
        rows.append(TableRow(split, split, {group: [Cell(text)] for group, text in zip(groups, texts, strict=False)}))
    sentences = [f"{captions.heading(protocol)}: rows by split and label.", f"{captions.training_rows(protocol)}."]
    sentences += captions.merged_labels(stored, stored.sets)
    if protocol.truncated:
        too_long = "its text exceeds" if protocol.single_text else "claim and evidence exceed"
        sentences.append(f"A row is truncated if {too_long} {counted(protocol.terms['max_length'], 'token')}.")
    caption, notes = captions.fitted(sentences)
    return Table("Data", groups, [""], rows, caption, notes, corner="Split", compact=labels != protocol.labels)


def _method_rows(summary: Summary, columns: int, cells: Callable[[RowSummary, str], list[Cell]]) -> list[TableRow]:
    blank = [Cell()] * columns
    return [
        method_row(row, {name: cells(row, name) if name in row.results else blank for name in summary.test_sets})
        for row in summary.rows
    ]


def method_row(row: RowSummary, cells: dict[str, list[Cell]]) -> TableRow:
    name = row.name + _row_marks(row)
    return TableRow(name, marked_title(row), cells, seeds_shown(row), "reference" if row.is_reference else "main")


def marked_title(row: RowSummary) -> str:
    return row.method.title + _row_marks(row)


def _row_marks(row: RowSummary) -> str:
    marks = ORACLE_MARK * row.method.oracle + GROUP_MARKS.get(row.method.group_labels, "")
    return marks + IDLE_HEAD_MARK * row.has_idle_head


def cell_marks(row: RowSummary, result: Result) -> str:
    return (COLLAPSED_MARK if result.collapsed_runs else ONE_CLASS_MARK if result.one_class_runs else "") + (
        SEEN_MARK if result.has_seen and not row.method.oracle else ""
    )


def stars(result: Result) -> str:
    return "" if result.p_holm is None else "*" * sum(result.p_holm < level for level in captions.LEVELS)


def percent(share: float | None, digits: int = 1) -> str:
    return "" if share is None else f"{in_percent(share):.{digits}f}"


def points(difference: float, digits: int = 1) -> str:
    return f"{in_percent(difference):+z.{digits}f}"


def seeds_shown(row: RowSummary) -> str:
    if row.name == MAJORITY:
        return ""
    planned = row.method.planned_seeds or 0
    return captions.span(row.seed_counts) + (f" of {planned}" if max(row.seed_counts) < planned else "")


def _rank(summary: Summary, row: RowSummary, test_set: str, metric: str, digits: int) -> Rank | None:
    results = {one.name: one.results[test_set] for one in summary.rows if test_set in one.results}
    return ranks(summary, results, metric, digits).get(row.name)


def ranks(summary: Summary, results: Mapping[str, Result], metric: str, digits: int) -> dict[str, Rank]:
    """By the figure shown, so that rows which look equal are treated equally."""
    shown = {
        row.name: float(percent(result.mean_of(metric), digits))
        for row in summary.rows
        if (result := results.get(row.name)) and not (row.is_reference or result.has_seen or result.collapsed_runs)
    }
    places: tuple[Rank, ...] = ("best", "second")
    by_figure = dict(zip(sorted(set(shown.values()), reverse=True), places, strict=False))
    return {name: by_figure[figure] for name, figure in shown.items() if figure in by_figure}
