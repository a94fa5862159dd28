"""Write CSV that a spreadsheet opens safely."""

import csv
import re
from collections.abc import Iterable, Sequence
from types import SimpleNamespace


def as_text(text: str) -> str:
    """Keep a spreadsheet from running a cell as a formula. A label such as -1 is none."""
    risky = text.startswith(("=", "+", "-", "@", "\t", "\r")) and not re.fullmatch(r"[+-][0-9]+", text)
    return f"'{text}" if risky else text


def render(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines: list[str] = []
    # The writer quotes a cell with a carriage return only if its own lines end in one.
    csv.writer(SimpleNamespace(write=lines.append)).writerows([header, *rows])
    return "".join(line.removesuffix("\r\n") + "\n" for line in lines)
