"""Break a test set down by the values of some of its columns."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tasks.errors import InputError
from tasks.rows import Row
from tasks.spec import EMPTY, LABEL_COLUMN, MOST_SLICES
from tasks.words import name_key


class Breakdown(NamedTuple):
    """A slice is the rows that have the same value in each of the columns."""

    columns: Sequence[str]
    slices: Sequence[Sequence[str]]  # each one's values
    slice_of_row: Sequence[int]


def break_down(rows: Sequence[Row], columns: Sequence[str], labels: Sequence[str]) -> Breakdown:
    """Neither the slices' order nor their spelling depends on the order of the rows."""
    values, positions = zip(*(_values(rows, column, labels) for column in columns), strict=True)
    keys = list(zip(*positions, strict=True))
    numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
    if len(numbers) > MOST_SLICES:
        raise InputError(f"{' by '.join(columns)} gives {len(numbers):,} slices, and the limit is {MOST_SLICES}.")
    slices = [[known[position] for known, position in zip(values, key, strict=True)] for key in numbers]
    return Breakdown(columns, slices, [numbers[key] for key in keys])


def value_order(value: str) -> tuple[bool, float, str]:
    """Numbers by size, then words, then the empty value."""
    return value == EMPTY, len(value) if value.isdecimal() else math.inf, value


def _values(rows: Sequence[Row], column: str, labels: Sequence[str]) -> tuple[Sequence[str], list[int]]:
    """The column's values, each in its commonest spelling, and each row's position among them."""
    if name_key(column) == LABEL_COLUMN:
        return labels, [row.label for row in rows]
    given = [row.columns[column] or EMPTY for row in rows]
    spellings = {name_key(value): " ".join(value.split()) for value, _ in Counter(sorted(given)).most_common()[::-1]}
    keys = sorted(spellings, key=value_order)
    positions = {key: position for position, key in enumerate(keys)}
    return [spellings[key] for key in keys], [positions[name_key(value)] for value in given]
