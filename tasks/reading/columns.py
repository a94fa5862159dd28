"""Keep the text of further columns with each row, and find those that hold texts."""

from collections.abc import Iterator, Sequence

from tasks.errors import InputError
from tasks.reading.fields import listed_fields, names_read, text
from tasks.reading.paths import has, lookup, paths_in
from tasks.reading.records import Record
from tasks.spec import LABEL_COLUMN, LONGEST_VALUE, MOST_SLICES, Columns, SplitSpec, Task
from tasks.words import name_key, words


class KeptColumns:
    """Reads the columns that the task needs of one set's records, and notices those that no record has."""

    def __init__(self, task: Task, split: SplitSpec) -> None:
        tests = task.sets_from(split)
        slicing = (name for test in tests for columns in (*test.breakdowns, test.sample_by) for name in columns)
        self._slice_values = {name: set[str]() for name in slicing if name_key(name) != LABEL_COLUMN}
        kept = (*task.keep_columns, *task.bias_columns)
        names = (*kept, *self._slice_values, *(test.marked_by for test in tests if test.marked_by))
        self._keys = {name: name_key(name) for name in names}
        self._lacking = {*self._slice_values, *(kept if split is task.train else ())}
        self._shared: dict[tuple[str, ...], tuple[tuple[str, str], ...]] = {}
        self._last: Record | None = None

    def of(self, record: Record) -> tuple[tuple[str, str], ...]:
        """Each column's given name with its text. Rows with the same texts share one tuple."""
        self._last, values = record, dict.fromkeys(self._keys, "")
        for name, key in self._keys.items():
            if has(record, key):
                values[name] = text(lookup(record, key), record, f"column {name!r}")
                self._lacking.discard(name)
        for name, seen in self._slice_values.items():
            seen.add(name_key(values[name]))
            if len(seen) > MOST_SLICES or len(values[name]) > LONGEST_VALUE:
                raise InputError(
                    f"{record.where}: the column {name!r} cannot make slices, which allow up to {MOST_SLICES} "
                    f"different values of up to {LONGEST_VALUE} characters."
                )
        return self._shared.setdefault(tuple(values.values()), tuple(values.items()))

    def require_all(self) -> None:
        if self._last and self._lacking:
            raise InputError(
                f"{self._last.where}: there is no column {min(self._lacking)!r} among {listed_fields(self._last)}."
            )


def other_texts(sample: Sequence[Record], chosen: Columns) -> Iterator[str]:
    """The unread columns whose values differ, and are often sentences."""
    read = {"id", *names_read(chosen), name_key(chosen.attribute or "")}
    for name in dict.fromkeys(name_key(path) for record in sample for path in paths_in(record.fields)):
        values = {str(value) for record in sample if has(record, name) and (value := lookup(record, name))}
        if name not in read and len(values) > 1 and 4 * sum(map(_is_sentence, values)) >= len(values):
            yield name


def _is_sentence(value: str) -> bool:
    """Three words or more. An address has no space, and a date is mostly numbers."""
    parts = words(value[:200]).split()
    return (" " in value or not value.isascii()) and sum(not part.isdigit() for part in parts) > max(2, len(parts) / 2)
