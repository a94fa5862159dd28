"""From scores to predictions. The last two axes of `scores` are rows and training labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from bench.store.scores import GoldSet
from tasks.data import Split

_EACH_TABLE = (-2, -1)


def predicted_labels(scores: NDArray[Any], test_set: Split | GoldSet | None = None) -> NDArray[Any]:
    """Each row's label, numbered as in the test set's gold labels, or else as in training."""
    if not (coarse := test_set and test_set.coarse):
        return scores.argmax(axis=-1)
    if coarse.rule == "argmax":
        return np.array(coarse.of_training_label)[scores.argmax(axis=-1)]
    is_member = np.eye(len(coarse.names))[list(coarse.of_training_label)]
    return (_as_probabilities(scores.astype(float)) @ is_member).argmax(axis=-1)


def is_right(scores: NDArray[Any], test_set: Split | GoldSet) -> NDArray[Any]:
    return predicted_labels(scores, test_set) == test_set.gold


def _as_probabilities(scores: NDArray[Any]) -> NDArray[Any]:
    """Logits go through a softmax. Probabilities, and differences of them, stay as they are."""
    return np.where((are_shares(scores) | are_differences(scores))[..., None, None], scores, softmax(scores, axis=-1))


# Neither a stored row nor an imported file says which scale it has. These two tell it for each table of scores.


def are_shares(scores: NDArray[Any]) -> NDArray[Any]:
    """Probabilities, also rounded or in percent."""
    totals = scores.sum(axis=-1, keepdims=True)
    is_whole = (abs(totals - 1) <= 0.02) | (abs(totals - 100) <= 2)
    return np.asarray((is_whole & (scores >= 0)).all(axis=_EACH_TABLE))


def are_differences(scores: NDArray[Any]) -> NDArray[Any]:
    """Of probabilities: p - alpha q has the total 1 - alpha in every row, and lies between -alpha and 1."""
    with np.errstate(invalid="ignore"):  # a logit may be minus infinity
        totals = scores.sum(axis=-1, keepdims=True)
        fits = (abs(totals - totals[..., :1, :]) < 1e-5) & (totals - 1.001 < scores) & (scores < 1.001)
        if not (could_differ := np.asarray(fits.all(axis=_EACH_TABLE))).any():
            return could_differ
        rows_vary = (abs(scores - scores[..., :1, :]) > 1e-3).any(axis=_EACH_TABLE)
        are_logarithms = (abs(logsumexp(scores, axis=-1, keepdims=True)) < 0.02).all(axis=_EACH_TABLE)
    return np.asarray(could_differ & rows_vary & ~are_logarithms)
