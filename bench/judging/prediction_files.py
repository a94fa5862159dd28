"""Files for another system: a test set for it to read, and its predictions as it wrote them."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from bench.judging.answers import USUAL_NAMES
from bench.store.scores import GoldSet
from bench.store.spreadsheets import as_text, render
from bench.store.texts import stored_texts
from tasks.errors import InputError
from tasks.files import write_text
from tasks.reading.fields import text
from tasks.reading.readers import read_records
from tasks.reading.records import Record


class PredictionRow(NamedTuple):
    record: Record
    test_set: str  # this and the seed are blank if the file does not say
    seed: str
    id: str

    @property
    def where(self) -> str:
        return self.record.where


def write_sets(path: Path, sets: Mapping[str, GoldSet], text_columns: Sequence[str]) -> int:
    """Without their gold labels. Returns the number of rows."""
    if path.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"A test set is written as .csv or .jsonl, and {path} is neither.")
    if path.exists():
        raise InputError(f"{path} exists already. Name a new file for the test set.")
    rows, columns = [], ("test_set", "id", *text_columns)
    for name, gold in sets.items():
        if not (texts := stored_texts(gold)):
            raise InputError(f"The texts of {name} are not in this machine's cache. Repeat the run command here first.")
        rows += [(name, row_id, *pair)[: len(columns)] for row_id, pair in zip(gold.ids, texts, strict=True)]
    if path.suffix.lower() == ".csv":
        write_text(path, render(columns, (list(map(as_text, row)) for row in rows)))
    else:
        write_text(path, "".join(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows))
    return len(rows)


def read_predictions(path: Path, labels: Iterable[str], column: str | None = None) -> Iterator[PredictionRow]:
    """The labels, and the column that predicts if the user names it, help to find a table's header."""
    for record in read_records(path, expect=("id", "test_set", "seed", column or "label", *USUAL_NAMES, *labels)):
        if not (row_id := _cell(record, "id")):
            raise InputError(f"{record.where}: there is no id. --write-set writes a test set with its ids.")
        test_set = _cell(record, "test_set") or _cell(record, "test set")
        yield PredictionRow(record, test_set, _cell(record, "seed"), row_id)


def _cell(record: Record, name: str) -> str:
    return text(record.fields.get(name), record, name)
