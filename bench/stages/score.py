"""Score a finished model, which is never trained. Its answers are stored under its own labels, set by set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from bench.models.classifier import Advance, Classifier
from bench.names import SCORED
from bench.planning.keys import scoring_key
from bench.store.formats import read_arrays
from bench.store.provenance import software
from bench.store.results import Scored, TrainingResult, logits_file
from bench.store.scales import Scale
from bench.store.stages import StageStore
from methods.base import Array
from methods.pretrained.checkpoints import Checkpoint
from tasks import InputError, Row
from tasks.splits import Split


class Answers(NamedTuple):
    scores: Array  # rows by `labels`
    labels: Sequence[str]  # the model's own
    scale: Scale = "logits"
    cut: int = 0  # the number of rows that were too long for it


class FinishedModel(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def terms(self) -> dict[str, Any] | None:
        """All that decides its answers, besides the rows. None if that is not known, so that nothing is stored."""

    def answering(self) -> Callable[[Sequence[Row], Advance], Answers]:
        """Load it. It takes memory for as long as the result is kept."""


@dataclass(frozen=True)
class FinishedClassifier:
    checkpoint: Checkpoint
    name: str
    labels: list[str]
    first: str
    max_length: int | None = None  # None is the model's own limit
    precision: str = "auto"

    @property
    def terms(self) -> dict[str, Any]:
        terms = {"revision": self.checkpoint.revision, "first": self.first, "max_length": self.max_length}
        return terms | ({} if self.precision == "auto" else {"precision": self.precision})

    def answering(self) -> Callable[[Sequence[Row], Advance], Answers]:
        loaded = Classifier.load(self.checkpoint, self.first, self.max_length, self.precision)

        def answer(rows: Sequence[Row], advance: Advance) -> Answers:
            if not np.isfinite(logits := loaded.logits(rows, advance)).all():
                raise InputError(f"{self.name} gives scores that are not finite. Try --precision fp32.")
            return Answers(logits, self.labels, cut=sum(loaded.cut(rows)))

        return answer


@dataclass(frozen=True)
class Scoring:
    """The stage. Unlike a training, it takes further sets at any time."""

    model: FinishedModel
    store: StageStore
    trains = True  # to the store: it gives logits, which are kept with the results

    @cached_property
    def identity(self) -> dict[str, Any]:
        return {"key": scoring_key(self.model.terms), "name": SCORED, "seed": 0, "terms": self.model.terms}

    def pending(self, splits: Sequence[Split]) -> list[Split]:
        unique = {split.text_digest: split for split in splits}
        return [split for key, split in unique.items() if not (self.model.terms and self.store.has(self, [key]))]

    def run(self, splits: Sequence[Split], advance: Advance = lambda rows: None) -> list[Answers]:
        """The answers on each set. Those that are not stored are computed, and stored as each set ends."""
        fresh, pending = {}, self.pending(splits)
        answer = self.model.answering() if pending else None
        for split in pending:
            assert answer
            fresh[split.text_digest] = answers = answer(split.rows, advance)
            if self.model.terms:
                self._save(split, answers)
        return [fresh.get(split.text_digest) or self._read(split) for split in splits]

    def _save(self, split: Split, answers: Answers) -> None:
        if not self.store.has(self, ()):
            self.store.save(self, TrainingResult({}, {}, {"software": software()}))
        arrays = {name: np.asarray(value) for name, value in answers._asdict().items()}
        self.store.save(self, Scored({split.text_digest: arrays}))

    def _read(self, split: Split) -> Answers:
        arrays = read_arrays(logits_file(self.store.folder(self, [split.text_digest]), split.text_digest))
        return Answers(
            arrays["scores"], arrays["labels"].tolist(), cast(Scale, str(arrays["scale"])), int(arrays["cut"])
        )

    def __str__(self) -> str:
        return self.model.name
