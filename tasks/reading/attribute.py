"""Find each row's value of the task's attribute."""

from tasks.errors import InputError
from tasks.reading.fields import field_name, listed_fields, text, text_roles
from tasks.reading.numbers import refuse_scores
from tasks.reading.paths import has, lookup
from tasks.reading.records import Record
from tasks.spec import EMPTY, LONGEST_VALUE, MOST_SLICES, SplitSpec, Task
from tasks.words import name_key, plain_words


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
