"""Read another system's answer on one row: a label's name, or a score for each label."""

import math
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from bench.judging.predictions import predicted_labels
from bench.store.scales import scale_of
from bench.store.scores import GoldSet
from tasks.errors import InputError
from tasks.reading.fields import listed_fields, text
from tasks.reading.paths import by_name, has, lookup, paths_in, written_list
from tasks.reading.records import Record
from tasks.words import name_key

USUAL_NAMES = ("prediction", "predicted", "pred", "predicted_label", "predicted label")
_OTHER_PREDICTION = re.compile(r"(y[ _]?)?(pred|preds|predicted|predictions?)([ _-]?(labels?|class))?")
_GOLD = re.compile(r"(.*[ ._-])?(gold|true|truth|target|reference|expected|actual)([ ._-].*)?")
_SCORE_PREFIXES = ("", "score_", "prob_", "p_", "logit_")


class AnswerReader:
    """For one test set. If its labels are coarser than those of training, an answer may use either."""

    def __init__(self, labels: Sequence[str], gold: GoldSet, column: str | None) -> None:
        """`column` is the field that predicts, if the user names it."""
        self.gold, self.column = gold, name_key(column or "")
        own = gold.coarse.names if gold.coarse else ()
        self.names = list(dict.fromkeys([*labels, *own]))
        self.training_keys, self.coarse_keys = list(map(name_key, labels)), list(map(name_key, own))
        self.members = {key: [label] for label, key in enumerate(self.training_keys)}
        if gold.coarse:
            self.members |= {key: gold.coarse.members(label) for label, key in enumerate(self.coarse_keys)}
        self.unread: tuple[str, ...] = ()  # a row's other fields, if it was the column named label that predicted

    def scores(self, record: Record) -> list[float]:
        """By training label: the given ones if they decide the answer, or else 1 shared among the answer's labels."""
        fine = _given_scores(record, self.training_keys)
        scores = fine or self._coarse_scores(record)
        field = self.column or _predicting_field(record, has_scores=bool(scores))
        if field == "label" and not self.column:
            self.unread = _beside_label(record, self.members)
        if field and has(record, field):
            given = text(lookup(record, field), record, "prediction")
            members = self._members_of(given, record)
        elif field or not scores:
            raise InputError(
                f"{record.where}: found no {field or 'prediction'} among {listed_fields(record)}. Name its column with "
                f"--prediction, or give a column of scores named after each label ({', '.join(self.names)})."
            )
        else:
            return fine or self._certain([scores.index(max(scores))])
        if scores and max(scores[label] for label in members) < max(scores):
            if fine and self._wins_by_the_rule(fine, members):
                return fine
            raise InputError(
                f"{record.where}: the prediction is {given}, but another label scores higher. Keep only one."
            )
        return fine if fine.count(max(fine, default=0)) == 1 else self._certain(members)  # rounded scores may tie

    def _members_of(self, given: str, record: Record) -> list[int]:
        if members := self.members.get(name_key(given)) or self.members.get(name_key(given.removeprefix("'"))):
            return members
        hint = " Systems number their labels differently, so give the name." if given.isdecimal() else ""
        raise InputError(f"{record.where}: the prediction {given[:40]!r} is not one of {', '.join(self.names)}.{hint}")

    def _coarse_scores(self, record: Record) -> list[float]:
        """Each training label gets the score of the label that stands for it."""
        if self.gold.coarse and (given := _given_scores(record, self.coarse_keys)):
            return [given[label] for label in self.gold.coarse.of_training_label]
        return []

    def _wins_by_the_rule(self, scores: list[float], members: list[int]) -> bool:
        """Under the sum rule, a merged label may win without holding the highest score."""
        if not (coarse := self.gold.coarse):
            return False
        row = np.array([scores])
        return coarse.members(predicted_labels(row, self.gold, scale_of(row))[0]) == members

    def _certain(self, members: list[int]) -> list[float]:
        return [(label in members) / len(members) for label in range(len(self.training_keys))]


def _predicting_field(record: Record, *, has_scores: bool) -> str | None:
    """A column named label counts only if nothing else predicts, since it is as likely to hold the gold label."""
    if (usual := next((name for name in USUAL_NAMES if name in record.fields), None)) or has_scores:
        return usual
    others = list(filter(_OTHER_PREDICTION.fullmatch, record.fields))
    if len(others) > 1:
        raise which_column(record.where, others)
    return next((name for name in (*others, "label") if name in record.fields), None)


def _beside_label(record: Record, labels: Collection[str]) -> tuple[str, ...]:
    """The fields that are not read. One that holds a label's name too leaves it open which of the two predicts."""
    known = ("test_set", "test set", "id", "claim", "evidence", "text", "seed", "label")
    unread = tuple(name for name in map(name_key, paths_in(record.fields)) if name not in known)
    for name in unread:
        value = written_list(lookup(record, name), record) if has(record, name) else None
        items = value if isinstance(value, list) else [value]
        if not _GOLD.fullmatch(name) and any(isinstance(item, str) and _names_a_label(item, labels) for item in items):
            raise which_column(record.where, ["label", name])
    return unread


def _names_a_label(value: str, labels: Collection[str]) -> bool:
    return name_key(value) in labels and not value.strip().isdecimal()  # a row's number is no label


def which_column(where: str, names: Sequence[str]) -> InputError:
    return InputError(
        f"{where}: the predictions could be in {' or '.join(map(repr, names[:10]))}, and a column named label often "
        "holds the gold labels. Name the one that predicts with --prediction COLUMN."
    )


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
