"""Scores and significance, as pure functions of predictions."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from bench.judging.metrics import OF_ANSWERS

LEVEL = 0.05
FEWEST_SEEDS = 3  # for a verdict
FEWEST_ROWS = 20  # of a label or a group whose own accuracy a metric depends on, for the crossed test
_ZERO_VARIANCE = 1e-24  # what rounding leaves of none


@dataclass(frozen=True)
class Metrics:
    """One run's metrics on one test set, in the order of scores.csv. What it does not have is None."""

    accuracy: float
    balanced_accuracy: float
    macro_f1: float | None
    auroc: float | None = None
    matched_accuracy: float | None = None
    worst_group: float | None = None


def metrics(predicted: NDArray[Any], gold: NDArray[Any]) -> Metrics:
    """Compute the metrics that need only the answers."""
    return Metrics(**{name: float(terms(predicted, gold).mean()) for name, terms in OF_ANSWERS.items()})


@dataclass(frozen=True)
class Difference:
    """A mean difference in a metric. What the data cannot support is None."""

    mean: float
    standard_error: float | None = None
    degrees_of_freedom: float | None = None
    p: float | None = None
    interval: tuple[float, float] | None = None
    choices: int = 1  # of what to compare, which p and the interval allow for

    @property
    def detectable(self) -> float | None:
        """The smallest true difference that this test would find four times in five, at the 5% level."""
        if not self.standard_error or self.degrees_of_freedom is None:
            return None
        return float(stdtrit(self.degrees_of_freedom, [1 - LEVEL / 2 / self.choices, 0.8]).sum()) * self.standard_error

    def chosen_among(self, choices: int) -> "Difference":
        """Apply Bonferroni's correction, where the data chose what is compared."""
        if self.p is None or not self.standard_error or self.degrees_of_freedom is None:
            return self
        margin = float(stdtrit(self.degrees_of_freedom, 1 - LEVEL / 2 / choices)) * self.standard_error
        interval = (self.mean - margin, self.mean + margin)
        return replace(self, p=min(1.0, choices * self.p), interval=interval, choices=choices)


def crossed_test(differences: NDArray[Any], clusters: NDArray[Any]) -> Difference:
    """Test a seeds x rows matrix of a method's terms minus the baseline's. Seeds and clusters are both noise."""
    return _crossed([differences], clusters)


def unpaired_crossed_test(ours: NDArray[Any], theirs: NDArray[Any], clusters: NDArray[Any]) -> Difference:
    """The crossed test for two seeds x rows matrices of terms whose seeds have nothing in common."""
    return _crossed([ours, -1.0 * theirs], clusters)


def paired_test(differences: NDArray[Any]) -> Difference:
    """Student's t test on each seed's difference."""
    return _over_seeds([differences])


def welch_test(ours: NDArray[Any], theirs: NDArray[Any]) -> Difference:
    """Welch's t test on each side's figure by seed."""
    return _over_seeds([ours, -theirs])


def mean_of(groups: Sequence[Sequence[Difference]]) -> Difference:
    """Average tested differences. Groups are independent. Within one, they share rows, so errors add up in full."""
    parts = [part for group in groups for part in group]
    variances = [
        (
            (sum(part.standard_error or 0 for part in group) / len(parts)) ** 2,
            min(part.degrees_of_freedom or math.inf for part in group),
        )
        for group in groups
    ]
    mean = sum(part.mean for part in parts) / len(parts)
    return _t_test(mean, variances).chosen_among(max(part.choices for part in parts))


def _over_seeds(terms: Sequence[NDArray[Any]]) -> Difference:
    """Test the sum of the independent terms' means."""
    mean = float(sum(term.mean() for term in terms))
    return _t_test(mean, [_variance_of_mean(term) for term in terms]) if min(map(len, terms)) > 1 else Difference(mean)


def _crossed(terms: Sequence[NDArray[Any]], clusters: NDArray[Any]) -> Difference:
    """Test the sum of the terms' means. Each term is seeds x rows, with seeds of its own and the same rows."""
    mean = float(sum(term.mean() for term in terms))
    _, cluster_of_row, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    groups = len(sizes)
    if min(map(len, terms)) < 2 or groups < 2:
        return Difference(mean)
    seed_variances, cluster_means, residual_variance = [], np.zeros(groups), 0.0
    for term in terms:
        seeds = len(term)
        sums = np.stack([np.bincount(cluster_of_row, weights=row) for row in term])
        cells = (sums - sizes * term.mean()) / sizes.mean()  # centred on 0
        by_seed, by_cluster = cells.mean(axis=1), cells.mean(axis=0)
        residual = np.square(cells - by_seed[:, None] - by_cluster).sum() / ((seeds - 1) * (groups - 1))
        residual_variance += residual / (seeds * groups)
        seed_variances.append(_variance_of_mean(by_seed))
        cluster_means += by_cluster
    cluster_variance, freedom = _variance_of_mean(cluster_means)
    return _t_test(mean, [*seed_variances, (max(cluster_variance - float(residual_variance), 0.0), freedom)])


def _variance_of_mean(values: NDArray[Any]) -> tuple[float, int]:
    """Return the variance and its degrees of freedom."""
    return float(values.var(ddof=1)) / len(values), len(values) - 1


def _t_test(mean: float, variances: Sequence[tuple[float, float]]) -> Difference:
    """Test on both sides, with Satterthwaite's degrees of freedom for the sum of the variances."""
    variance = sum(part for part, _ in variances)
    if variance < _ZERO_VARIANCE:
        return Difference(mean, 0.0, p=1.0 if mean**2 < _ZERO_VARIANCE else None)
    error = math.sqrt(variance)
    freedom = variance**2 / sum(part**2 / its_freedom for part, its_freedom in variances)
    margin = float(stdtrit(freedom, 0.975)) * error
    p = 2 * float(stdtr(freedom, -abs(mean) / error))
    return Difference(mean, error, freedom, p, (mean - margin, mean + margin))


def holm(family: Iterable[float | None]) -> list[float]:
    """Holm's step-down correction, in the order given. A test without a p still counts, as 1."""
    p_values = [1.0 if p is None else p for p in family]
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted
