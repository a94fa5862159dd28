"""Read a row's further columns and its attribute, and find the unread columns that hold texts."""

from collections.abc import Iterator, Sequence

from tasks.errors import InputError
from tasks.reading.fields import field_name, listed_fields, names_read, text, text_roles
from tasks.reading.numbers import refuse_scores
from tasks.reading.paths import has, lookup, paths_in
from tasks.reading.records import Record
from tasks.spec import EMPTY, LABEL_COLUMN, LONGEST_VALUE, MOST_SLICES, Columns, SplitSpec, Task
from tasks.words import name_key, plain_words, words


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


class AttributeReader:
    """Reads the attribute of one set's records."""

    def __init__(self, task: Task, split: SplitSpec) -> None:
        self._split, self._is_train = split, split is task.train
        self._column = task.attribute if isinstance(task.attribute, str) else ""
        self._words = frozenset(map(str.lower, task.attribute) if isinstance(task.attribute, tuple) else ())
        self._values: set[str] = set()
        self._last: Record | None = None
        self._found = False

    def of(self, record: Record, claim: str) -> str:
        """The value, or "" if the task has no attribute."""
        if self._words:
            return "absent" if self._words.isdisjoint(plain_words(claim)) else "present"
        if not self._column:
            return ""
        if self._last is None:
            self._require_own_column(record)
        self._last, key, value = record, name_key(self._column), EMPTY
        if has(record, key):
            self._found = True
            value = name_key(text(lookup(record, key), record, "attribute")) or EMPTY
        if value not in self._values:
            self._values.add(value)
            refuse_scores(sorted(self._values), record.where, "attribute", self._column)
        if len(self._values) > MOST_SLICES or len(value) > LONGEST_VALUE:
            raise InputError(
                f"{record.where}: the column {self._column!r} cannot be the attribute, which may have up to "
                f"{MOST_SLICES} different values of up to {LONGEST_VALUE} characters. Choose a column whose values "
                "many rows share. To keep rows together in a split, use --group."
            )
        return value

    def _require_own_column(self, record: Record) -> None:
        for role in (*text_roles(self._split), "label"):
            if field_name(record, self._split, role) == name_key(self._column):
                raise InputError(
                    f"{record.where}: the column {self._column!r} cannot be both the {role} and the attribute."
                )

    def lacks_column(self) -> bool:
        """Whether no record had the attribute's column, which only a test set may lack."""
        if self._last is None or self._found:
            return False
        if self._is_train:
            raise InputError(
                f"{self._last.where}: there is no column {self._column!r} for the attribute "
                f"among {listed_fields(self._last)}."
            )
        return True
