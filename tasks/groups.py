"""Groups for worst-group accuracy. A group is the rows with one label and one value of the task's attribute."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from tasks.errors import InputError, unknown
from tasks.rows import Row, sample
from tasks.slices import Breakdown, value_order
from tasks.spec import LABEL_COLUMN, Task
from tasks.words import name_key

SMALL_GROUP = 100  # below this, one row moves a group's accuracy by more than a point
_FEWEST_ROWS_PER_VALUE = 2
_LISTED, _MOST_SHOWN = 3, 6


def group_rows(rows: Sequence[Row], task: Task) -> Breakdown:
    """The groups that have rows, by label and then by value."""
    keys = sorted({(row.label, row.attribute) for row in rows}, key=lambda key: (key[0], value_order(key[1])))
    numbers = {key: number for number, key in enumerate(keys)}
    groups = [[task.labels[label], value] for label, value in keys]
    return Breakdown((LABEL_COLUMN, task.attribute_name), groups, [numbers[row.label, row.attribute] for row in rows])


def group_sizes(rows: Sequence[Row], task: Task) -> str:
    """Each group with its number of rows, in words. Empty if there are no groups, or too many for a line."""
    sizes = Counter((row.label, row.attribute) for row in rows if row.attribute)
    named = [f"{task.labels[label]}, {value}: {size:,}" for (label, value), size in sorted(sizes.items())]
    return "; ".join(named) if len(named) <= _MOST_SHOWN else ""


def cut_groups(
    rows: Sequence[Row], values: Iterable[str], limits: Mapping[str, Mapping[str, int]], task: Task
) -> list[Row]:
    """The rows, with a fixed random sample of each group that `limits` names by its label and one of the `values`."""
    members: dict[str, list[int]] = defaultdict(list)
    for position, (row, value) in enumerate(zip(rows, values, strict=True)):
        members[f"{name_key(task.labels[row.label])}, {value}"].append(position)
    for label, by_value in limits.items():
        for value, limit in by_value.items():
            if (group := f"{name_key(label)}, {name_key(value)}") not in members:
                raise unknown("group to cut", group, members)
            if limit < 1:
                raise InputError(f"cut_groups must keep at least 1 row of a group, not {limit}.")
            members[group] = list(sample(members[group], limit))
    return [rows[position] for position in sorted(chain(*members.values()))]


def require_groups(task: Task, rows: Sequence[Row]) -> None:
    """Refuse a column that does not divide the training rows into groups."""
    values = {row.attribute for row in rows}
    if len(values) == 1:
        raise InputError(
            f"The attribute {task.attribute_name!r} is {values.pop()!r} in all {len(rows):,} training rows, "
            "so it makes no groups. Choose one with two or more values."
        )
    if len(values) * _FEWEST_ROWS_PER_VALUE > len(rows):
        raise InputError(
            f"The attribute {task.attribute_name!r} has {len(values):,} values in {len(rows):,} training rows. "
            "Choose a column whose values many rows share. To keep rows together in a split, use --group."
        )


def group_notes(task: Task, train: Sequence[Row], tests: Mapping[str, Sequence[Row]]) -> Iterator[str]:
    """About the groups that have no rows, or too few to trust."""
    sizes = {name: Counter((row.label, row.attribute) for row in rows) for name, rows in tests.items()}
    trained = {(row.label, row.attribute) for row in train}
    values = sorted({value for groups in (trained, *sizes.values()) for _, value in groups}, key=value_order)
    if len(values) == 1:
        yield f"The attribute {task.attribute_name} is {values[0]} in every row, so each group is a whole label."
    for name, groups in (("train", trained), *sizes.items()):
        labels = sorted({label for label, _ in groups})
        if empty := [f"{task.labels[n]}, {value}" for n in labels for value in values if (n, value) not in groups]:
            more = f" and {len(empty) - _LISTED} more" if len(empty) > _LISTED else ""
            yield f"{name}: groups with no rows are left out: {'; '.join(empty[:_LISTED])}{more}."
    smallest = {name: min(groups.values()) for name, groups in sizes.items()}
    if small := [f"{size} in {name}" for name, size in smallest.items() if size < SMALL_GROUP]:
        yield (
            f"Worst-group accuracy is uncertain where a group has fewer than {SMALL_GROUP} rows. "
            f"Rows in the smallest group: {', '.join(small)}."
        )
