"""Every row's scores on every test set, and its difference from the baseline."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np

from bench.stats import Difference, Metrics, crossed_test, holm, metrics
from bench.store.scores import GoldSet, Indices, Protocol, ScoreStore

BASELINE, MAJORITY, CLAIM_ONLY = "bert", "majority", "claim-only"
Predictions = Mapping[int, Indices]
"""By seed."""


@dataclass
class Result:
    """One row on one test set."""

    by_seed: dict[int, Metrics]
    one_class_runs: int = 0
    difference: Difference | None = None
    p_holm: float | None = None

    @property
    def mean(self) -> float:
        return fmean(scores.accuracy for scores in self.by_seed.values())

    @property
    def std(self) -> float | None:
        return stdev(scores.accuracy for scores in self.by_seed.values()) if len(self.by_seed) > 1 else None


@dataclass(frozen=True)
class RowSummary:
    name: str
    title: str
    seeds: list[int]
    results: dict[str, Result]  # by test set

    @property
    def is_reference(self) -> bool:
        return self.name in (MAJORITY, CLAIM_ONLY)


@dataclass(frozen=True)
class Summary:
    protocol: Protocol
    set_sizes: dict[str, int]
    rows: list[RowSummary]
    tested_methods: int  # the size of each test set's family in Holm's correction


def summarise(store: ScoreStore, protocol: Protocol) -> Summary:
    sets = {name: store.gold_set(described["digest"]) for name, described in protocol.test_sets.items()}
    methods = sorted(store.methods(protocol), key=lambda method: method.name != CLAIM_ONLY)
    scores = {method.name: store.scores_by_seed(protocol, method) for method in methods}
    rows = [RowSummary(method.name, method.title, list(scores[method.name]), {}) for method in methods]
    rows = [row for row in rows if row.seeds]
    baseline_seeds = set(scores.get(BASELINE, {}))
    family = [row for row in rows if row.name not in (BASELINE, CLAIM_ONLY) and len(baseline_seeds & {*row.seeds}) > 1]
    majority = RowSummary(MAJORITY, "Majority class", [1], {})

    for name, gold in sets.items():
        predictions = {
            method: {seed: arrays[gold.scored_as][gold.positions].argmax(axis=1) for seed, arrays in by_seed.items()}
            for method, by_seed in scores.items()
        }
        for row in rows:
            baseline = {} if row.name == BASELINE else predictions.get(BASELINE, {})
            row.results[name] = _result(predictions[row.name], baseline, gold)
        _correct_for_family([row.results[name] for row in family])
        baseline_result = next((row.results[name] for row in rows if row.name == BASELINE), None)
        majority.results[name] = _majority_result(protocol.majority_label, baseline_result, gold)
    return Summary(protocol, {name: len(gold.gold) for name, gold in sets.items()}, [majority, *rows], len(family))


def _result(predictions: Predictions, baseline: Predictions, gold: GoldSet) -> Result:
    result = Result({seed: metrics(predicted, gold.gold) for seed, predicted in predictions.items()})
    if np.ptp(gold.gold):
        result.one_class_runs = sum(not np.ptp(predicted) for predicted in predictions.values())
    if shared := [seed for seed in predictions if seed in baseline]:
        ours, theirs = (np.stack([side[seed] for seed in shared]) == gold.gold for side in (predictions, baseline))
        result.difference = crossed_test(ours.astype(float) - theirs, gold.clusters)
    return result


def _majority_result(label: int, baseline: Result | None, gold: GoldSet) -> Result:
    result = Result({1: metrics(np.full_like(gold.gold, label), gold.gold)})
    result.difference = Difference(result.mean - baseline.mean) if baseline else None
    return result


def _correct_for_family(family: list[Result]) -> None:
    """A method whose p is blank still counts in the family."""
    p_values = [result.difference.p if result.difference else None for result in family]
    for result, p, adjusted in zip(family, p_values, holm([1.0 if p is None else p for p in p_values]), strict=True):
        result.p_holm = None if p is None else adjusted
