"""The bias models that need no encoder. Each gives logits for the `held` rows, after a fit on the `seen` ones."""

import math
import warnings
from collections.abc import Callable, Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer

from bench.audit.features import Texts
from tasks import Row
from tasks.features import feature_logits, fit_features, log_label_shares, overlap_features
from tasks.linear import Array, fit_linear, linear_logits

Model = Callable[[Array, Array], Array]  # its logits include the labels' shares in training
_C, _ROWS_AT_FULL_C = 10, 1000


def log_shares(labels: Array, classes: int) -> Array:
    return log_label_shares(np.zeros_like(labels), 1, labels, classes)[0]


def bag_of_words(texts: Texts, labels: Array, classes: int) -> Model:
    # Without any phrase, a column of zeros leaves the majority.
    features = TfidfTransformer().fit_transform(texts.holds) if texts.holds.nnz else np.zeros((texts.count, 1))
    # Little data needs a weak penalty to leave the majority at all, and much data a strong one against noise.
    options = {"C": _C * min(1, math.sqrt(_ROWS_AT_FULL_C / len(labels))), "class_weight": None, "solver": "newton-cg"}

    def logits(seen: Array, held: Array) -> Array:
        with warnings.catch_warnings(action="ignore"):  # about many labels, or a fit that stops early
            weights = fit_linear(features[texts.of_row[seen]], labels[seen], classes, **options)
        return linear_logits(weights, features[texts.of_row[held]])

    return logits


def word_overlap(rows: Sequence[Row], labels: Array, classes: int) -> Model:
    inputs = np.array([overlap_features(row.claim, row.evidence_text) for row in rows], dtype=float)

    def logits(seen: Array, held: Array) -> Array:
        with warnings.catch_warnings(action="ignore"):
            fitted = fit_features(inputs[seen], labels[seen], classes)
        return feature_logits(fitted, inputs[held]) + log_shares(labels[seen], classes)

    return logits


def label_shares(rows: Sequence[Row], labels: Array, classes: int) -> Model:
    """The labels' shares among the rows with the same value of the attribute."""
    values, of_row = np.unique([row.attribute for row in rows], return_inverse=True)
    return lambda seen, held: log_label_shares(of_row[seen], len(values), labels[seen], classes)[of_row[held]]
