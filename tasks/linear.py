"""The one linear probe: a logistic regression, over words and word pairs or over any other features."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tasks.words import short_words

Array = NDArray[Any]
FOLDS = 5
FEW_LABELS = 10
_LARGEST_FIT = 5_000_000  # the solver keeps some 25 copies of a weight for each feature and label


def phrase_features(vocabulary: Sequence[str] | None = None, *, unspaced: bool = False) -> Any:
    """A scikit-learn transformer from texts to the TF-IDF weights of their words and word pairs."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    options = {"preprocessor": short_words, "token_pattern": r"\S+"} if unspaced else {}
    return TfidfVectorizer(ngram_range=(1, 2), vocabulary=vocabulary, **options)


def fit_linear(features: Any, labels: Array | Sequence[int], classes: int, **options: Any) -> Array:
    """Each class's weights, and last its intercept. Labels count equally unless scikit-learn's `options` say not."""
    from sklearn.linear_model import LogisticRegression

    present = np.unique(labels)
    weights = np.zeros((classes, features.shape[1] + 1))
    weights[:, -1] = -math.log(len(labels) + 1)  # for a label that these rows lack
    weights[present] = 0
    if len(present) > 1:
        model = LogisticRegression(**{"class_weight": "balanced", "max_iter": 1000} | options).fit(features, labels)
        # Of two labels, only the second has weights.
        weights[present[-len(model.coef_) :]] = np.column_stack([model.coef_, model.intercept_])
    return weights


def linear_logits(weights: Array, features: Any) -> Array:
    return np.asarray(features @ weights[:, :-1].T + weights[:, -1])


def out_of_fold(fold_of_row: Array, logits: Callable[[Array, Array], Array]) -> Array:
    """Each row's logits from a model of the other folds. `logits` gets the masks of the rows to fit and to predict."""
    parts = [logits(fold_of_row != fold, fold_of_row == fold) for fold in np.unique(fold_of_row)]
    return np.concatenate(parts)[np.argsort(np.argsort(fold_of_row, kind="stable"))]


def size_problem(probe: str, labels: int, rows: int, phrases: int) -> str:
    """Why the fit would need gigabytes, or nothing."""
    if labels <= FEW_LABELS or labels * (rows + phrases) <= _LARGEST_FIT:
        return ""
    return (
        f"{labels:,} labels are too many for {probe} on {rows:,} rows with {phrases:,} words and word "
        f"pairs: labels x (rows + words and pairs) may be {_LARGEST_FIT:,} at most."
    )
