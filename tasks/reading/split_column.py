"""Find the column that says which rows are for training and which for testing."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tasks.reading.fields import names_read
from tasks.reading.paths import by_name
from tasks.reading.records import NO_VALUE, Record
from tasks.spec import Columns, SplitSpec
from tasks.words import name_key

MOST_SETS = 20
_NAME = re.compile(r"(.*[ ._-])?(split|partition|fold|(is|for)[ _-]?(train|test))([ _-]?(name|id|\d+))?")
_LOOSE_NAME = re.compile(r"(.*[ ._-])?(sub)?set")  # as often a topic or a source
_TRAINING = re.compile(r"(?!.*((?<![a-z])(test|dev|val)|\bno[nt]?[ _-]))(.*[ ._-])?train(ing)?([ ._\d-].*)?")
_USUAL_SET = re.compile(r"(train(ing)?|test(ing)?|dev(elopment)?|val(id(ation)?)?|eval(uation)?|h[eo]ld.?out)(.?set)?")


class SplitColumn(NamedTuple):
    name: str
    rows: Counter[str]  # by value, with "" for none

    @property
    def training(self) -> list[str]:
        return sorted(filter(_TRAINING.fullmatch, self.rows))

    @property
    def testing(self) -> list[str]:
        others = set(self.rows) - {"", *self.training}
        return sorted(others, key=lambda value: (not value.startswith("test"), not _USUAL_SET.fullmatch(value), value))

    def unused_note(self) -> str:
        values = ", ".join(value[:40] for value in sorted(self.rows)[:MOST_SETS] if value)
        return (
            f"The column {self.name!r} ({values}) seems to divide the rows into sets, and is not used. "
            f'To train on some only, give [train] in a task file: where = {{ "{self.name}" = ["VALUE"] }}.'
        )


class SplitColumnFinder:
    """Counts the values of each column that has few, while the records pass on their way elsewhere."""

    def __init__(self, chosen: SplitSpec | Columns) -> None:
        self._values: dict[str, Counter[str]] = defaultdict(Counter)
        self._ruled_out = {"id", *names_read(chosen)}
        self._rows = 0

    def watch(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            self._rows += 1
            for name, value in record.fields.items():
                if isinstance(value, dict):
                    for key, inner in by_name(value).items():
                        self._count(f"{name}.{key}", inner)
                else:
                    self._count(name, value)
            yield record

    def _count(self, name: str, value: object) -> None:
        if name in self._ruled_out:
            return
        if isinstance(value, list) and len(value) == 1:
            value = value[0]
        if isinstance(value, str | int | float) and (key := name_key(str(value))) not in NO_VALUE:
            self._values[name][key] += 1
            if len(self._values[name]) > MOST_SETS and not _NAME.fullmatch(name):
                self._ruled_out.add(name)

    def found(self) -> SplitColumn | None:
        """A column with two or more values, which is called like a split or holds nothing but the usual sets."""
        columns = [
            SplitColumn(name, values + Counter({"": self._rows - values.total()}))
            for name, values in self._values.items()
            if name not in self._ruled_out and _divides(name, values, self._rows)
        ]
        return min(columns, key=lambda column: (not column.training, column.name != "split", column.name), default=None)


def _divides(name: str, values: Counter[str], rows: int) -> bool:
    if len(values) == 1 and (values.total() == rows or any(map(_TRAINING.fullmatch, values))):
        return False
    if _NAME.fullmatch(name) or all(map(_USUAL_SET.fullmatch, values)):
        return True
    return bool(_LOOSE_NAME.fullmatch(name)) and any(map(_TRAINING.fullmatch, values))
