"""A protocol's stored scores in memory, and the comparison of any two of its methods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.judging.predictions import predicted_labels
from bench.judging.stats import Difference, crossed_test, paired_test, unpaired_crossed_test, welch_test
from bench.names import BASELINE, CLAIM_ONLY, Test
from bench.store.scores import Indices, MethodRecord, Protocol, ScoreStore, StoredTraining
from tasks.errors import InputError, unknown
from tasks.slices import Breakdown


@dataclass(frozen=True)
class Options:
    against: str = BASELINE
    test: Test = "crossed"
    examples: bool = True  # rows of the data, which may not be the user's to publish


class Results:
    def __init__(self, store: ScoreStore, protocol: Protocol) -> None:
        self.store, self.protocol = store, protocol
        self.sets = {
            name: store.gold_set(one["digest"], protocol.coarse_rule) for name, one in protocol.test_sets.items()
        }
        records = sorted(_noting_left_out(store, protocol), key=lambda row: (row.name != CLAIM_ONLY, not row.reference))
        self._arrays = {method.name: store.scores_by_seed(protocol, method) for method in records}
        self.methods = {method.name: method for method in records if self._arrays[method.name]}
        self._groups = {name: store.breakdowns(protocol, name, "groups") for name in self.sets}
        self._predictions: dict[tuple[str, str], dict[int, Indices]] = {}

    def require(self, method: str) -> None:
        if method not in self.methods:
            raise unknown(f"stored {self.protocol.task} method", method, self.methods)

    def require_baseline(self, method: str) -> None:
        """The default one may be absent, as after an interrupted run. The table then has no differences."""
        if method != BASELINE:
            self.require(method)
            if self.methods[method].oracle:
                raise InputError(f"{method} has seen the test data, so nothing can be tested against it.")

    def title(self, method: str) -> str:
        return self.methods[method].title if method in self.methods else method

    def labels(self, test_set: str) -> Sequence[str]:
        """What the set's gold labels, and the predictions on it, are positions in."""
        return coarse.names if (coarse := self.sets[test_set].coarse) else self.protocol.labels

    def groups(self, test_set: str) -> Breakdown | None:
        """The set's rows by label and attribute, if it has the attribute."""
        return next(iter(self._groups[test_set]), None)

    def majority_predictions(self, test_set: str) -> Indices:
        """Of a model that gives every row the labels' shares in training."""
        gold, label = self.sets[test_set], self.protocol.majority_label
        if gold.coarse:
            counts = np.array([self.protocol.train_label_counts])
            label = predicted_labels(counts / counts.sum(), gold)[0]
        return np.full_like(gold.gold, label)

    def scores(self, method: str, test_set: str) -> dict[int, NDArray[Any]]:
        """Rows by labels, for each seed that has them."""
        gold = self.sets[test_set]
        return {seed: gold.pick(one) for seed, one in self._arrays.get(method, {}).items() if gold.is_scored_in(one)}

    def predictions(self, method: str, test_set: str) -> dict[int, Indices]:
        if (method, test_set) not in self._predictions:
            by_seed, gold = self.scores(method, test_set), self.sets[test_set]
            self._predictions[method, test_set] = {seed: predicted_labels(one, gold) for seed, one in by_seed.items()}
        return self._predictions[method, test_set]

    def trainings(self, method: str) -> dict[int, dict[str, StoredTraining]]:
        """By seed and role."""
        return {seed: self.store.trainings(self.protocol, self.methods[method], seed) for seed in self._arrays[method]}

    def is_hard(self, test_set: str) -> bool:
        """Whether it is made of a claim-only model's errors, as its origin says in every stored format."""
        return self.sets[test_set].is_subset and self.protocol.test_sets[test_set]["origin"].endswith("misses")

    def has_seen(self, method: str, test_set: str) -> bool:
        """Whether one of its settings was chosen on rows of the test set."""
        return self.methods[method].oracle or test_set in self.methods[method].contaminated

    def is_paired(self, method: str, other: str, test: Test) -> bool:
        return test != "welch" and not (self.methods[method].imported or self.methods[other].imported)

    def correct(self, method: str, other: str, test_set: str, test: Test) -> tuple[NDArray[Any], NDArray[Any]] | None:
        """Each side's seeds x rows of 1 and 0, on the seeds that the test compares. None if there are none."""
        ours, theirs = self.predictions(method, test_set), self.predictions(other, test_set)
        if ours and theirs and self.is_paired(method, other, test):
            shared = [seed for seed in ours if seed in theirs]
            ours, theirs = ({seed: side[seed] for seed in shared} for side in (ours, theirs))
        if not (ours and theirs):
            return None
        first, second = (1.0 * (np.stack([*side.values()]) == self.sets[test_set].gold) for side in (ours, theirs))
        return first, second

    def difference(self, method: str, other: str, test_set: str, test: Test) -> Difference | None:
        """In accuracy. It is not tested if either side has seen the test set."""
        if not (sides := self.correct(method, other, test_set, test)):
            return None
        (ours, theirs), clusters = sides, self.sets[test_set].clusters
        if self.has_seen(method, test_set) or self.has_seen(other, test_set):
            return Difference(float(ours.mean() - theirs.mean()))
        if self.is_paired(method, other, test):
            differences = ours - theirs
            return crossed_test(differences, clusters) if test == "crossed" else paired_test(differences.mean(axis=1))
        if test == "crossed":
            return unpaired_crossed_test(ours, theirs, clusters)
        return welch_test(ours.mean(axis=1), theirs.mean(axis=1))


def _noting_left_out(store: ScoreStore, protocol: Protocol) -> list[MethodRecord]:
    """The table's rows. A method's first one names, for the caption, those that only other code of it has given."""
    rows = store.methods(protocol)
    shown = {row.name for row in rows}
    left_out: dict[str, set[str]] = {}
    for row in store.records(protocol):
        if row.name not in shown:
            left_out.setdefault(row.method, set()).add(row.name)
    for index, row in enumerate(rows):
        if names := left_out.pop(row.method, None):
            note = f"Left out until run again, as the method's code has changed: {', '.join(sorted(names))}."
            rows[index] = replace(row, caveat=f"{row.caveat} {note}".strip())
    return rows
