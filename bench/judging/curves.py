"""The baseline's own curve: what moved thresholds reach on a challenge set, at each accuracy in distribution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np

from bench.judging.predictions import Scores
from bench.names import Metric
from bench.store.scores import GoldSet, Indices
from tasks.linear import Array

_LINES = 40  # of offsets that are searched, with more than two labels
_MOST_COUNTS = 1_000_000  # for one run in a whole search. Beyond that, a line's steps are thinned


@dataclass(frozen=True)
class Run:
    """One seed's scores on one test set."""

    scores: Scores
    test_set: GoldSet
    metric: Metric
    parts: Indices  # numbered from 0: each row's group or gold label, if the metric counts them apart

    def answers(self, offsets: Array) -> Array:
        return self.scores.answers(offsets, self.test_set.coarse)

    def turning_points(self, start: Array, label: int) -> Array:
        """Find what must be added to the label, beyond `start`, to change each row's answer."""
        moved, coarse = replace(self.scores, values=self.scores.values + start), self.test_set.coarse
        if not coarse or coarse.rule == "argmax":
            return np.delete(moved.values, label, axis=1).max(axis=1) - moved.values[:, label]
        merged, own = moved.merged(coarse).values, coarse.of_training_label[label]
        rival = np.delete(merged, own, axis=1).max(axis=1)
        if not moved.are_logits:
            return rival - merged[:, own]
        others = moved.values[:, [member for member in coarse.members(own) if member != label]]
        lacking = -np.expm1(np.minimum(np.logaddexp.reduce(others, axis=1, initial=-np.inf) - rival, 0))
        return rival + np.log(np.maximum(lacking, 1e-12)) - moved.values[:, label]

    def along(self, start: Array, direction: Array, steps: Array, turning_points: Array) -> Array:
        """Compute the metric at `start + step * direction`, for ascending steps that raise one label."""
        gold, turns = self.test_set.gold, np.searchsorted(steps, turning_points)
        first, last = (self.answers(start + step * direction) for step in steps[[0, -1]])
        present, sizes = np.unique(self.parts, return_counts=True)

        def count(part_before: Array, before: Array, part_after: Array, after: Array) -> Array:
            changes = np.zeros((len(steps) + 1, max(part_before.max(), part_after.max(), present[-1]) + 1))
            np.add.at(changes, (np.zeros_like(turns), part_before), before)
            np.add.at(changes, (turns, part_before), -before)
            np.add.at(changes, (turns, part_after), after)
            return changes[:-1, present].cumsum(axis=0)

        right = count(self.parts, 1.0 * (first == gold), self.parts, 1.0 * (last == gold))
        if self.metric == "macro_f1":
            return np.mean(2 * right / (sizes + count(first, np.ones(len(gold)), last, np.ones(len(gold)))), axis=1)
        return (np.min if self.metric == "worst_group" else np.mean)(right / sizes, axis=1)


class Curve:
    """The offsets that no other beats on both sets, from the best on the challenge set to the best in distribution.

    With two labels, one line holds all offsets. With more, lines are searched through the best points so far.
    """

    def __init__(self, challenge: Sequence[Run], inside: Sequence[Run], start: Array) -> None:
        """Both sets have a run for each seed, and one offset serves them all. `start` is a likely one."""
        labels, runs = len(start), [*inside, *challenge]
        lines, parts = 1 if labels == 2 else _LINES, max(run.parts.max() + 1 for run in runs)
        self.offsets, self.inside, self.challenge = np.empty((0, labels)), np.empty(0), np.empty(0)
        commonest_first = np.argsort(-np.bincount(runs[0].scores.values.argmax(axis=1), minlength=labels))
        for line, label in enumerate(islice(cycle(commonest_first), lines)):
            through, direction = self._point(line) if line > 1 else line * start, np.eye(labels)[label]
            turns = [run.turning_points(through, label) for run in runs]
            ordered = np.unique(np.concatenate(turns))
            between = ((ordered[1:] + ordered[:-1]) / 2)[:: 1 + len(ordered) * lines * parts // _MOST_COUNTS]
            # On a turning point the labels tie, and the answer would depend on their order.
            steps = np.setdiff1d(np.append(between, [ordered[0] - 1, 0, ordered[-1] + 1]), ordered)
            values = np.array([run.along(through, direction, steps, at) for run, at in zip(runs, turns, strict=True)])
            means = values[: len(inside)].sum(axis=0) / max(len(inside), 1), values[len(inside) :].mean(axis=0)
            self._add(through + np.outer(steps, direction), *np.round(means, 12))

    def best(self, least_inside: Array | float) -> Array:
        """Find the best point that is at least so accurate in distribution, or else the most accurate there."""
        return np.minimum(np.searchsorted(self.inside, np.round(least_inside, 12)), len(self.inside) - 1)

    def _point(self, line: int) -> Array:
        """Choose among the points so far, evenly by the golden ratio. Both ends come up often."""
        place = np.clip(1.5 * (line * 0.618034 % 1) - 0.25, 0, 1)
        return self.offsets[round(place * (len(self.offsets) - 1))]

    def _add(self, offsets: Array, inside: Array, challenge: Array) -> None:
        offsets, inside = np.vstack([self.offsets, offsets]), np.append(self.inside, inside)
        challenge = np.append(self.challenge, challenge)
        order = np.lexsort((-challenge, -inside))
        kept = order[np.diff(np.maximum.accumulate(challenge[order]), prepend=-1) > 0][::-1]
        self.offsets, self.inside, self.challenge = offsets[kept], inside[kept], challenge[kept]
