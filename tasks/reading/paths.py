"""Reach a field by its name, or by a path such as `data.premise`, `evidences[].evidence` or `answers[0].label`.

A threshold may follow, as in `toxicity>=0.5`.
"""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from tasks.reading.numbers import number, reaches
from tasks.reading.records import Record
from tasks.words import name_key

Step = str | int | float | None  # a key, a position in a list, a threshold, or every item of a list

_PATH = re.compile(r"[^.\[\]]+(?:\.[^.\[\]]+|\[(?:-?[0-9]{1,9})?\])+")
_STEP = re.compile(r"([^.\[\]]+)|\[(-?[0-9]+)?\]")
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(\s+(?=['"]))?""")
_LIST = re.compile(r"""\[\s*(?:['"\[{].*)?\]""", re.DOTALL)
_DEEPEST_LISTED = 8


@lru_cache(maxsize=256)
def steps(name: str) -> tuple[Step, ...]:
    path, _, written = name.rpartition(">=")
    if path and (threshold := number(written)) is not None:
        return (*steps(path.strip()), threshold)
    if not _PATH.fullmatch(name):
        return (name,)
    return tuple(name_key(key) if key else int(position) if position else None for key, position in _STEP.findall(name))


def lookup(record: Record, name: str, passed: list[Mapping[str, Any]] | None = None) -> Any:
    """The field's value, or KeyError. A path that meets a null or too short a list gives None.

    A column whose own name looks like a path comes first. `passed` is told the objects that the path leads through.
    """
    if name in record.fields:
        return record.fields[name]
    column, *rest = steps(name)
    if rest and isinstance(rest[-1], float):
        return reaches(lookup(record, name.rpartition(">=")[0].strip(), passed), rest[-1], record.where)
    value = record.fields[str(column)]
    if record.from_cells and isinstance(value, str):
        value = _parsed(value.strip()) if value.strip() else None
    return _follow(value, rest, [] if passed is None else passed)


def has(record: Record, name: str) -> bool:
    if name in record.fields or len(steps(name)) == 1:  # asked several times a row, so kept quick
        return name in record.fields
    try:
        lookup(record, name)
    except KeyError:
        return False
    return True


def _follow(value: object, path: list[Step], passed: list[Mapping[str, Any]]) -> object:
    for taken, step in enumerate(path, 1):
        if value is None:
            break
        if isinstance(step, str) and isinstance(value, dict):
            passed.append(by_name(value))
            value = passed[-1][step]
        elif isinstance(step, str | float) or not isinstance(value, list):
            raise KeyError(step)
        elif step is None:
            return [_follow(item, path[taken:], passed) for item in value]
        else:
            value = value[step] if -len(value) <= step < len(value) else None
    return value


def by_name(fields: Mapping[Any, Any]) -> dict[str, Any]:
    return {name_key(str(name)): value for name, value in fields.items()}


def paths_in(value: object, path: str = "", depth: int = 0) -> Iterator[str]:
    """The names that reach the texts, numbers and plain lists inside `value`, for a user to choose from."""
    if depth < _DEEPEST_LISTED and isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from paths_in(inner, f"{path}.{name}" if path else name, depth + 1)
    elif depth < _DEEPEST_LISTED and isinstance(value, list) and value and isinstance(value[0], dict):
        yield from paths_in(value[0], f"{path}[]", depth + 1)
    else:
        yield path


def written_list(value: object, record: Record) -> object:
    """The list that a table's cell spells out, or else `value`."""
    if record.from_cells and isinstance(value, str) and _LIST.fullmatch(value.strip()):
        return parsed if isinstance(parsed := _parsed(value.strip()), list) else value
    return value


def _parsed(cell: str) -> object:
    """A list or an object as JSON, Python or NumPy (without commas) writes it. Anything else stays a text."""
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        with_commas = _QUOTED.sub(lambda found: f"{found[1]}," if found[2] else found[1], cell)
    try:
        with warnings.catch_warnings(action="ignore"):  # about backslashes that escape nothing
            return ast.literal_eval(with_commas)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return cell
