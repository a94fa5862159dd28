"""Files for another system: a test set for it to read, and its predictions as it wrote them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from bench.judging.answers import PREDICTION, USUAL_NAMES
from bench.store.scores import GoldSet
from bench.store.spreadsheets import render_rows
from bench.store.texts import stored_texts
from tasks.errors import InputError
from tasks.files import write_text
from tasks.reading.fields import listed_fields, optional_text
from tasks.reading.readers import read_records
from tasks.reading.records import Record
from tasks.spec import is_saved_folder, names_data
from tasks.words import name_key


class PredictionRow(NamedTuple):
    record: Record
    test_set: str  # this and the seed are blank if the file does not say
    seed: str
    id: str


def write_sets(path: Path, sets: Mapping[str, GoldSet], text_columns: Sequence[str]) -> int:
    """Write the sets without their gold labels. Returns the number of rows."""
    if path.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"A test set is written as .csv or .jsonl, and {path} is neither.")
    if path.exists():
        raise InputError(f"{path} exists already. Name a new file for the test set.")
    rows, columns = [], ("test_set", "id", *text_columns)
    for name, gold in sets.items():
        if not (texts := stored_texts(gold)):
            raise InputError(f"The texts of {name} are not in this machine's cache. Repeat the run command here first.")
        rows += [(name, row_id, *pair)[: len(columns)] for row_id, pair in zip(gold.ids, texts, strict=True)]
    write_text(path, render_rows(path.suffix, columns, rows))
    return len(rows)


def prediction_files(path: Path) -> list[Path]:
    """The file, or a folder's data files."""
    if not path.is_dir() or is_saved_folder(path):
        return [path]
    return sorted(file for file in path.glob("[!.]*") if names_data(str(file)))


def read_predictions(
    path: Path, labels: Iterable[str], column: str | None, id_columns: Sequence[str]
) -> Iterator[PredictionRow]:
    """The first of `id_columns` with a value is the id. The labels and `column` help to find a table's header."""
    id_columns = list(map(name_key, id_columns))
    expect = (*id_columns, "test_set", "seed", column or "label", *USUAL_NAMES, *labels)
    records = list(read_records(path, expect=expect))
    # A row of JSON that lacks its answer must not fall back on `label`, which then holds the gold one.
    blank = dict.fromkeys(name for record in records for name in record.fields if PREDICTION.fullmatch(name))
    for record in records:
        if not (row_id := next(filter(None, (optional_text(record, name, "id") for name in id_columns)), None)):
            raise InputError(
                f"{record.where}: there is no {' or '.join(id_columns)} on this row. If another of "
                f"{listed_fields(record)} has the ids, name it with --id. --write-set writes a test set with its ids."
            )
        test_set = optional_text(record, "test_set", "test_set") or optional_text(record, "test set", "test_set")
        filled = record._replace(fields=blank | record.fields) if "label" in record.fields else record
        yield PredictionRow(filled, test_set, optional_text(record, "seed", "seed"), row_id)
