"""A test set broken down into slices or groups, with a line for each method."""

from collections.abc import Sequence
from dataclasses import replace

from bench.judging.slices import BETWEEN_VALUES, Slice, SlicedSet, sliced_set, sliced_sets
from bench.judging.summary import Summary, summarise
from bench.report import captions, records
from bench.report.table import Cell, Section, Style, Table, TableEntry
from bench.report.tables import captioned, score_column, table_entries
from tasks.groups import SMALL_GROUP
from tasks.spec import MOST_SLICES

_MOST_UNDER_ONE_HEADING, _WIDEST_UNDER_ONE_HEADING = 3, 60  # values, and their characters
_SMALL_MARK = "!"


def slices_section(summary: Summary) -> Section | None:
    sliced = list(sliced_sets(summary))
    tables = [_table(summary, sliced_by, "Slices") for sliced_by in sliced]
    return Section("Slices", tables, records.slices(sliced).as_csv()) if sliced else None


def groups_section(summary: Summary) -> Section | None:
    stored = summary.stored
    grouped = [sliced_set(summary, name, groups) for name in summary.test_sets if (groups := stored.groups(name))]
    if not grouped:
        return None
    small = [
        f"{count} of {len(groups.slices)} in {groups.test_set}"
        for groups in grouped
        if (count := sum(group.size < SMALL_GROUP for group in groups.slices))
    ]
    warning = f"Some groups have fewer than {SMALL_GROUP} test rows, too few to trust: {', '.join(small)}."
    tables = [_group_table(summary, groups) for groups in grouped]
    return Section("Groups", tables, records.slices(grouped).as_csv(), finding=warning if small else "")


def _group_table(summary: Summary, grouped: SlicedSet) -> Table:
    """A task file limits the number of slices, but not that of groups."""
    largest = {group.values for group in sorted(grouped.slices, key=lambda group: -group.size)[:MOST_SLICES]}
    shown = [group for group in grouped.slices if group.values in largest]
    table, notes = _table(summary, replace(grouped, slices=shown), "Groups", SMALL_GROUP), []
    if any(group.size < SMALL_GROUP for group in shown):
        notes.append(
            f"{_SMALL_MARK} Fewer than {SMALL_GROUP} test rows: too few to trust, as one row moves the accuracy "
            "by more than a point. Such a group may be the worst by chance."
        )
    if len(shown) < len(grouped.slices):
        notes.append(f"These are the {len(shown)} largest of {len(grouped.slices):,} groups. groups.csv has all.")
    return replace(table, notes=(*notes, *table.notes))


def _table(whole: Summary, sliced: SlicedSet, parts_are: str, fewest_rows: int = 0) -> Table:
    """A part with fewer than `fewest_rows` is marked."""
    stored, name = whole.stored, sliced.test_set
    summary = summarise(stored, whole.options, test_sets=[name])
    columns, groups = _arranged(sliced.slices)

    def size(part: Slice | None) -> Cell:
        return Cell(f"{part.size:,}", marks=_SMALL_MARK if part.size < fewest_rows else "") if part else Cell("0")

    cells = {
        group: [score_column(summary, part.results if part else {}, Style()) for part in parts]
        for group, parts in groups.items()
    }
    sizes = {group: list(map(size, parts)) for group, parts in groups.items()}
    entries = [*table_entries(summary.entries, cells), TableEntry("test rows", "Test rows", sizes, kind="footer")]
    heading = f"{name} by {' and '.join(sliced.columns)}"
    sentences = [
        f"{captions.heading(stored.protocol)}, {heading}: accuracy in percent, "
        "mean ± sample standard deviation over n seeds.",
        "Best method in bold, runner-up underlined.",
        f"{parts_are} are not tested for significance.",
        f"Test rows: {len(stored.sets[name].gold):,} ({stored.protocol.test_sets[name]['origin']}).",
        captions.coarse_scoring(stored, [name]),
    ]
    table = captioned(heading, columns, entries, sentences, captions.mark_notes(summary))
    return replace(table, columns_are_parts=len(columns) > 1, compact=True)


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
