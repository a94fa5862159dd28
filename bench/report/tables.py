"""The tables of one protocol: the scores with their tests, the other metrics, and the data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from bench.judging.results import Results
from bench.judging.stats import Difference
from bench.judging.summary import EntrySummary, Measure, Result, Summary
from bench.names import MAJORITY, Metric
from bench.report import captions
from bench.report.table import GROUP_MARKS, Cell, Mark, Rank, Style, Table, TableEntry
from bench.store.scores import MethodRecord
from bench.wording import counted, in_percent

_METRICS: dict[Metric, str] = {"accuracy": "Acc.", "balanced_accuracy": "Bal.", "macro_f1": "F1"}
_MOST_WORDS = 60  # of a caption
Column = Mapping[str, Cell]  # by the entry's name


def captioned(
    heading: str, columns: Iterable[str], entries: list[TableEntry], sentences: Iterable[str], notes: Iterable[str] = ()
) -> Table:
    """Make a table whose caption has the first sentence and those that still fit. The others open the notes."""
    caption, *others = filter(None, sentences)
    rest = []
    for sentence in others:
        if len(f"{caption} {sentence}".split()) <= _MOST_WORDS:
            caption += f" {sentence}"
        else:
            rest.append(sentence)
    notes = tuple(filter(None, (" ".join(rest), *notes)))
    return Table(heading, list(entries[0].cells), list(columns), entries, caption, notes)


def table_entries(entries: Iterable[EntrySummary], groups: Mapping[str, Sequence[Column]]) -> list[TableEntry]:
    """Turn each group's columns into the lines of a table. A cell that a column lacks is blank."""
    found = []
    for entry in entries:
        cells = {group: [column.get(entry.name, Cell()) for column in columns] for group, columns in groups.items()}
        name, title, seeds = entry.name + _entry_marks(entry), marked_title(entry), seeds_shown(entry)
        found.append(TableEntry(name, title, cells, seeds, "reference" if entry.method.reference else "main"))
    return found


def score_table(summary: Summary, measures: Sequence[Measure], style: Style) -> Table:
    """Show the summary's entries by the measures."""
    groups = {measure.title: [score_column(measure.summary, measure.results, style)] for measure in measures}
    for measure in measures if style.differences else ():
        groups[measure.title].append(difference_column(measure, style.digits))
    skipped = (f"{method.title} was not run. {method.skipped}" for method in summary.stored.entries.skipped)
    notes = [*captions.left_out_notes(summary.stored), *skipped, *captions.mark_notes(summary)]
    if style.notes:
        notes += [*captions.bias_head_notes(summary), *captions.warning_notes(summary, measures)]
        notes += [*captions.method_notes(summary), *captions.setup_notes(summary, measures)]
    heading, columns = captions.heading(summary.stored.protocol), ["Mean", "Δ"] if style.differences else [""]
    sentences = captions.score_caption(summary, measures, style)
    return captioned(heading, columns, table_entries(summary.entries, groups), sentences, notes)


def with_skipped(table: Table, skipped: Iterable[MethodRecord]) -> Table:
    """Add a line for each method that could not run."""
    cells = {group: [Cell("not run"), *[Cell()] * (len(table.columns) - 1)] for group in table.groups}
    added = [TableEntry(method.name, method.title, cells, "0") for method in skipped]
    return replace(table, entries=table.entries + added)


def score_column(summary: Summary, results: Mapping[str, Result], style: Style) -> Column:
    """Rank by the figure shown, so that entries which look equal are treated equally."""
    cells, figures = {}, {}
    for entry in summary.entries:
        if result := results.get(entry.name):
            cells[entry.name] = score_cell(entry, result, style)
            if not (entry.method.reference or result.has_seen or result.collapsed_runs):
                figures[entry.name] = float(cells[entry.name].value)
    places: tuple[Rank, ...] = ("best", "second")
    ranks = dict(zip(sorted(set(figures.values()), reverse=True), places, strict=False))
    return cells | {name: replace(cells[name], rank=ranks.get(figure)) for name, figure in figures.items()}


def score_cell(entry: EntrySummary, result: Result, style: Style) -> Cell:
    marks = (cell_marks(entry, result) if style.marks else "") + ("" if style.differences else stars(result))
    std = percent(result.std if style.deviations else None, style.digits)
    return Cell(percent(result.mean, style.digits), std, marks)


def difference_column(measure: Measure, digits: int = 1) -> Column:
    return {
        name: Cell(points(result.difference.mean, digits), marks=stars(result))
        for name, result in measure.results.items()
        if result.difference
    }


def metrics_table(summary: Summary) -> Table:
    def column(test_set: str, metric: Metric) -> Column:
        results = {name: replace(result, metric=metric) for name, result in summary.results(test_set).items()}
        results = {name: result for name, result in results.items() if None not in result.values}
        return score_column(summary, results, Style(deviations=False, marks=metric == "accuracy"))

    groups = {name: [column(name, metric) for metric in _METRICS] for name in summary.test_sets}
    sentences = [
        f"{captions.heading(summary.stored.protocol)}: accuracy (Acc.), balanced accuracy (Bal.) and macro-F1 (F1) "
        "in percent, mean over n seeds.",
        "The last two weigh each label of a test set equally, so that favouring its commonest label earns nothing.",
        "Bold: best method; underlined: runner-up.",
        captions.coarse_scoring(summary.stored, summary.test_sets),
    ]
    entries, notes = table_entries(summary.entries, groups), captions.mark_notes(summary)
    return captioned("Balanced accuracy and macro-F1", _METRICS.values(), entries, sentences, notes)


def data_table(stored: Results) -> Table:
    """Rows by split and label. Older results did not record the training labels, or what was truncated."""
    protocol = stored.protocol
    counts = (
        {"train": dict(zip(protocol.labels, protocol.train_label_counts, strict=False))} if protocol.encoder else {}
    )
    for name, gold in stored.sets.items():
        own = stored.labels(name)
        counts[name] = dict(zip(own, np.bincount(gold.gold, minlength=len(own)).tolist(), strict=True))
    labels = list(dict.fromkeys(chain(protocol.labels, *counts.values())))
    groups = [*labels, "All rows", *(["Truncated (%)"] if protocol.truncated else [])]
    entries = []
    for split, by_label in counts.items():
        texts = [f"{by_label[label]:,}" if label in by_label else "" for label in labels]
        texts += [f"{sum(by_label.values()) or protocol.train_rows:,}", percent(protocol.truncated.get(split))]
        cells = {group: [Cell(text)] for group, text in zip(groups, texts, strict=False)}
        entries.append(TableEntry(split, split, cells))
    sentences = [f"{captions.heading(protocol)}: rows by split and label."]
    sentences += [f"{captions.training_rows(protocol)}."] if protocol.encoder else []
    sentences += captions.merged_labels(stored, stored.sets)
    if protocol.truncated:
        too_long = "its text exceeds" if protocol.single_text else "claim and evidence exceed"
        sentences.append(f"A row is truncated if {too_long} {counted(protocol.terms['max_length'], 'token')}.")
    return replace(captioned("Data", [""], entries, sentences), corner="Split", compact=labels != protocol.labels)


def marked_title(entry: EntrySummary) -> str:
    return entry.method.title + _entry_marks(entry)


def _entry_marks(entry: EntrySummary) -> str:
    marks = Mark.ORACLE * entry.method.oracle + GROUP_MARKS.get(entry.method.group_labels, "")
    return marks + Mark.IDLE_HEAD * entry.has_idle_head


def cell_marks(entry: EntrySummary, result: Result) -> str:
    mark = Mark.COLLAPSED if result.collapsed_runs else Mark.ONE_CLASS if result.one_class_runs else ""
    return mark + (Mark.SEEN if result.has_seen and not entry.method.oracle else "")


def stars(result: Result) -> str:
    return "" if result.p_holm is None else "*" * sum(result.p_holm < level for level in captions.LEVELS)


def percent(share: float | None, digits: int = 1) -> str:
    return "" if share is None else f"{in_percent(share):z.{digits}f}"


def points(difference: float, digits: int = 1) -> str:
    return f"{in_percent(difference):+z.{digits}f}"


def interval(difference: Difference) -> str:
    return "[{}, {}]".format(*map(points, difference.interval)) if difference.interval else ""


def seeds_shown(entry: EntrySummary) -> str:
    if entry.name == MAJORITY:
        return ""
    planned = entry.method.planned_seeds
    return captions.span(entry.seed_counts) + (f" of {planned}" if max(entry.seed_counts) < planned else "")
