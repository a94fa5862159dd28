"""Every entry's scores on every test set, and its difference from the baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import Any

import numpy as np

from bench.judging.metrics import NEEDS, TITLES
from bench.judging.results import Options, Results
from bench.judging.stats import LEVEL, Difference, Metrics, holm
from bench.names import MAJORITY, Metric, SetKind
from bench.store.scores import MethodRecord
from tasks.errors import InputError


@dataclass
class Result:
    """One entry on one test set."""

    by_seed: dict[int, Metrics]
    metric: Metric = "accuracy"  # what the mean, the deviation and the difference are of
    one_class_runs: int = 0
    collapsed_runs: int = 0  # judged on the in-distribution set
    has_seen: bool = False
    difference: Difference | None = None
    p_holm: float | None = None

    @property
    def values(self) -> list[float]:
        return [getattr(scores, self.metric) for scores in self.by_seed.values()]

    @property
    def mean(self) -> float:
        return fmean(self.values)

    @property
    def std(self) -> float | None:
        return stdev(self.values) if len(self.by_seed) > 1 else None

    @property
    def is_significant(self) -> bool:
        return self.p_holm is not None and self.p_holm < LEVEL


@dataclass(frozen=True)
class EntrySummary:
    method: MethodRecord
    results: dict[str, Result]  # by test set; imported predictions may lack some
    has_idle_head: bool = False  # its bias head has learned nothing

    @property
    def name(self) -> str:
        return self.method.name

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
    entries: list[EntrySummary]
    families: dict[str, list[str]]  # by test set: the methods that Holm's correction runs over
    left_out: frozenset[str] = frozenset()  # tested methods that a user took out of those families

    @property
    def test_sets(self) -> list[str]:
        return list(self.families)

    @property
    def metric_title(self) -> str:
        return TITLES[self.options.metric]

    @property
    def methods(self) -> list[EntrySummary]:
        """The entries that are not references."""
        return [entry for entry in self.entries if not entry.method.reference]

    def entry(self, method: str) -> EntrySummary | None:
        return next((entry for entry in self.entries if entry.name == method), None)

    def results(self, test_set: str) -> dict[str, Result]:
        return {entry.name: entry.results[test_set] for entry in self.entries if test_set in entry.results}

    def result(self, method: str, test_set: str) -> Result | None:
        return self.results(test_set).get(method)

    def title(self, method: str) -> str:
        return entry.method.title if (entry := self.entry(method)) else self.stored.title(method)

    def showing(self, titles: Mapping[str, str]) -> "Summary":
        """Keep only those entries, in that order and under those titles. The tests and their families stay."""
        shown = filter(None, map(self.entry, titles))
        entries = [replace(entry, method=replace(entry.method, title=titles[entry.name])) for entry in shown]
        return replace(self, entries=entries)

    def measure(self, test_set: str, title: str = "", **changes: Any) -> "Measure":
        """`changes` are to the options, such as another metric."""
        options = replace(self.options, **changes)
        summary = self if options == self.options else summarise(self.stored, options, test_sets=[test_set])
        return Measure(summary, test_set, title or test_set)


@dataclass(frozen=True)
class Measure:
    """One metric on one test set, with its tests: a column of a table."""

    summary: Summary
    test_set: str
    title: str

    @property
    def metric(self) -> Metric:
        return self.summary.options.metric

    @property
    def kind(self) -> SetKind:
        return self.summary.stored.kind(self.test_set)

    @property
    def results(self) -> dict[str, Result]:
        return self.summary.results(self.test_set)

    @property
    def family(self) -> list[str]:
        return self.summary.families.get(self.test_set, [])

    def is_tested(self, method: str) -> bool:
        return method in self.family and self.results[method].p_holm is not None

    def compared_seeds(self, method: str) -> int:
        return _compared_seeds(self.summary.stored, method, self.test_set, self.summary.options)


def main_measures(summary: Summary) -> list[Measure]:
    """Each test set. Accuracy is followed by worst-group accuracy on one of them, if the task has groups."""
    stored, measures = summary.stored, [summary.measure(name) for name in summary.test_sets]
    grouped = [name for name in summary.test_sets if stored.groups(name)]
    if grouped and summary.options.metric == "accuracy":
        name = stored.protocol.in_distribution if stored.protocol.in_distribution in grouped else grouped[0]
        worst = summary.measure(name, f"{name} worst group", metric="worst_group")
        measures.insert(summary.test_sets.index(name) + 1, worst)
    return measures


def summarise(
    stored: Results, options: Options, methods: Sequence[str] | None = None, test_sets: Sequence[str] | None = None
) -> Summary:
    """Summarise everything stored, or those `methods` and `test_sets` that are stored, in their order.

    An entry or a test set that lacks the metric is left out. Holm's correction runs over the entries that remain.
    """
    records = {MAJORITY: MethodRecord(MAJORITY, "Majority class", {}, 0, "", "", reference=True)} | stored.methods
    names = [name for name in methods or records if name in records]
    entries = [EntrySummary(records[name], {}, stored.has_idle_head(name)) for name in names]
    families = {}
    for name in filter(stored.sets.__contains__, test_sets or stored.sets):
        results = {entry.name: result for entry in entries if (result := _result(stored, entry.name, name, options))}
        if results.keys() <= {MAJORITY} and options.metric != "accuracy":
            continue
        for entry in (entry for entry in entries if entry.name in results):
            entry.results[name] = results[entry.name]
        methods_here = (method for method in results if not records[method].reference)
        families[name] = [method for method in methods_here if _is_testable(stored, method, name, options)]
        _correct_for_family([results[method] for method in families[name]])
    return Summary(stored, options, [entry for entry in entries if entry.results], families)


def checked_summary(stored: Results, options: Options) -> Summary:
    """Summarise everything stored, for options that a user gave."""
    stored.require_baseline(options.against)
    if not (summary := summarise(stored, options)).test_sets:
        raise InputError(f"No result of {stored.protocol.task} has {options.metric}. {NEEDS.get(options.metric, '')}")
    return summary


def _seeds_with(metric: Metric, by_seed: dict[int, Metrics]) -> dict[int, Metrics]:
    return {seed: scores for seed, scores in by_seed.items() if getattr(scores, metric) is not None}


def _result(stored: Results, method: str, test_set: str, options: Options) -> Result | None:
    if method == MAJORITY:
        return _majority_result(stored, test_set, options)
    if not (by_seed := _seeds_with(options.metric, stored.metrics(method, test_set))):
        return None
    result = Result(by_seed, options.metric, collapsed_runs=len(stored.collapses(method)))
    result.has_seen = stored.has_seen(method, test_set)
    if np.ptp(stored.sets[test_set].gold):
        result.one_class_runs = sum(not np.ptp(run) for run in stored.predictions(method, test_set).values())
    if method != options.against:
        result.difference = stored.difference(method, options.against, test_set, options.test, options.metric)
    return result


def _compared_seeds(stored: Results, method: str, test_set: str, options: Options) -> int:
    """How many seeds the comparison with the baseline rests on, on the side that has fewer."""
    ours, theirs = (_seeds_with(options.metric, stored.metrics(name, test_set)) for name in (method, options.against))
    is_paired = ours and theirs and stored.is_paired(method, options.against, options.test)
    return len(ours.keys() & theirs.keys()) if is_paired else min(len(ours), len(theirs))


def _is_testable(stored: Results, method: str, test_set: str, options: Options) -> bool:
    if method == options.against or _compared_seeds(stored, method, test_set, options) < 2:
        return False
    unfair = stored.why_unfair(method, options.against, test_set)
    return not (unfair or stored.has_too_few_rows(test_set, options.test, options.metric))


def _majority_result(stored: Results, test_set: str, options: Options) -> Result | None:
    scores, baseline = stored.metrics(MAJORITY, test_set)[1], _result(stored, options.against, test_set, options)
    if np.ptp(stored.sets[test_set].gold):
        scores = replace(scores, auroc=0.5)  # all rows tie
    if not (by_seed := _seeds_with(options.metric, {1: scores})):
        return None
    result = Result(by_seed, options.metric)
    result.difference = Difference(result.mean - baseline.mean) if baseline else None
    return result


def _correct_for_family(family: list[Result]) -> None:
    p_values = [result.difference.p if result.difference else None for result in family]
    for result, p, adjusted in zip(family, p_values, holm(p_values), strict=True):
        result.p_holm = None if p is None else adjusted
