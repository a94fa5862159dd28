"""The CSV that `predict` writes: our columns, and after them the input's."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from bench.export.predictor import Predictor
from bench.judging.predictions import predicted_labels
from bench.store.spreadsheets import as_text, render
from tasks import Row
from tasks.reading.records import Record
from tasks.words import name_key

_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def prediction_table(
    rows: Sequence[Row], records: Sequence[Record], predictor: Predictor, marks: Mapping[str, Sequence[bool]]
) -> tuple[str, list[tuple[str, str]]]:
    """Return the CSV, and the old and new name of each input column whose name was taken."""
    labels, scores, sets = predictor.labels, predictor.scores(rows), [row.cluster for row in rows]
    read = {"test_set": sets} if any(sets) else {}  # as import --write-set wrote them
    read["id"] = [row.id for row in rows]
    read["text" if predictor.card.single_text else "claim"] = [row.claim for row in rows]
    columns = {name: list(map(as_text, cells)) for name, cells in read.items()}
    columns["prediction"] = [as_text(labels[label]) for label in predicted_labels(scores)]
    for kind, numbers in (("score", scores), ("prob", predictor.probabilities(scores))):
        for label, values in () if numbers is None else zip(labels, numbers.T, strict=True):
            columns[f"{kind}_{label}"] = [f"{value:.7g}" for value in values]
    columns |= {name: [str(mark).lower() for mark in marked] for name, marked in marks.items()}
    # Another model's probabilities must not pass for this one's, even if it has none.
    used = set(map(name_key, [*columns, *(f"prob_{label}" for label in labels)]))
    given, renamed = _input_columns(records), []
    originals = {name_key(name) for name, _ in given}
    for (original, _), cells in given.items():
        name, stripped = original, [cell.strip() for cell in cells]
        if stripped == read.get(name_key(name)) or not (name.strip() or any(stripped)):
            continue  # it is there already, or holds nothing
        while name_key(name) in used or (name != original and name_key(name) in originals):
            name = f"input_{name}"
        used.add(name_key(name))
        columns[name] = list(map(_as_text, cells))
        if name != original:
            renamed.append((original, name))
    return render(list(map(_as_text, columns)), zip(*columns.values(), strict=True)), renamed


def _as_text(cell: str) -> str:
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
