"""Each metric of one run, split into a term for each test row.

The terms' mean is the metric, and each term's distance from it is that row's influence on it (the delta method; for
AUROC, DeLong's). A test for a mean of rows, as accuracy is, then serves every metric.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.names import Metric

Terms = NDArray[np.float64]
TITLES: dict[Metric, str] = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro-F1",
    "auroc": "AUROC",
    "matched_accuracy": "matched accuracy",
    "worst_group": "worst-group accuracy",
}
NEEDS: dict[Metric, str] = {
    "auroc": "It takes scores, and a test set with two labels or more.",
    "matched_accuracy": "It takes scores, and a test set that is drawn like the training rows.",
    "worst_group": "It takes groups: repeat the run command with --attribute COLUMN.",
}


def with_noise_of(terms: NDArray[Any], others: NDArray[Any]) -> Terms:
    """Append the terms of other rows that the metric depends on, and keep its mean. Rows are the last axis."""
    rows = terms.shape[-1] + others.shape[-1]
    return terms.mean() + np.hstack([(part - part.mean()) * rows / part.shape[-1] for part in (terms, others)])


def accuracy(predicted: NDArray[Any], gold: NDArray[Any]) -> Terms:
    return 1.0 * (predicted == gold)


def balanced_accuracy(predicted: NDArray[Any], gold: NDArray[Any]) -> Terms:
    """Average over the labels in `gold`."""
    sizes, right = np.bincount(gold), predicted == gold
    recall = np.bincount(gold, right) / np.maximum(sizes, 1)
    return recall[sizes > 0].mean() + (right - recall[gold]) * len(gold) / (np.count_nonzero(sizes) * sizes[gold])


def macro_f1(predicted: NDArray[Any], gold: NDArray[Any]) -> Terms:
    """Average over the labels in `gold`. Predicting another one is simply wrong."""
    classes, right = int(max(predicted.max(), gold.max())) + 1, predicted == gold
    actual, claimed = np.bincount(gold, minlength=classes), np.bincount(predicted, minlength=classes)
    mentions = np.maximum(actual + claimed, 1)
    f1 = 2 * np.bincount(gold, right, classes) / mentions
    influence = (2 * right - f1[gold]) / mentions[gold] - f1[predicted] / mentions[predicted]
    return f1[actual > 0].mean() + influence * len(gold) / np.count_nonzero(actual)


OF_ANSWERS = {"accuracy": accuracy, "balanced_accuracy": balanced_accuracy, "macro_f1": macro_f1}  # need no scores


def auroc(margins: NDArray[Any], gold: NDArray[Any]) -> Terms:
    """Each label in `gold` against the rest, averaged. `margins` is rows by labels, and a tie counts a half."""
    labels = [1] if margins.shape[1] == 2 else np.unique(gold)  # of two labels, both give the same
    return np.mean([_one_against_the_rest(margins[:, label], gold == label) for label in labels], axis=0)


def _one_against_the_rest(scores: NDArray[Any], positive: NDArray[Any]) -> Terms:
    _, rank = np.unique(scores, return_inverse=True)
    counts = np.stack([np.bincount(rank, side) for side in (~positive, positive)])
    sizes = counts.sum(axis=1)
    negatives_below, positives_below = (counts.cumsum(axis=1) - counts / 2) / sizes[:, None]
    pairs_in_order = np.where(positive, negatives_below[rank], 1 - positives_below[rank])
    area = pairs_in_order[positive].mean()
    return area + (pairs_in_order - area) * len(scores) / sizes[positive.astype(int)]


def worst_group(right: NDArray[Any], group_of_row: NDArray[Any]) -> Terms:
    """The lowest accuracy of any group that has rows."""
    sizes = np.bincount(group_of_row)
    accuracies = np.where(sizes, np.bincount(group_of_row, right) / np.maximum(sizes, 1), np.inf)
    worst = accuracies.argmin()
    return accuracies[worst] + (group_of_row == worst) * (right - accuracies[worst]) * len(right) / sizes[worst]
