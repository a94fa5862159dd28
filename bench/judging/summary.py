"""Every row's scores on every test set, and its difference from the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np

from bench.judging.results import Options, Results
from bench.judging.stats import Difference, Metrics, holm, metrics
from bench.names import MAJORITY
from bench.store.scores import MethodRecord


@dataclass
class Result:
    """One row on one test set."""

    by_seed: dict[int, Metrics]
    one_class_runs: int = 0
    has_seen: bool = False
    difference: Difference | None = None
    p_holm: float | None = None

    def mean_of(self, metric: str) -> float:
        return fmean(getattr(scores, metric) for scores in self.by_seed.values())

    @property
    def mean(self) -> float:
        return self.mean_of("accuracy")

    @property
    def std(self) -> float | None:
        return stdev(scores.accuracy for scores in self.by_seed.values()) if len(self.by_seed) > 1 else None


@dataclass(frozen=True)
class RowSummary:
    method: MethodRecord
    results: dict[str, Result]  # by test set; imported predictions may lack some

    @property
    def name(self) -> str:
        return self.method.name

    @property
    def is_reference(self) -> bool:
        return self.method.is_reference

    @property
    def seed_counts(self) -> set[int]:
        return {len(result.by_seed) for result in self.results.values()}


@dataclass(frozen=True)
class Summary:
    stored: Results
    options: Options
    rows: list[RowSummary]
    family_sizes: dict[str, int]  # by test set: how many methods Holm's correction runs over

    @property
    def test_sets(self) -> list[str]:
        return list(self.family_sizes)

    def result(self, method: str, test_set: str) -> Result | None:
        return next((row.results.get(test_set) for row in self.rows if row.name == method), None)


def summarise(
    stored: Results, options: Options, methods: Sequence[str] | None = None, test_sets: Sequence[str] | None = None
) -> Summary:
    """Of everything stored, or of those `methods` and `test_sets` that are stored, in their order."""
    rows = [RowSummary(stored.methods[name], {}) for name in methods or stored.methods if name in stored.methods]
    majority = RowSummary(MethodRecord(MAJORITY, "Majority class", {}, 0, "", ""), {})
    family_sizes = {}
    for name in filter(stored.sets.__contains__, test_sets or stored.sets):
        family = []
        for row in rows:
            if stored.predictions(row.name, name):
                row.results[name] = _result(stored, row.name, name, options)
                if not row.is_reference and _is_testable(stored, row.name, name, options):
                    family.append(row.results[name])
        _correct_for_family(family)
        family_sizes[name] = len(family)
        baseline = next((row.results.get(name) for row in rows if row.name == options.against), None)
        majority.results[name] = _majority_result(stored, name, baseline)
    rows = [row for row in rows if row.results]
    return Summary(stored, options, rows if methods else [majority, *rows], family_sizes)


def _result(stored: Results, method: str, test_set: str, options: Options) -> Result:
    predictions, gold = stored.predictions(method, test_set), stored.sets[test_set].gold
    result = Result({seed: metrics(predicted, gold) for seed, predicted in predictions.items()})
    result.has_seen = stored.has_seen(method, test_set)
    if np.ptp(gold):
        result.one_class_runs = sum(not np.ptp(predicted) for predicted in predictions.values())
    if method != options.against:
        result.difference = stored.difference(method, options.against, test_set, options.test)
    return result


def _is_testable(stored: Results, method: str, test_set: str, options: Options) -> bool:
    sides = method != options.against and stored.correct(method, options.against, test_set, options.test)
    if not sides or min(map(len, sides)) < 2:
        return False
    return not (stored.has_seen(method, test_set) or stored.has_seen(options.against, test_set))


def _majority_result(stored: Results, test_set: str, baseline: Result | None) -> Result:
    result = Result({1: metrics(stored.majority_predictions(test_set), stored.sets[test_set].gold)})
    result.difference = Difference(result.mean - baseline.mean) if baseline else None
    return result


def _correct_for_family(family: list[Result]) -> None:
    """A method whose p is blank still counts in the family."""
    p_values = [result.difference.p if result.difference else None for result in family]
    for result, p, adjusted in zip(family, p_values, holm([1.0 if p is None else p for p in p_values]), strict=True):
        result.p_holm = None if p is None else adjusted
