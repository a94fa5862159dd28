"""Keep the text of further columns with each row."""

from tasks.errors import InputError
from tasks.reading.fields import listed_fields, text
from tasks.reading.paths import has, lookup
from tasks.reading.records import Record
from tasks.spec import LABEL_COLUMN, LONGEST_VALUE, MOST_SLICES, SplitSpec, Task
from tasks.words import name_key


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
