"""A test set broken down by its columns, with a row for each method."""

from collections.abc import Sequence

from bench.judging.slices import BETWEEN_VALUES, Slice, SlicedSet
from bench.judging.summary import RowSummary, Summary, summarise
from bench.report import captions
from bench.report.table import Cell, Table, TableRow
from bench.report.tables import cell_marks, method_row, percent, ranks

_MOST_UNDER_ONE_HEADING, _WIDEST_UNDER_ONE_HEADING = 3, 60  # values, and their characters


def slice_table(whole: Summary, sliced: SlicedSet) -> Table:
    stored, name = whole.stored, sliced.test_set
    summary = summarise(stored, whole.options, test_sets=[name])
    columns, groups = _arranged(sliced.slices)
    places = {part.values: ranks(summary, part.results, "accuracy", 1) for part in sliced.slices}

    def cell(row: RowSummary, part: Slice | None) -> Cell:
        if not part:
            return Cell()
        result = part.results[row.name]
        return Cell(
            percent(result.mean), percent(result.std), cell_marks(row, result), places[part.values].get(row.name)
        )

    rows = [
        method_row(row, {group: [cell(row, part) for part in parts] for group, parts in groups.items()})
        for row in summary.rows
    ]
    sizes = {group: [Cell(f"{part.size if part else 0:,}") for part in parts] for group, parts in groups.items()}
    rows.append(TableRow("test rows", "Test rows", sizes, kind="footer"))
    heading = f"{name} by {' and '.join(sliced.columns)}"
    sentences = [
        f"{captions.heading(stored.protocol)}, {heading}: accuracy in percent, "
        "mean ± sample standard deviation over n seeds.",
        f"Test rows: {len(stored.sets[name].gold):,} ({stored.protocol.test_sets[name]['origin']}).",
        captions.coarse_scoring(stored, [name]),
        "Best method in bold, runner-up underlined. Slices are not tested for significance.",
    ]
    caption, notes = " ".join(filter(None, sentences)), captions.mark_notes(summary)
    return Table(heading, list(groups), columns, rows, caption, notes, columns_are_parts=len(columns) > 1, compact=True)


def _arranged(slices: Sequence[Slice]) -> tuple[list[str], dict[str, list[Slice | None]]]:
    """The names under each heading, and each heading's slices.

    One column with few short values goes under the others' headings, as HANS's three heuristics do under each label.
    """
    values = [list(dict.fromkeys(column)) for column in zip(*(part.values for part in slices), strict=True)]
    fitting = [
        column
        for column, names in enumerate(values)
        if 1 < len(names) <= _MOST_UNDER_ONE_HEADING and len("".join(names)) <= _WIDEST_UNDER_ONE_HEADING
    ]
    if len(values) == 1 or not fitting:
        return [""], {BETWEEN_VALUES.join(part.values): [part] for part in slices}
    inner = max(reversed(fitting), key=lambda column: len(values[column]))
    groups: dict[str, dict[str, Slice]] = {}
    for part in slices:
        heading = BETWEEN_VALUES.join(part.values[:inner] + part.values[inner + 1 :])
        groups.setdefault(heading, {})[part.values[inner]] = part
    return values[inner], {heading: list(map(parts.get, values[inner])) for heading, parts in groups.items()}
