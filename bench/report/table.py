"""What a table or a section of tables says, before any format says it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class Mark(StrEnum):
    ONE_CLASS, ORACLE, SEEN, COLLAPSED, GROUP, IDLE_HEAD = "†", "‡", "§", "¶", "◊", "∅"


GROUP_MARKS = {"validation": Mark.GROUP, "training": 2 * Mark.GROUP}  # by the rows whose group labels a method read
WRAPPED_TITLE = 22  # characters. Beside a column of prose, a longer title wraps too
Rank = Literal["best", "second"]


@dataclass(frozen=True)
class Style:
    digits: int = 1
    differences: bool = True  # without their column, the stars stand beside the score
    deviations: bool = True
    caption: str = ""  # the user's
    notes: bool = True  # without them, only those remain that explain a mark
    marks: bool = True  # a test set with several columns has them in the first only


@dataclass(frozen=True)
class Cell:
    value: str = ""
    std: str = ""
    marks: str = ""
    rank: Rank | None = None
    words: str = ""  # a figure's interval, or the text of a column of prose

    @property
    def after_value(self) -> str:
        """The deviation, the marks and the words, as plain text."""
        return (f" ± {self.std}" if self.std else "") + self.marks + " " * bool(self.value and self.words) + self.words


@dataclass(frozen=True)
class TableEntry:
    name: str
    title: str
    cells: dict[str, list[Cell]]  # by group, one for each column
    seeds: str = ""
    kind: Literal["reference", "main", "footer"] = "main"  # a rule is drawn where it changes


@dataclass(frozen=True)
class Table:
    """Groups, which are usually test sets, side by side. Each has the same columns."""

    heading: str
    groups: list[str]
    columns: list[str]
    entries: list[TableEntry]
    caption: str
    notes: tuple[str, ...] = ()
    corner: str = "Method"
    columns_are_parts: bool = False  # of a group, as a test set's labels are, and not figures about all of it
    compact: bool = False  # one panel will do if the groups fit at their own widths, and not only at the widest one's
    prose: tuple[str, ...] = ()  # the groups of words alone. They wrap, so such a table has one panel

    @property
    def has_seeds(self) -> bool:
        return any(entry.seeds for entry in self.entries)

    def flat_headers(self, group: str) -> list[str]:
        """Name a group's columns for a format with one line of headers."""
        if self.columns_are_parts:
            return [f"{group}: {column}" for column in self.columns]
        return [group, *self.columns[1:]]

    def panels(self, width: int, gap: int, *, flat: bool = False) -> list[list[str]]:
        """The groups in even shares that fit `width` characters, with `gap` of them between columns.

        `flat` is for one line of headers, where a space more sets the groups apart.
        """
        first, widths = self._first_width + gap, [self._width(group, gap, flat) for group in self.groups]
        if self.prose or (self.compact and first + sum(widths) <= width):
            return [self.groups]
        most = max(1, (width - first) // max(widths))
        count = -(-len(self.groups) // most)
        size = -(-len(self.groups) // count)
        return [self.groups[start : start + size] for start in range(0, len(self.groups), size)]

    def room_for_prose(self, width: int, gap: int) -> float:
        """The share of the width that each column of words may take."""
        taken = sum(self._width(group, gap, flat=False) for group in self.groups if group not in self.prose)
        return max(0.15, (width - self._first_width - taken - 2 * gap) / width) / len(self.prose)

    @property
    def _first_width(self) -> int:
        title = max(len(entry.title) for entry in self.entries)
        return (min(title, WRAPPED_TITLE) if self.prose else title) + max(len(entry.seeds) for entry in self.entries)

    def _width(self, group: str, gap: int, flat: bool) -> int:
        width = int(flat)
        for column, header in enumerate(self.flat_headers(group) if flat else self.columns):
            cells = [entry.cells[group][column] for entry in self.entries]
            figures = max(len(cell.value) for cell in cells) + max(len(cell.after_value) for cell in cells)
            capitals = 0 if flat else sum(map(str.isupper, header))  # in print, they are wider than digits
            width += max(figures, len(header) + (capitals + 1) // 2) + gap
        return max(width, len(group) + gap)


@dataclass(frozen=True)
class Section:
    """A part of the report that only some results give, such as the slices. `bench.report.SECTIONS` names its files."""

    title: str
    tables: Sequence[Table]
    csv: str = ""  # the content of a .csv file beside them
    figures: Sequence[str] = ()  # the names of those drawings that the page shows here
    finding: str = ""  # what the tables show, in a sentence or two above them
    leads: bool = False  # it comes before the main table, and is printed in the terminal too
