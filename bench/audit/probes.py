"""How often a linear model that reads only one side of the rows is right, against always answering the majority."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit
from sklearn.feature_extraction.text import TfidfTransformer

from bench.audit.features import Texts
from tasks.linear import FOLDS, fit_linear, linear_logits, out_of_fold
from tasks.rows import shuffled

FEWEST_TEXTS = 20
_C, _ROWS_AT_FULL_C = 10, 1000


@dataclass(frozen=True)
class Probe:
    """In percent and points, with 95% intervals."""

    accuracy: float
    accuracy_interval: tuple[float, float]
    majority: float
    gain: float
    gain_interval: tuple[float, float]
    shortcut: bool  # the whole interval lies above the majority
    texts: int


def run_probe(texts: Texts, labels: NDArray[np.int64]) -> Probe | None:
    """None if there are too few different texts to cross-validate."""
    if texts.count < FEWEST_TEXTS:
        return None
    right = _cross_validated(texts, labels) == labels
    is_majority = labels == np.bincount(labels).argmax()
    gains = right.astype(float) - is_majority
    critical = float(stdtrit(texts.count - 1, 0.975))
    gain, margin = float(gains.mean()), critical * _standard_error(gains, texts.of_row)
    low, high = _wilson(right, texts, critical)
    return Probe(
        accuracy=_percent(right.mean()),
        accuracy_interval=(_percent(low), _percent(high)),
        majority=_percent(is_majority.mean()),
        gain=_percent(gain),
        gain_interval=(_percent(gain - margin), _percent(gain + margin)),
        shortcut=_percent(gain - margin) > 0,
        texts=texts.count,
    )


def _cross_validated(texts: Texts, labels: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each row's prediction by a model that has not seen the row's text with any label."""
    # Without any phrase, a column of zeros leaves the majority.
    features = TfidfTransformer().fit_transform(texts.holds) if texts.holds.nnz else np.zeros((texts.count, 1))
    # Little data needs a weak penalty to leave the majority at all, and much data a strong one against noise.
    options = {"C": _C * min(1, math.sqrt(_ROWS_AT_FULL_C / len(labels))), "class_weight": None, "solver": "newton-cg"}

    def held_out_logits(seen: NDArray[np.bool_], held: NDArray[np.bool_]) -> NDArray[Any]:
        with warnings.catch_warnings(action="ignore"):  # about many labels, or a fit that stops early
            weights = fit_linear(features[texts.of_row[seen]], labels[seen], labels.max() + 1, **options)
        return linear_logits(weights, features[texts.of_row[held]])

    return out_of_fold(shuffled(texts.count, 0)[texts.of_row] % FOLDS, held_out_logits).argmax(axis=1)


def _standard_error(values: NDArray[Any], groups: NDArray[Any]) -> float:
    """Of a mean over rows, where the rows of a group are not independent."""
    sums = np.bincount(groups, weights=values - values.mean())
    return math.sqrt(np.square(sums).sum() * len(sums) / (len(sums) - 1)) / len(values)


def _wilson(right: NDArray[np.bool_], texts: Texts, critical: float) -> tuple[float, float]:
    """Wilson's interval, for as many independent rows as would give the grouped standard error."""
    share, error = float(right.mean()), _standard_error(right.astype(float), texts.of_row)
    rows = min(len(right), share * (1 - share) / error**2) if error else texts.count
    pull = critical**2 / rows
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - margin) / (1 + pull), (share + pull / 2 + margin) / (1 + pull)


def _percent(share: float) -> float:
    return round(100 * float(share), 2) + 0.0  # never -0.0
