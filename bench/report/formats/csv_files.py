"""The numbers behind a table, as CSV. Scores are in percent; what cannot be computed is blank."""

import csv
import re
from collections.abc import Iterable, Sequence
from types import SimpleNamespace

from bench.judging.slices import SlicedSet
from bench.judging.summary import Summary
from bench.report import records


def scores(results: Summary) -> str:
    return _of_records(records.scores(results))


def summary(results: Summary) -> str:
    return _of_records(records.summary(results))


def slices(sliced_sets: Iterable[SlicedSet]) -> str:
    return _of_records(records.slices(sliced_sets))


def _of_records(found: records.Records) -> str:
    def text(column: str, value: object) -> object:
        if isinstance(value, float):
            return f"{value:.6g}" if column in ("p", "p_holm") else f"{value:z.4f}"
        return as_text(value) if isinstance(value, str) else value

    return render(found.columns, (list(map(text, found.columns, row)) for row in found.rows))


def as_text(text: str) -> str:
    """Keep a spreadsheet from running a cell as a formula. A label such as -1 is none."""
    risky = text.startswith(("=", "+", "-", "@", "\t", "\r")) and not re.fullmatch(r"[+-][0-9]+", text)
    return f"'{text}" if risky else text


def render(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines: list[str] = []
    # The writer quotes a cell with a carriage return only if its own lines end in one.
    csv.writer(SimpleNamespace(write=lines.append)).writerows([header, *rows])
    return "".join(line.removesuffix("\r\n") + "\n" for line in lines)
