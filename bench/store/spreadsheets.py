"""Write CSV that a spreadsheet opens safely."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace

from bench.wording import printable
from tasks import InputError, Row, Task
from tasks.reading.records import Record
from tasks.sources.folders import local_files
from tasks.words import name_key

_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def as_text(text: str) -> str:
    """Keep a spreadsheet from running a cell as a formula. A label such as -1 is none."""
    risky = text.startswith(("=", "+", "-", "@", "\t", "\r")) and not re.fullmatch(r"[+-][0-9]+", text)
    return f"'{text}" if risky else text


def render(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines: list[str] = []
    # The writer quotes a cell with a carriage return only if its own lines end in one.
    csv.writer(SimpleNamespace(write=lines.append)).writerows([header, *rows])
    return "".join(line.removesuffix("\r\n") + "\n" for line in lines)


def render_rows(suffix: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Render rows as JSON Lines, or as CSV in which every text stays text."""
    if suffix.lower() == ".jsonl":
        return "".join(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows)
    return render(header, ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows))


def row_columns(rows: Sequence[Row], task: Task) -> dict[str, list[str]]:
    """The columns under which --task reads these rows again."""
    columns = {"id": [row.id for row in rows], "text" if task.single_text else "claim": [row.claim for row in rows]}
    if not task.single_text:
        columns["evidence"] = [row.evidence_text for row in rows]
    return columns | {"label": [task.labels[row.label] for row in rows]}


def require_rows_file(file: Path, suffixes: Sequence[str], task: Task, data_dir: Path | None) -> None:
    if file.exists() and any(map(file.samefile, local_files(task, data_dir))):
        raise InputError(f"--rows {file} is a file that {task.name} is read from. Name a new file.")
    if file.is_dir() or file.suffix.lower() not in suffixes:
        raise InputError(f"--rows takes the name of a new {' or '.join(suffixes)} file, not {file}.")


def as_marks(marked: Iterable[bool]) -> list[str]:
    return [str(mark).lower() for mark in marked]


def with_input_columns(
    read: Mapping[str, list[str]],
    added: Mapping[str, list[str]],
    records: Sequence[Record],
    reserved: Iterable[str] = (),
) -> tuple[str, list[str]]:
    """Render what was `read` from the records, the `added` cells as they are, and then the records' other columns.

    Also returns a note for each of those whose name was taken or `reserved`.
    """
    columns = {name: list(map(as_text, cells)) for name, cells in read.items()} | dict(added)
    used, given, notes = set(map(name_key, [*columns, *reserved])), _input_columns(records), []
    originals = {name_key(name) for name, _ in given}
    for (original, _), cells in given.items():
        name, stripped = original, [cell.strip() for cell in cells]
        if stripped == read.get(name_key(name)) or not (name.strip() or any(stripped)):
            continue  # it is there already, or holds nothing
        while name_key(name) in used or (name != original and name_key(name) in originals):
            name = f"input_{name}"
        used.add(name_key(name))
        columns[name] = list(map(_unless_number, cells))
        if name != original:
            notes.append(printable(f"Note: the input's column {original!r} is kept as {name!r}."))
    return render(list(map(_unless_number, columns)), zip(*columns.values(), strict=True)), notes


def _unless_number(cell: str) -> str:
    """The input's negative numbers stay numbers."""
    return cell if _NUMBER.fullmatch(cell) else as_text(cell)


def _input_columns(records: Sequence[Record]) -> dict[tuple[str, int], list[str]]:
    """By name and by how often the name came before. Rows of JSON need not have the same fields."""
    columns: dict[tuple[str, int], list[str]] = {}
    for position, record in enumerate(records):
        seen: Counter[str] = Counter()
        for written_name, value in record.as_written:
            name = _cell(written_name)
            if (key := (name, seen[name])) not in columns:
                columns[key] = [""] * len(records)
            columns[key][position] = _cell(value)
            seen[name] += 1
    return columns


def _cell(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else str(value)
    return "" if value is None else text.encode(errors="backslashreplace").decode()  # JSON can spell half an emoji
