"""Read scores, which are no classes until a threshold divides them."""

import math
import re
from collections.abc import Collection

from tasks.errors import InputError
from tasks.reading.records import NO_VALUE
from tasks.words import name_key

_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2},[0-9]{3}")  # or a decimal comma


def number(written: str) -> float | None:
    """A finite number, which may have a decimal comma or a percent sign."""
    try:
        value = float(written.replace(",", ".").replace("\N{MINUS SIGN}", "-").removesuffix("%"))
    except ValueError:
        return None
    return value / (100 if written.endswith("%") else 1) if math.isfinite(value) else None


def reaches(value: object, threshold: float, where: str) -> int | None:
    """1 or 0, and None for a missing value."""
    if value is None or (written := name_key(str(value))) in NO_VALUE:
        return None
    if (score := number(written)) is None or _THOUSANDS.fullmatch(written):
        raise InputError(f"{where}: a threshold needs a plain number, such as 0.83 or 1200, not {written[:40]!r}.")
    return int(score >= threshold)


def refuse_scores(values: Collection[str], where: str, role: str, column: str, prefix: str = "") -> None:
    """Stop if a column's different `values` are mostly numbers, not all whole. Two are classes already.

    `prefix` stands before the column's name in the flag's value.
    """
    numbers = {value: score for value in values if (score := number(value)) is not None}
    if len(numbers) > max(2, len(values) / 2) and (found := [value for value in numbers if numbers[value] % 1]):
        typed = f"{prefix}{column}>=0.5"
        raise InputError(
            f"{where}: the column {column!r} holds scores or shares, such as {found[0][:20]}. Give a threshold, as in "
            f"--{role} '{typed}' or in a task file {role} = \"{typed}\". If they are classes, name them."
        )
