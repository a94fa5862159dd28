"""The tables of one protocol: accuracy, the other metrics, and the data."""

from collections.abc import Callable, Mapping
from itertools import chain

import numpy as np

from bench.judging.results import Results
from bench.judging.summary import Result, RowSummary, Summary
from bench.names import MAJORITY
from bench.report import captions
from bench.report.table import COLLAPSED_MARK, ONE_CLASS_MARK, ORACLE_MARK, SEEN_MARK, Cell, Rank, Table, TableRow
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
        "commonest label earns nothing. Best method in bold, runner-up underlined. "
        + captions.coarse_scoring(summary.stored, summary.test_sets)
    ).strip()
    rows = _method_rows(summary, len(_METRICS), cells)
    heading = "Balanced accuracy and macro-F1"
    return Table(heading, summary.test_sets, list(_METRICS.values()), rows, caption, captions.mark_notes(summary))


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
    caption = f"{captions.heading(protocol)}: rows by split and label. {captions.training_rows(protocol)}."
    caption = " ".join([caption, *captions.merged_labels(stored, stored.sets)])
    if protocol.truncated:
        caption += f" A row is truncated if claim and evidence exceed {counted(protocol.terms['max_length'], 'token')}."
    return Table("Data", groups, [""], rows, caption, corner="Split", compact=labels != protocol.labels)


def _method_rows(summary: Summary, columns: int, cells: Callable[[RowSummary, str], list[Cell]]) -> list[TableRow]:
    blank = [Cell()] * columns
    return [
        method_row(row, {name: cells(row, name) if name in row.results else blank for name in summary.test_sets})
        for row in summary.rows
    ]


def method_row(row: RowSummary, cells: dict[str, list[Cell]]) -> TableRow:
    name = row.name + (ORACLE_MARK if row.method.oracle else "")
    return TableRow(name, marked_title(row), cells, seeds_shown(row), "reference" if row.is_reference else "main")


def marked_title(row: RowSummary) -> str:
    return row.method.title + (ORACLE_MARK if row.method.oracle else "")


def cell_marks(row: RowSummary, result: Result) -> str:
    return (COLLAPSED_MARK if result.collapsed_runs else ONE_CLASS_MARK if result.one_class_runs else "") + (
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
