"""Every entry's accuracy on each slice of a test set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bench.judging.stats import metrics
from bench.judging.summary import Result, Summary
from bench.store.scores import Indices
from tasks.slices import Breakdown

BETWEEN_VALUES = " / "  # in the name of a slice by several columns


@dataclass(frozen=True)
class Slice:
    values: tuple[str, ...]
    size: int
    results: dict[str, Result]  # by method, with the marks that it has on the whole set


@dataclass(frozen=True)
class SlicedSet:
    test_set: str
    columns: Sequence[str]
    slices: list[Slice]


def sliced_sets(summary: Summary) -> Iterator[SlicedSet]:
    """Yield one for each item in a test set's `slices`."""
    stored = summary.stored
    for name in summary.test_sets:
        for breakdown in stored.store.breakdowns(stored.protocol, name):
            yield sliced_set(summary, name, breakdown)


def sliced_set(summary: Summary, test_set: str, breakdown: Breakdown) -> SlicedSet:
    slice_of_row, slices = np.array(breakdown.slice_of_row), []
    for number, values in enumerate(breakdown.slices):
        rows = np.flatnonzero(slice_of_row == number)
        slices.append(Slice(tuple(values), len(rows), _results(summary, test_set, rows)))
    return SlicedSet(test_set, breakdown.columns, slices)


def _results(summary: Summary, test_set: str, rows: Indices) -> dict[str, Result]:
    stored, results = summary.stored, {}
    gold = stored.sets[test_set].gold[rows]
    for name, whole in summary.results(test_set).items():
        by_seed = {seed: metrics(run[rows], gold) for seed, run in stored.predictions(name, test_set).items()}
        results[name] = replace(whole, by_seed=by_seed, metric="accuracy", difference=None, p_holm=None)
    return results
