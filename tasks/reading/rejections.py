"""Recognise the rows that an annotator or a reviewer turned down, which exports keep along with their label."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from tasks.reading.fields import names_read
from tasks.reading.paths import lookup
from tasks.reading.records import Record
from tasks.spec import Columns, SplitSpec
from tasks.words import name_key

_TURNED_DOWN = "reject|rejected|ignore|ignored|discard|discarded|skip|skipped"
_STATUS_NAME = re.compile(r"answer|((review|annotation|assignment|label|response)[ _-]?)?status")
_STATUS_VALUE = re.compile(_TURNED_DOWN)
_FLAG_NAME = re.compile(rf"((is|was)[ _-]?)?({_TURNED_DOWN})|was[ _-]?cancell?ed")
_FLAG_VALUE = re.compile(r"true|yes|1|1\.0")


def rejection(record: Record, chosen: SplitSpec | Columns) -> str | None:
    """The mark, such as `answer = reject`, on the row or on an object that holds its label."""
    holders: list[Mapping[str, Any]] = [record.fields]
    if chosen.label:
        with suppress(KeyError):  # a row that was turned down may lack its label
            lookup(record, name_key(chosen.label), holders)
    for fields in holders:
        for name in filter(_marking_values, fields):
            value = fields[name]
            if isinstance(value, list) and len(value) == 1:
                value = value[0]
            mark, values = str(value).strip().casefold(), _marking_values(name)
            if values and values.fullmatch(mark) and not _is_read(name, chosen):
                return f"{name} = {mark}"
    return None


@lru_cache(maxsize=1024)
def _marking_values(name: str) -> re.Pattern[str] | None:
    last = name.rpartition(".")[2]  # a flattened export joins names with dots
    if _STATUS_NAME.fullmatch(last):
        return _STATUS_VALUE
    return _FLAG_VALUE if _FLAG_NAME.fullmatch(last) else None


def _is_read(name: str, chosen: SplitSpec | Columns) -> bool:
    return any(name in (read, read.rpartition(".")[2]) for read in names_read(chosen))
