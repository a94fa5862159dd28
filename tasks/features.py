"""Formulas of methods and bias models. They lie here so that `audit` and the report can use them without torch."""

from collections.abc import Mapping
from math import log

import numpy as np
from scipy.special import softmax

from tasks.linear import Array, fit_linear, linear_logits

_INVERSE_PENALTY = 100  # as in Clark et al. 2019


def overlap_features(claim: str, evidence: str) -> list[float]:
    """Compute the features of two texts as `words` gives them."""
    claim_words, evidence_words = claim.split(), evidence.split()
    known = set(evidence_words)
    share = sum(word in known for word in claim_words) / max(len(claim_words), 1)
    is_run = f" {claim} " in f" {evidence} "
    return [is_run, share == 1, share, log(max(len(evidence_words) - len(claim_words), 1))]


def fit_features(inputs: Array, labels: Array, classes: int) -> dict[str, Array]:
    """A logistic regression over standardised features, in which labels count equally."""
    mean, scale = inputs.mean(axis=0), np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), 1)
    weights = fit_linear((inputs - mean) / scale, labels, classes, C=_INVERSE_PENALTY)
    return {"mean": mean, "scale": scale, "weights": weights}


def feature_logits(fitted: Mapping[str, Array], inputs: Array) -> Array:
    return linear_logits(fitted["weights"], (inputs - fitted["mean"]) / fitted["scale"])


def log_label_shares(value_of_row: Array, values: int, labels: Array, classes: int) -> Array:
    """Values by labels. A value without rows has the overall shares."""
    counts = np.zeros((values, classes))
    np.add.at(counts, (value_of_row, labels), 1)
    overall = (counts.sum(axis=0) + 1) / (len(labels) + classes)
    # One more row in the overall shares keeps every label possible.
    return np.log((counts + overall) / (counts.sum(axis=1, keepdims=True) + 1))


def lmi(together: int, phrase: int, label: int, total: int) -> float:
    """Local mutual information of a phrase and a label (Schuster et al. 2019), from counts of occurrences."""
    return together / total * log((together / phrase) / (label / total))


def subtract_bias(pair: Array, bias: Array, alpha: float, scale: str = "probabilities") -> Array:
    """Apply CLEVER's formula to the two models' logits."""
    if scale == "probabilities":
        pair, bias = softmax(pair, axis=-1), softmax(bias, axis=-1)
    return pair - alpha * bias
