"""Files for another system: a test set for it to read, and its predictions as it wrote them."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bench.report import csv_files
from bench.store.scores import GoldSet
from bench.store.texts import stored_texts
from tasks.errors import InputError
from tasks.fields import text
from tasks.files import write_text
from tasks.readers import read_records
from tasks.records import Record, name_key

_WRITTEN = ("test_set", "id", "claim", "evidence")
_PREDICTION = ("prediction", "predicted", "pred", "predicted_label", "predicted label")
_SCORE_PREFIXES = ("", "score_", "prob_", "p_", "logit_")


class Prediction(NamedTuple):
    where: str
    test_set: str  # this and the seed are blank if the file does not say
    seed: str
    id: str
    scores: list[float]  # by label


def write_sets(path: Path, sets: Mapping[str, GoldSet]) -> int:
    """Without their gold labels. Returns the number of rows."""
    if path.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"A test set is written as .csv or .jsonl, and {path} is neither.")
    if path.exists():
        raise InputError(f"{path} exists already. Name a new file for the test set.")
    rows = []
    for name, gold in sets.items():
        if not (texts := stored_texts(gold)):
            raise InputError(f"The texts of {name} are not in this machine's cache. Repeat the run command here first.")
        rows += [(name, row_id, *pair) for row_id, pair in zip(gold.ids, texts, strict=True)]
    if path.suffix.lower() == ".csv":
        write_text(path, csv_files.render(_WRITTEN, (list(map(csv_files.as_text, row)) for row in rows)))
    else:
        write_text(path, "".join(json.dumps(dict(zip(_WRITTEN, row, strict=True))) + "\n" for row in rows))
    return len(rows)


def read_predictions(path: Path, labels: Sequence[str]) -> Iterator[Prediction]:
    index = {name_key(label): position for position, label in enumerate(labels)}
    for record in read_records(path, expect=("id", "test_set", "seed", "label", *_PREDICTION, *labels)):
        if not (row_id := _cell(record, "id")):
            raise InputError(f"{record.where}: there is no id. --write-set writes a test set with its ids.")
        test_set = _cell(record, "test_set") or _cell(record, "test set")
        yield Prediction(record.where, test_set, _cell(record, "seed"), row_id, _scores(record, labels, index))


def _cell(record: Record, name: str) -> str:
    return text(record.fields.get(name), record, name)


def _scores(record: Record, labels: Sequence[str], index: Mapping[str, int]) -> list[float]:
    """A column named label counts only if nothing else predicts, since it is as likely to hold the gold label."""
    scores = _given_scores(record, list(index))
    column = next((name for name in (*_PREDICTION, *["label"] * (not scores)) if name in record.fields), None)
    if column is None:
        if not scores:
            raise InputError(
                f"{record.where}: found no prediction among {str(list(record.fields))[:200]}. Give a column named "
                f"prediction, or a column of scores named after each label ({', '.join(labels)})."
            )
        return scores
    given = _cell(record, column)
    if (predicted := index.get(name_key(given), index.get(name_key(given.removeprefix("'"))))) is None:
        hint = " Systems number their labels differently, so give the name." * given.isdecimal()
        raise InputError(f"{record.where}: the prediction {given[:40]!r} is not one of {', '.join(labels)}.{hint}")
    if scores and scores[predicted] < max(scores):
        raise InputError(f"{record.where}: the prediction is {given}, but another label scores higher. Keep only one.")
    if scores.count(max(scores, default=0)) == 1:
        return scores
    return [float(position == predicted) for position in range(len(labels))]  # also where rounded scores tie


def _given_scores(record: Record, labels: list[str]) -> list[float]:
    fields: dict[str, Any] = record.fields
    if isinstance(nested := fields.get("scores"), dict):
        fields = {name_key(label): value for label, value in nested.items()}
    for prefix in _SCORE_PREFIXES:
        if all(prefix + label in fields for label in labels):
            return [_number(fields[prefix + label], record) for label in labels]
    return []


def _number(value: object, record: Record) -> float:
    given = text(value, record, "score")
    try:
        number = float(given.replace(",", "."))  # a spreadsheet's decimal comma
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{record.where}: the score {given[:40]!r} is not a finite number.")
    return number
