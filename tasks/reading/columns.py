"""Keep the text of further columns with each row."""

from collections.abc import Iterable

from tasks.errors import InputError
from tasks.reading.fields import listed_fields, text
from tasks.reading.paths import has, lookup
from tasks.reading.records import Record
from tasks.words import name_key


class KeptColumns:
    """Reads the named columns of each record, and notices those that no record has."""

    def __init__(self, names: Iterable[str]) -> None:
        self._keys = {name: name_key(name) for name in names}
        self._unseen = set(self._keys)
        self._shared: dict[tuple[str, ...], dict[str, str]] = {}
        self._last: Record | None = None

    def of(self, record: Record) -> dict[str, str]:
        """By the names as they were given. Rows with the same values share one dictionary."""
        self._last, values = record, dict.fromkeys(self._keys, "")
        for name, key in self._keys.items():
            if has(record, key):
                values[name] = text(lookup(record, key), record, f"column {name!r}")
                self._unseen.discard(name)
        return self._shared.setdefault(tuple(values.values()), values)

    def require(self, names: Iterable[str]) -> None:
        if self._last and (absent := [name for name in names if name in self._unseen]):
            raise InputError(f"{self._last.where}: there is no column {absent[0]!r} among {listed_fields(self._last)}.")
