"""Calibrators for a bias model's logits, fitted by negative log-likelihood."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax

from methods.base import Array

PENALTIES = (0.0, 0.001, 0.01, 0.06, 0.1)
_BINS = 10
_TEMPERATURE_RANGE = (0.01, 100.0)


def mean_nll(log_probabilities: Array, labels: Array) -> float:
    return -float(log_probabilities[np.arange(len(labels)), labels].mean())


def temperature_scaled(logits: Array, temperature: float) -> Array:
    return log_softmax(logits / temperature, axis=-1)


def fit_temperature(logits: Array, labels: Array) -> float:
    def objective(log_temperature: float) -> float:
        return mean_nll(temperature_scaled(logits, np.exp(log_temperature)), labels)

    return float(np.exp(minimize_scalar(objective, bounds=np.log(_TEMPERATURE_RANGE), method="bounded").x))


def dirichlet_scaled(logits: Array, weight: Array, bias: Array) -> Array:
    return log_softmax(log_softmax(logits, axis=-1) @ weight.T + bias, axis=-1)


def dirichlet_objective(logits: Array, labels: Array, weight: Array, bias: Array, penalty: float) -> float:
    size = float(np.square(weight).sum() + np.square(bias).sum())
    return mean_nll(dirichlet_scaled(logits, weight, bias), labels) + penalty * size


def fit_dirichlet(logits: Array, labels: Array, penalty: float) -> tuple[Array, Array]:
    """The weight matrix and bias, starting from the identity map."""
    classes = logits.shape[1]
    features = np.column_stack([log_softmax(logits, axis=-1), np.ones(len(logits))])
    gold = np.eye(classes)[labels]

    def split(flat: Array) -> tuple[Array, Array]:
        matrix = flat.reshape(classes, classes + 1)
        return matrix[:, :-1], matrix[:, -1]

    def objective_and_gradient(flat: Array) -> tuple[float, Array]:
        error = np.exp(dirichlet_scaled(logits, *split(flat))) - gold
        gradient = (error.T @ features).ravel() / len(labels) + 2 * penalty * flat
        return dirichlet_objective(logits, labels, *split(flat), penalty), gradient

    return split(minimize(objective_and_gradient, np.eye(classes, classes + 1).ravel(), jac=True, method="L-BFGS-B").x)


def choose_penalty(logits: Array, labels: Array, held_out: Array) -> float:
    """The penalty whose calibrator, fitted on the other rows, does best on the `held_out` ones."""

    def held_out_nll(penalty: float) -> float:
        weight, bias = fit_dirichlet(logits[~held_out], labels[~held_out], penalty)
        return mean_nll(dirichlet_scaled(logits[held_out], weight, bias), labels[held_out])

    return min(PENALTIES, key=held_out_nll)


def reliability(log_probabilities: Array, labels: Array) -> Array:
    """For equal bins of confidence, from chance to 1: each one's rows, mean confidence and accuracy."""
    confidence, right = np.exp(log_probabilities.max(axis=1)), log_probabilities.argmax(axis=1) == labels
    bins = np.digitize(confidence, np.linspace(1 / log_probabilities.shape[1], 1, _BINS + 1)[1:-1])
    rows, *sums = (np.bincount(bins, weights, _BINS) for weights in (None, confidence, right))
    return np.column_stack([rows, *(total / np.maximum(rows, 1) for total in sums)])
