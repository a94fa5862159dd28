"""Every row's scores on every test set, and its difference from the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev

import numpy as np

from bench.judging.metrics import TITLES
from bench.judging.results import Options, Results
from bench.judging.stats import LEVEL, Difference, Metrics, holm
from bench.names import MAJORITY, Metric
from bench.store.scores import MethodRecord


@dataclass
class Result:
    """One row on one test set."""

    by_seed: dict[int, Metrics]
    metric: Metric = "accuracy"  # what the mean, the deviation and the difference are of
    one_class_runs: int = 0
    collapsed_runs: int = 0  # judged on the in-distribution set
    has_seen: bool = False
    difference: Difference | None = None
    p_holm: float | None = None

    def values_of(self, metric: str) -> list[float]:
        """Of the seeds that have it."""
        return [value for scores in self.by_seed.values() if (value := getattr(scores, metric)) is not None]

    def mean_of(self, metric: str) -> float:
        return fmean(self.values_of(metric))

    @property
    def mean(self) -> float:
        return self.mean_of(self.metric)

    @property
    def std(self) -> float | None:
        return stdev(values) if len(values := self.values_of(self.metric)) > 1 else None

    @property
    def is_significant(self) -> bool:
        return self.p_holm is not None and self.p_holm < LEVEL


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
    def has_collapsed(self) -> bool:
        return any(result.collapsed_runs for result in self.results.values())

    @property
    def seed_counts(self) -> set[int]:
        return {len(result.by_seed) for result in self.results.values()}


@dataclass(frozen=True)
class Summary:
    stored: Results
    options: Options
    rows: list[RowSummary]
    families: dict[str, list[str]]  # by test set: the methods that Holm's correction runs over

    @property
    def test_sets(self) -> list[str]:
        return list(self.families)

    @property
    def metric_title(self) -> str:
        return TITLES[self.options.metric]

    def result(self, method: str, test_set: str) -> Result | None:
        return next((row.results.get(test_set) for row in self.rows if row.name == method), None)

    def title(self, method: str) -> str:
        return next((row.method.title for row in self.rows if row.name == method), self.stored.title(method))


def summarise(
    stored: Results, options: Options, methods: Sequence[str] | None = None, test_sets: Sequence[str] | None = None
) -> Summary:
    """Of everything stored, or of those `methods` and `test_sets` that are stored, in their order.

    A row or a test set that lacks the metric is left out.
    """
    rows = [RowSummary(stored.methods[name], {}) for name in methods or stored.methods if name in stored.methods]
    majority = RowSummary(MethodRecord(MAJORITY, "Majority class", {}, 0, "", ""), {})
    families = {}
    for name in filter(stored.sets.__contains__, test_sets or stored.sets):
        results = {row.name: result for row in rows if (result := _result(stored, row.name, name, options))}
        if not results and options.metric != "accuracy":
            continue
        for row in (row for row in rows if row.name in results):
            row.results[name] = results[row.name]
        methods_here = (method for method in results if not stored.methods[method].is_reference)
        families[name] = [method for method in methods_here if _is_testable(stored, method, name, options)]
        _correct_for_family([results[method] for method in families[name]])
        if constant := _majority_result(stored, name, options.metric, results.get(options.against)):
            majority.results[name] = constant
    rows = [row for row in (rows if methods else [majority, *rows]) if row.results]
    return Summary(stored, options, rows, families)


def _seeds_with(metric: Metric, by_seed: dict[int, Metrics]) -> dict[int, Metrics]:
    return {seed: scores for seed, scores in by_seed.items() if getattr(scores, metric) is not None}


def _result(stored: Results, method: str, test_set: str, options: Options) -> Result | None:
    if not (by_seed := _seeds_with(options.metric, stored.metrics(method, test_set))):
        return None
    result = Result(by_seed, options.metric, collapsed_runs=len(stored.collapses(method)))
    result.has_seen = stored.has_seen(method, test_set)
    if np.ptp(stored.sets[test_set].gold):
        result.one_class_runs = sum(not np.ptp(one) for one in stored.predictions(method, test_set).values())
    if method != options.against:
        result.difference = stored.difference(method, options.against, test_set, options.test, options.metric)
    return result


def compared_seeds(stored: Results, method: str, test_set: str, options: Options) -> int:
    """How many seeds the comparison with the baseline rests on, on the side that has fewer."""
    ours, theirs = (_seeds_with(options.metric, stored.metrics(name, test_set)) for name in (method, options.against))
    is_paired = ours and theirs and stored.is_paired(method, options.against, options.test)
    return len(ours.keys() & theirs.keys()) if is_paired else min(len(ours), len(theirs))


def _is_testable(stored: Results, method: str, test_set: str, options: Options) -> bool:
    if method == options.against or compared_seeds(stored, method, test_set, options) < 2:
        return False
    has_seen = stored.has_seen(method, test_set) or stored.has_seen(options.against, test_set)
    return not (has_seen or stored.has_too_few_rows(test_set, options.test, options.metric))


def _majority_result(stored: Results, test_set: str, metric: Metric, baseline: Result | None) -> Result | None:
    scores = stored.metrics_of_answers(stored.majority_predictions(test_set), test_set)
    if np.ptp(stored.sets[test_set].gold):
        scores = replace(scores, auroc=0.5)  # all rows tie
    if not (by_seed := _seeds_with(metric, {1: scores})):
        return None
    result = Result(by_seed, metric)
    result.difference = Difference(result.mean - baseline.mean) if baseline else None
    return result


def _correct_for_family(family: list[Result]) -> None:
    """A method whose p is blank still counts in the family."""
    p_values = [result.difference.p if result.difference else None for result in family]
    for result, p, adjusted in zip(family, p_values, holm([1.0 if p is None else p for p in p_values]), strict=True):
        result.p_holm = None if p is None else adjusted
