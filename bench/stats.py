"""Scores and significance, as pure functions of predictions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

_ZERO_VARIANCE = 1e-24  # what rounding leaves of none


@dataclass(frozen=True)
class Metrics:
    accuracy: float
    balanced_accuracy: float
    macro_f1: float


def metrics(predicted: NDArray[Any], gold: NDArray[Any]) -> Metrics:
    """Averages run over the classes in `gold`. Predicting another one is simply wrong."""
    classes = int(max(predicted.max(), gold.max())) + 1
    hits, actual, claimed = (
        np.bincount(labels, minlength=classes) for labels in (gold[predicted == gold], gold, predicted)
    )
    present = actual > 0
    recall, f1 = hits[present] / actual[present], 2 * hits[present] / (actual + claimed)[present]
    return Metrics(float(hits.sum() / len(gold)), float(recall.mean()), float(f1.mean()))


@dataclass(frozen=True)
class Difference:
    """A mean difference in accuracy. What the data cannot support is None."""

    mean: float
    standard_error: float | None = None
    degrees_of_freedom: float | None = None
    p: float | None = None
    interval: tuple[float, float] | None = None


def crossed_test(differences: NDArray[Any], clusters: NDArray[Any]) -> Difference:
    """Test a seeds x rows matrix of correct(method) - correct(baseline), with seeds and clusters both as noise."""
    mean = float(differences.mean())
    _, cluster_of_row, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    seeds, groups = len(differences), len(sizes)
    if seeds < 2 or groups < 2:
        return Difference(mean)
    sums = np.stack([np.bincount(cluster_of_row, weights=row) for row in differences])
    cells = (sums - sizes * mean) / sizes.mean()  # centred on 0
    by_seed, by_cluster = cells.mean(axis=1), cells.mean(axis=0)
    residual = np.square(cells - by_seed[:, None] - by_cluster).sum() / ((seeds - 1) * (groups - 1))
    seed_variance = float(by_seed.var(ddof=1)) / seeds
    cluster_variance = max(float(by_cluster.var(ddof=1) / groups - residual / (seeds * groups)), 0.0)
    variance = seed_variance + cluster_variance
    if variance < _ZERO_VARIANCE:
        return Difference(mean, 0.0, p=1.0 if mean == 0 else None)
    error = math.sqrt(variance)
    freedom = variance**2 / (seed_variance**2 / (seeds - 1) + cluster_variance**2 / (groups - 1))
    margin = float(stdtrit(freedom, 0.975)) * error
    p = 2 * float(stdtr(freedom, -abs(mean) / error))
    return Difference(mean, error, freedom, p, (mean - margin, mean + margin))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, in the order given."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted
