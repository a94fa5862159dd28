"""Files for another system: a test set for it to read, and its predictions as it wrote them."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bench.report import csv_files
from bench.store.scores import GoldSet
from bench.store.texts import stored_texts
from tasks.errors import InputError
from tasks.files import write_text
from tasks.reading.fields import listed_fields, text
from tasks.reading.paths import by_name, has, lookup, paths_in, written_list
from tasks.reading.readers import read_records
from tasks.reading.records import Record
from tasks.words import name_key

_WRITTEN = ("test_set", "id", "claim", "evidence")
_PREDICTION = ("prediction", "predicted", "pred", "predicted_label", "predicted label")
_OTHER_PREDICTION = re.compile(r"(y[ _]?)?(pred|preds|predicted|predictions?)([ _-]?(labels?|class))?")
_GOLD = re.compile(r"(.*[ ._-])?(gold|true|truth|target|reference|expected|actual)([ ._-].*)?")
_SCORE_PREFIXES = ("", "score_", "prob_", "p_", "logit_")


class PredictionRow(NamedTuple):
    where: str
    test_set: str  # this and the seed are blank if the file does not say
    seed: str
    id: str
    scores: list[float]  # by label
    unread: tuple[str, ...] = ()  # the row's other fields, if it was the column named label that predicted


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


def read_predictions(path: Path, labels: Sequence[str], column: str | None = None) -> Iterator[PredictionRow]:
    """`column` is the field that predicts, if the user names it."""
    index = {name_key(label): position for position, label in enumerate(labels)}
    named = name_key(column or "")
    for record in read_records(path, expect=("id", "test_set", "seed", named or "label", *_PREDICTION, *labels)):
        if not (row_id := _cell(record, "id")):
            raise InputError(f"{record.where}: there is no id. --write-set writes a test set with its ids.")
        test_set = _cell(record, "test_set") or _cell(record, "test set")
        scores = _given_scores(record, list(index))
        field = named or _predicting_field(record, has_scores=bool(scores))
        unread = _beside_label(record, index) if field == "label" and not named else ()
        if field and has(record, field):
            scores = _scores(record, field, scores, labels, index)
        elif field or not scores:
            raise InputError(
                f"{record.where}: found no {field or 'prediction'} among {listed_fields(record)}. Name its column with "
                f"--prediction, or give a column of scores named after each label ({', '.join(labels)})."
            )
        yield PredictionRow(record.where, test_set, _cell(record, "seed"), row_id, scores, unread)


def _cell(record: Record, name: str) -> str:
    return text(record.fields.get(name), record, name)


def _predicting_field(record: Record, *, has_scores: bool) -> str | None:
    """A column named label counts only if nothing else predicts, since it is as likely to hold the gold label."""
    if (usual := next((name for name in _PREDICTION if name in record.fields), None)) or has_scores:
        return usual
    others = list(filter(_OTHER_PREDICTION.fullmatch, record.fields))
    if len(others) > 1:
        raise which_column(record.where, others)
    return next((name for name in (*others, "label") if name in record.fields), None)


def _beside_label(record: Record, index: Mapping[str, int]) -> tuple[str, ...]:
    """The fields that are not read. One that holds a label's name too leaves it open which of the two predicts."""
    known = (*_WRITTEN, "test set", "seed", "label")
    unread = tuple(name for name in map(name_key, paths_in(record.fields)) if name not in known)
    for name in unread:
        value = written_list(lookup(record, name), record) if has(record, name) else None
        items = value if isinstance(value, list) else [value]
        if not _GOLD.fullmatch(name) and any(isinstance(item, str) and _names_a_label(item, index) for item in items):
            raise which_column(record.where, ["label", name])
    return unread


def _names_a_label(value: str, index: Mapping[str, int]) -> bool:
    return name_key(value) in index and not value.strip().isdecimal()  # a row's number is no label


def which_column(where: str, names: Sequence[str]) -> InputError:
    return InputError(
        f"{where}: the predictions could be in {' or '.join(map(repr, names[:10]))}, and a column named label often "
        "holds the gold labels. Name the one that predicts with --prediction COLUMN."
    )


def _scores(
    record: Record, field: str, scores: list[float], labels: Sequence[str], index: Mapping[str, int]
) -> list[float]:
    """The given scores if they agree with the predicted label, or else 1 for that label."""
    given = text(lookup(record, field), record, "prediction")
    if (predicted := index.get(name_key(given), index.get(name_key(given.removeprefix("'"))))) is None:
        hint = " Systems number their labels differently, so give the name." if given.isdecimal() else ""
        raise InputError(f"{record.where}: the prediction {given[:40]!r} is not one of {', '.join(labels)}.{hint}")
    if scores and scores[predicted] < max(scores):
        raise InputError(f"{record.where}: the prediction is {given}, but another label scores higher. Keep only one.")
    if scores.count(max(scores, default=0)) == 1:
        return scores
    return [float(position == predicted) for position in range(len(labels))]  # also where rounded scores tie


def _given_scores(record: Record, labels: list[str]) -> list[float]:
    fields: dict[str, Any] = record.fields
    if isinstance(nested := fields.get("scores"), dict):
        fields = by_name(nested)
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
