"""Move a run's thresholds until it gives each label as often as the in-distribution set has it."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.judging.metrics import Terms, with_noise_of
from bench.judging.predictions import Scores
from tasks.coarse import CoarseLabels

_MOST_ROUNDS, _PATIENCE = 100, 3


class Matching:
    """Thresholds fitted to one run's scores on the in-distribution set, which is called dev here."""

    def __init__(self, dev: Scores, gold: NDArray[Any], coarse: CoarseLabels | None = None) -> None:
        self.dev, self.gold, self.coarse = dev.merged(coarse), gold, coarse
        self.counts = np.bincount(gold, minlength=self.dev.values.shape[1])
        self.offsets = _offsets_for(self.dev.values, self.counts)

    def answers(self, scores: Scores, coarse: CoarseLabels | None = None) -> NDArray[Any]:
        """Answer on any test set."""
        return scores.answers(self._by_training_label(self.offsets), coarse)

    def terms(self, scores: Scores, gold: NDArray[Any], coarse: CoarseLabels | None = None) -> Terms:
        """Give terms for the test set's rows and then for dev's, since other dev rows would give other offsets."""
        right = self.answers(scores, coarse) == gold
        worth = self._worth_of_shares(scores, gold, coarse)
        on_dev = worth[self.gold] - worth[self._dev_answers]
        return with_noise_of(right, on_dev)

    def _worth_of_shares(self, scores: Scores, gold: NDArray[Any], coarse: CoarseLabels | None) -> NDArray[Any]:
        """How the test set's accuracy grows with each label's share of dev, over the range that chance moves it in."""
        offsets, shares = self._nearby
        accuracies = np.array(
            [(scores.answers(self._by_training_label(shift), coarse) == gold).mean() for shift in offsets]
        )
        return np.linalg.lstsq(shares[::2] - shares[1::2], accuracies[::2] - accuracies[1::2], rcond=1e-9)[0]

    @cached_property
    def _dev_answers(self) -> NDArray[Any]:
        return self.dev.answers(self.offsets)

    @cached_property
    def _nearby(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Offsets that give each label a little more often and a little less, and the shares of dev that result."""
        found = np.tile(self.offsets, (2 * len(self.counts), 1))
        for label, count in enumerate(self.counts):
            rival = np.delete(self.dev.values + self.offsets, label, axis=1).max(axis=1)
            step = math.ceil(math.sqrt(min(count, len(self.gold) - count)))
            for side, moved in enumerate((count + step, count - step)):
                found[2 * label + side, label] = _cut(rival - self.dev.values[:, label], moved)
        counts = [np.bincount(self.dev.answers(shift), minlength=len(shift)) for shift in found]
        return found, np.divide(counts, len(self.gold))

    def _by_training_label(self, offsets: NDArray[Any]) -> NDArray[Any]:
        if not self.coarse:
            return offsets
        if self.coarse.rule == "sum" and not self.dev.are_logits:
            offsets = offsets / np.bincount(self.coarse.of_training_label)
        return offsets[list(self.coarse.of_training_label)]


def _offsets_for(values: NDArray[Any], counts: NDArray[Any]) -> NDArray[Any]:
    """What to add to each label so that it is the answer on so many rows, or as nearly as ties allow."""
    if len(counts) == 2:
        return np.array([0.0, _cut(values[:, 0] - values[:, 1], counts[1])])
    offsets = best = np.zeros(len(counts))
    least_error, rounds_without_gain = math.inf, 0
    for _ in range(_MOST_ROUNDS):
        offsets = _set_each_in_turn(values.T, offsets, counts)
        error = abs(np.bincount((values + offsets).argmax(axis=1), minlength=len(counts)) - counts).sum()
        rounds_without_gain += 1
        if error < least_error:
            best, least_error, rounds_without_gain = offsets, error, 0
        if not error or rounds_without_gain == _PATIENCE:
            break
    return best


def _set_each_in_turn(by_label: NDArray[Any], offsets: NDArray[Any], counts: NDArray[Any]) -> NDArray[Any]:
    offsets, best_before = offsets.copy(), np.full(by_label.shape[1], -np.inf)
    best_after = np.maximum.accumulate([best_before, *(by_label + offsets[:, None])[:0:-1]])[::-1]
    for label, count in enumerate(counts):
        offsets[label] = _cut(np.maximum(best_before, best_after[label]) - by_label[label], count)
        best_before = np.maximum(best_before, by_label[label] + offsets[label])
    return offsets


def _cut(deficits: NDArray[Any], count: int) -> float:
    """Find a point halfway between two of the values, with as nearly `count` below it as there can be."""
    ordered = np.sort(deficits)
    ordered = np.concatenate([ordered[:1] - 1, ordered, ordered[-1:] + 1])
    gaps = np.flatnonzero(np.diff(ordered))
    gap = gaps[abs(gaps - count).argmin()] if len(gaps) else 0
    return float(ordered[gap : gap + 2].mean())
