"""Read another system's answer on one row: a label's name, or a score for each label."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from bench.judging.predictions import predicted_labels
from bench.store.scales import scale_of
from bench.store.scores import GoldSet
from tasks.errors import InputError
from tasks.reading.fields import listed_fields, text
from tasks.reading.numbers import number
from tasks.reading.paths import by_name, has, lookup, paths_in, written_list
from tasks.reading.records import Record
from tasks.words import name_key

USUAL_NAMES = ("prediction", "predicted", "pred", "predicted_label", "predicted label")
PREDICTION = re.compile(r"(y[ _]?)?(pred|preds|predicted|predictions?)([ _-]?(labels?|class))?")
_GOLD = re.compile(r"(.*[ ._-])?(gold|true|truth|target|reference|expected|actual)([ ._-].*)?")
# Before or after a label's name, in order of preference.
_SCORE_WORDS = ("", "scores?", "prob(s|as?|abilit(y|ies))?", "p", "logits?", "log.?prob\\w*?", "conf(idence)?", "pred")
_BETWEEN = r"(?:[ _.:(\['\"]|-(?![0-9]))*"  # not a label's minus sign


class Unusable(InputError):
    """A row has no answer, or one that is no label."""


class AnswerReader:
    """For one test set. If its labels are coarser than those of training, an answer may use either."""

    def __init__(self, labels: Sequence[str], gold: GoldSet, column: str | None, order: Mapping[str, str]) -> None:
        """`column` is the field that predicts, if the user names it. `order` has our label for each of the system's."""
        self.gold, self.column = gold, name_key(column or "")
        own = gold.coarse.names if gold.coarse else ()
        self.names = list(dict.fromkeys([*labels, *own]))
        self.training_keys, self.coarse_keys = list(map(name_key, labels)), list(map(name_key, own))
        self.members = {key: [label] for label, key in enumerate(self.training_keys)}
        if gold.coarse:
            self.members |= {key: gold.coarse.members(label) for label, key in enumerate(self.coarse_keys)}
        self.order = {theirs: key for theirs, ours in order.items() if (key := name_key(ours)) in self.members}
        self.members |= {theirs: self.members[ours] for theirs, ours in self.order.items()}
        self.members = {f"label_{key}": label for key, label in self.members.items()} | self.members  # transformers'
        self.unread: tuple[str, ...] = ()  # a row's other fields, if it was the column named label that predicted

    def scores(self, record: Record) -> list[float]:
        """By training label: the given ones if they decide the answer, or else 1 shared among the answer's labels."""
        cells = self._score_cells(record, self.training_keys)
        coarse_cells = [] if cells else self._coarse_cells(record)
        field = self.column or _predicting_field(record, has_scores=bool(cells or coarse_cells))
        if field == "label" and not self.column:
            self.unread = _beside_label(record, self.members)
        given, members = "", list[int]()
        if field and has(record, field):
            given = text(lookup(record, field), record, "prediction")
            members = self._members_of(given, record)
        elif field or not (cells or coarse_cells):
            raise Unusable(
                f"{record.where}: found no {field or 'prediction'} among {listed_fields(record)}. Name its column with "
                f"--prediction, or give a column of scores named after each label ({', '.join(self.names)})."
            )
        scores = [_score(cell, record, InputError if members else Unusable) for cell in cells or coarse_cells]
        fine = scores if cells else []
        if not members:
            return fine or self._certain([scores.index(max(scores))])
        if scores and max(scores[label] for label in members) < max(scores):
            if fine and self._wins_by_the_rule(fine, members):
                return fine
            raise InputError(
                f"{record.where}: the prediction is {given}, but another label scores higher. Keep only one."
            )
        return fine if fine.count(max(fine, default=0)) == 1 else self._certain(members)  # rounded scores may tie

    def only_answers(self, usable: Mapping[int, list[float]]) -> list[list[float]]:
        """Drop the scores of the `usable` rows, by position, and give each other row the label after its gold one.

        Such a row has no place in a ranking, and scores for it would make up an AUROC.
        """
        coarse, scores = self.gold.coarse, np.array(list(usable.values()))
        answers = (self.gold.gold + 1) % len(self.coarse_keys or self.training_keys)
        answers[list(usable)] = predicted_labels(scores, self.gold, scale_of(scores))
        return [self._certain(coarse.members(label) if coarse else [label]) for label in answers.tolist()]

    def _members_of(self, given: str, record: Record) -> list[int]:
        if members := self.members.get(name_key(given)) or self.members.get(name_key(given.removeprefix("'"))):
            return members
        hint = " Systems number their labels differently, so give --label-order." if given[-1:].isdecimal() else ""
        raise Unusable(f"{record.where}: the prediction {given[:40]!r} is not one of {', '.join(self.names)}.{hint}")

    def _score_cells(self, record: Record, labels: list[str]) -> list[Any]:
        """The cell with each label's score, under the system's name for the label or else ours."""
        fields: dict[str, Any] = {}
        for name, value in record.fields.items():
            if isinstance(inner := written_list(value, record) if self.order else value, dict):
                fields |= {f"{name}.{key}": cell for key, cell in by_name(inner).items()}
            elif self.order and isinstance(inner, list) and len(inner) == len(labels):
                fields |= {f"{name}.{position}": cell for position, cell in enumerate(inner)}
            else:
                fields[name] = value
        theirs = {ours: name for name, ours in self.order.items()}
        names = tuple(theirs.get(label, label) for label in labels)
        columns = _score_columns(tuple(fields), names)
        if not columns and self.order.keys().isdisjoint(labels):
            columns = _score_columns(tuple(fields), tuple(labels))
        return [fields[column] for column in columns]

    def _coarse_cells(self, record: Record) -> list[Any]:
        """Each training label gets the score of the label that stands for it."""
        if self.gold.coarse and (given := self._score_cells(record, self.coarse_keys)):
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
    others = list(filter(PREDICTION.fullmatch, record.fields))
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


@lru_cache(maxsize=64)
def _score_columns(names: tuple[str, ...], labels: tuple[str, ...]) -> list[str]:
    """A column for each label, such as `prob_bad`, `Bad Score` or `P(bad)`. Empty unless every label has one."""
    spelled = ["[ _-]".join(map(re.escape, re.split("[ _]", label))) for label in labels]
    for word in _SCORE_WORDS:
        patterns = (
            re.compile(rf"{word}{_BETWEEN}((label|class)[ _]?)?{label}['\")\]]*|{label}{_BETWEEN}{word}[)\]]?")
            for label in spelled
        )
        found = [next(filter(pattern.fullmatch, names), "") for pattern in patterns]
        if all(found) and len(set(found)) == len(found):
            return found
    return []


def _score(value: object, record: Record, error: type[InputError]) -> float:
    if (score := number(name_key(given := text(value, record, "score")))) is None:
        raise error(f"{record.where}: the score {given[:40]!r} is not a finite number.")
    return score
