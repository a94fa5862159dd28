"""The models that can be evaluated besides a classifier: an export, and a Python function."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from bench.export.predictor import Predictor
from bench.models.classifier import Advance
from bench.models.tokens import segments_of
from bench.stages.score import Answers
from bench.store.scales import scale_of
from methods.pretrained.checkpoints import folder_digest
from tasks import InputError, Row
from tasks.words import name_key

NO_LABEL = "(no label)"
_EXPORT_BATCH, _TRIED_ROWS = 512, 8
_Answer = str | dict[str, float]  # a label, or a score for each


@dataclass(frozen=True)
class Export:
    """It answers as `predict` does."""

    folder: Path
    name: str
    labels: list[str]
    first: str
    code_files: Sequence[Path | None]  # of its method and its bias model

    @property
    def terms(self) -> dict[str, Any]:
        return {"export": folder_digest(self.folder)}

    def answering(self) -> Callable[[Sequence[Row], Advance], Answers]:
        predictor = Predictor(self.folder, *self.code_files)

        def answer(rows: Sequence[Row], advance: Advance) -> Answers:
            scores = np.array(_by_length(predictor.scores, rows, _EXPORT_BATCH, advance))
            return Answers(scores, predictor.labels, scale_of(scores), sum(predictor.cut(rows)))

        return answer


@dataclass(frozen=True)
class Function:
    """From a list of texts or pairs to a list of answers. Only its user knows when these change: see `terms`."""

    function: Callable[[list[Any]], Any]
    name: str
    first: str
    known: Mapping[str, str]  # our label for the key of each name
    columns: Sequence[str]  # what a list of scores is for
    batch_size: int

    @property
    def terms(self) -> dict[str, Any] | None:
        if (revision := getattr(self.function, "revision", None)) is None:
            return None
        labels = sorted(self.known), self.columns
        return {"function": self.name, "revision": str(revision), "first": self.first, "labels": labels}

    def try_on(self, rows: Sequence[Row]) -> None:
        """Refuse a wrong shape or unknown labels, before any model has started."""
        answers = self._ask(rows[: min(_TRIED_ROWS, self.batch_size)])
        names = (name for answer in answers for name in ([answer] if isinstance(answer, str) else answer))
        if self.known.keys().isdisjoint(map(name_key, names)):
            raise InputError(
                f"{self.name} answered {answers[0]!r:.60}, and none of its first answers is one of "
                f"{', '.join(dict.fromkeys(self.known.values()))}. Say what they mean with labels=, as in --labels."
            )

    def answering(self) -> Callable[[Sequence[Row], Advance], Answers]:
        return lambda rows, advance: self._gathered(_by_length(self._ask, rows, self.batch_size, advance))

    def _ask(self, rows: Sequence[Row]) -> list[_Answer]:
        given = self.function([row.claim if self.first == "text" else segments_of(row, self.first) for row in rows])
        given = list(given) if isinstance(given, Iterator | tuple) else _plain(given)
        if not isinstance(given, list) or len(given) != len(rows):
            found = f"{len(given)} answers" if isinstance(given, list) else f"{given!r:.60}"
            raise InputError(
                f"{self.name} got {len(rows)} rows, and returned {found}. Return a list with one for each."
            )
        return list(map(self._read, given))

    def _read(self, given: Any) -> _Answer:
        match answer := _plain(getattr(given, "scores", given)):  # a prediction of `load_predictor` has them
            case None | str() | int():
                return NO_LABEL if answer is None else str(answer)
            case {"label": str(label)} | [{"label": str(label)}]:  # a pipeline returns this or the next
                return label
            case [{"label": _, "score": _}, *_]:
                answer = {entry["label"]: entry["score"] for entry in answer}
            case [*scores] if len(scores) == len(self.columns):
                answer = dict(zip(self.columns, scores, strict=True))
        if isinstance(answer, Mapping) and len(answer) > 1:
            by_label = {str(label): _plain(score) for label, score in answer.items()}
            if all(isinstance(score, Real) and float(score) < math.inf for score in by_label.values()):
                return by_label
        raise InputError(
            f"{self.name} returned {given!r:.60} for a row. Return a label, a dict with a number for each label, "
            f"or a list of {len(self.columns)} numbers, for {', '.join(self.columns)}."
        )

    def _gathered(self, answers: Sequence[_Answer]) -> Answers:
        """Scores are kept only if every row has them for the same labels. Free text is never kept."""
        scored = [answer for answer in answers if isinstance(answer, dict)]
        if len(scored) == len(answers) and all(answer.keys() == scored[0].keys() for answer in scored):
            scores = np.array([[answer[label] for label in scored[0]] for answer in scored], float)
            return Answers(scores, list(scored[0]), scale_of(scores))
        chosen = (name_key(own if isinstance(own, str) else max(own, key=own.__getitem__)) for own in answers)
        labels, positions = np.unique([key if key in self.known else NO_LABEL for key in chosen], return_inverse=True)
        return Answers(np.eye(len(labels))[positions], labels.tolist(), "answers")


def _plain(value: Any) -> Any:
    """An array, a tensor or a series as Python's own numbers and lists."""
    return value.tolist() if hasattr(value, "tolist") else value


def _by_length(ask: Callable[[list[Row]], Any], rows: Sequence[Row], size: int, advance: Advance) -> list[Any]:
    """Ask in batches of like lengths, and return the answers in the order of the rows."""
    order, answers = np.argsort([-len(row.claim) - len(row.evidence_text) for row in rows], kind="stable"), list[Any]()
    for start in range(0, len(rows), size):
        answers.extend(ask(batch := [rows[position] for position in order[start : start + size]]))
        advance(len(batch))
    return [answers[place] for place in np.argsort(order)]
