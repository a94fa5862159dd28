"""The tables of one protocol: accuracy, the other metrics, and the data."""

from collections.abc import Callable

import numpy as np

from bench.judging.results import Results
from bench.judging.summary import Result, RowSummary, Summary
from bench.names import MAJORITY
from bench.report import captions
from bench.report.table import ONE_CLASS_MARK, ORACLE_MARK, SEEN_MARK, Cell, Rank, Table, TableRow
from bench.wording import counted

_METRICS = {"accuracy": "Acc.", "balanced_accuracy": "Bal.", "macro_f1": "F1"}


def accuracy_table(summary: Summary, *, digits: int = 1, differences: bool = True) -> Table:
    """Without a column of differences, the stars stand beside the accuracy."""

    def cells(row: RowSummary, test_set: str) -> list[Cell]:
        result = row.results[test_set]
        rank = _rank(summary, row, test_set, "accuracy", digits)
        mean, std, marks = percent(result.mean, digits), percent(result.std, digits), cell_marks(row, result)
        if not differences:
            return [Cell(mean, std, marks + stars(result), rank)]
        delta = points(result.difference.mean, digits) if result.difference else ""
        return [Cell(mean, std, marks, rank), Cell(delta, marks=stars(result))]

    columns = ["Accuracy", "Δ"] if differences else [""]
    caption = captions.accuracy_caption(summary, differences=differences)
    rows = _method_rows(summary, len(columns), cells)
    return Table(
        captions.heading(summary.stored.protocol), summary.test_sets, columns, rows, caption, captions.notes(summary)
    )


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

    caption = (
        f"{captions.heading(summary.stored.protocol)}: accuracy (Acc.), balanced accuracy (Bal.) and macro-F1 (F1) in "
        "percent, mean over n seeds. The last two weigh each label of a test set equally, so that favouring its "
        "commonest label earns nothing. Best method in bold, runner-up underlined."
    )
    rows = _method_rows(summary, len(_METRICS), cells)
    heading = "Balanced accuracy and macro-F1"
    return Table(heading, summary.test_sets, list(_METRICS.values()), rows, caption, captions.mark_notes(summary))


def data_table(stored: Results) -> Table:
    """Rows by split and label. Older results did not record the training labels, or what was truncated."""
    protocol = stored.protocol
    counts = {"train": protocol.train_label_counts}
    counts |= {
        name: np.bincount(gold.gold, minlength=len(protocol.labels)).tolist() for name, gold in stored.sets.items()
    }
    groups = [*protocol.labels, "All rows", *(["Truncated (%)"] if protocol.truncated else [])]
    rows = []
    for split, by_label in counts.items():
        texts = [f"{count:,}" for count in by_label] or [""] * len(protocol.labels)
        texts += [f"{sum(by_label) or protocol.train_rows:,}", percent(protocol.truncated.get(split))]
        rows.append(TableRow(split, split, {group: [Cell(text)] for group, text in zip(groups, texts, strict=False)}))
    caption = f"{captions.heading(protocol)}: rows by split and label. {captions.training_rows(protocol)}."
    if protocol.truncated:
        caption += f" A row is truncated if claim and evidence exceed {counted(protocol.terms['max_length'], 'token')}."
    return Table("Data", groups, [""], rows, caption, corner="Split")


def _method_rows(summary: Summary, columns: int, cells: Callable[[RowSummary, str], list[Cell]]) -> list[TableRow]:
    return [
        TableRow(
            row.name + (ORACLE_MARK if row.method.oracle else ""),
            marked_title(row),
            {name: cells(row, name) if name in row.results else [Cell()] * columns for name in summary.test_sets},
            seeds_shown(row),
            "reference" if row.is_reference else "main",
        )
        for row in summary.rows
    ]


def marked_title(row: RowSummary) -> str:
    return row.method.title + (ORACLE_MARK if row.method.oracle else "")


def cell_marks(row: RowSummary, result: Result) -> str:
    return (ONE_CLASS_MARK if result.one_class_runs else "") + (
        SEEN_MARK if result.has_seen and not row.method.oracle else ""
    )


def stars(result: Result) -> str:
    return "" if result.p_holm is None else "*" * sum(result.p_holm < level for level in captions.LEVELS)


def percent(share: float | None, digits: int = 1) -> str:
    return "" if share is None else f"{100 * share:.{digits}f}"


def points(difference: float, digits: int = 1) -> str:
    return f"{100 * difference:+z.{digits}f}"


def seeds_shown(row: RowSummary) -> str:
    if row.name == MAJORITY:
        return ""
    planned = row.method.planned_seeds or 0
    return captions.span(row.seed_counts) + (f" of {planned}" if max(row.seed_counts) < planned else "")


def _rank(summary: Summary, row: RowSummary, test_set: str, metric: str, digits: int) -> Rank | None:
    """By the figure shown, so that rows which look equal are treated equally."""
    shown = {
        one.name: float(percent(result.mean_of(metric), digits))
        for one in summary.rows
        if (result := one.results.get(test_set)) and not (one.is_reference or result.has_seen)
    }
    ranks: tuple[Rank, ...] = ("best", "second")
    by_figure = dict(zip(sorted(set(shown.values()), reverse=True), ranks, strict=False))
    return by_figure.get(shown[row.name]) if row.name in shown else None
