"""Turn scores into predictions, at the method's own threshold or at a moved one.

The last two axes of `scores` are rows and training labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from bench.store.scales import Scale
from bench.store.scores import GoldSet
from tasks.coarse import CoarseLabels
from tasks.splits import Split

_BELOW_ALL = 100  # logits: where a label that is ruled out stands, since infinities cannot be moved


def predicted_labels(
    scores: NDArray[Any], test_set: Split | GoldSet | None = None, scale: Scale = "logits"
) -> NDArray[Any]:
    """Each row's label, numbered as in the test set's gold labels, or else as in training."""
    if not (coarse := test_set and test_set.coarse):
        return scores.argmax(axis=-1)
    if coarse.rule == "argmax":
        return np.array(coarse.of_training_label)[scores.argmax(axis=-1)]
    shares = softmax(scores.astype(float), axis=-1) if scale == "logits" else scores.astype(float)
    return (shares @ np.eye(len(coarse.names))[list(coarse.of_training_label)]).argmax(axis=-1)


def is_right(scores: NDArray[Any], test_set: Split | GoldSet, scale: Scale = "logits") -> NDArray[Any]:
    return predicted_labels(scores, test_set, scale) == test_set.gold


@dataclass(frozen=True)
class Scores:
    """One run's scores, rows by labels, on a scale where adding to a column moves that label's threshold."""

    values: NDArray[np.float64]
    are_logits: bool  # or else differences of probabilities

    @classmethod
    def read(cls, stored: NDArray[Any], scale: Scale) -> "Scores | None":
        """Return None if they are only answers, as a file of imported labels gives."""
        values = stored.astype(float, order="F")  # sums over a few labels are much quicker so
        if scale == "answers":
            return None
        if scale == "probabilities":
            with np.errstate(divide="ignore"):
                values = np.log(values)
        elif scale == "differences":
            return cls(values, are_logits=False)
        return cls(np.maximum(values, values[np.isfinite(values)].min() - _BELOW_ALL), are_logits=True)

    @property
    def _add(self) -> np.ufunc:
        """Gives the score of one label or another."""
        return np.logaddexp if self.are_logits else np.add

    def merged(self, coarse: CoarseLabels | None) -> "Scores":
        """Merge the columns, for a test set that has coarser labels."""
        if not coarse:
            return self
        merge = np.maximum if coarse.rule == "argmax" else self._add
        columns = [merge.reduce(self.values[:, coarse.members(label)], axis=1) for label in range(len(coarse.names))]
        return replace(self, values=np.stack(columns, axis=1))

    def margins(self) -> NDArray[np.float64]:
        """Each label against all others. Of logits, the log-odds, which keep an order that a softmax rounds away."""
        before = self._add.accumulate(self.values[:, :-1], axis=1)
        after = self._add.accumulate(self.values[:, :0:-1], axis=1)[:, ::-1]
        return self.values - np.hstack([after[:, :1], self._add(before[:, :-1], after[:, 1:]), before[:, -1:]])

    def answers(self, offsets: NDArray[Any], coarse: CoarseLabels | None = None) -> NDArray[Any]:
        return replace(self, values=self.values + offsets).merged(coarse).values.argmax(axis=1)


def without_prior(logits: NDArray[Any], label_counts: Sequence[int]) -> NDArray[Any]:
    """Subtract the log of each label's share in training. A label that training lacks gains no more than another."""
    counts = np.array(label_counts)
    return logits - np.log(np.where(counts, counts, counts.max()) / counts.sum())
