"""The CSV that `predict` writes: our columns, and after them the input's."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from bench.export.card import Card
from bench.judging.predictions import predicted_labels
from bench.store.spreadsheets import as_text, render
from methods.base import Array
from tasks import Row
from tasks.reading.records import Record
from tasks.words import name_key

_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


class PredictionTable:
    def __init__(
        self, rows: Sequence[Row], records: Sequence[Record], card: Card, marks: Mapping[str, Sequence[bool]]
    ) -> None:
        self.labels = card.labels
        sets = [row.cluster for row in rows]  # as import --write-set wrote them
        self._before = {"test_set": sets} if any(sets) else {}
        self._before["id"] = [row.id for row in rows]
        self._before["text" if card.single_text else "claim"] = [row.claim for row in rows]
        self._after = {name: [str(mark).lower() for mark in marked] for name, marked in marks.items()}
        self.renamed: list[tuple[str, str]] = []
        # Another model's probabilities must not pass for this one's, even if it has none.
        self._keep(_input_columns(records), taken=self._names(with_probabilities=True))

    def render(self, scores: Array, probabilities: Array | None) -> str:
        numbers = [*scores.T, *(() if probabilities is None else probabilities.T)]
        columns = [
            *(map(as_text, cells) for cells in self._before.values()),
            [as_text(self.labels[label]) for label in predicted_labels(scores)],
            *([f"{value:.7g}" for value in values] for values in numbers),
            *(map(_as_text, cells) for cells in self._after.values()),
        ]
        return render(self._names(with_probabilities=probabilities is not None), zip(*columns, strict=True))

    def _names(self, *, with_probabilities: bool) -> list[str]:
        kinds = ("score", "prob") if with_probabilities else ("score",)
        numbers = [f"{kind}_{label}" for kind in kinds for label in self.labels]
        return list(map(_as_text, [*self._before, "prediction", *numbers, *self._after]))

    def _keep(self, given: dict[tuple[str, int], list[str]], taken: Sequence[str]) -> None:
        """Each column that holds something, and that is not there already. A taken name gets "input_" in front."""
        used, originals = set(map(name_key, taken)), {name_key(name) for name, _ in given}
        for (original, _), cells in given.items():
            name, stripped = original, [cell.strip() for cell in cells]
            if stripped == self._before.get(name_key(name)) or not (name.strip() or any(stripped)):
                continue
            while name_key(name) in used or (name != original and name_key(name) in originals):
                name = f"input_{name}"
            used.add(name_key(name))
            self._after[name] = cells
            if name != original:
                self.renamed.append((original, name))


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
