"""CLEVER's formula. It lies here because both the method and the report, which imports no method, apply it."""

from typing import Any

from numpy.typing import NDArray
from scipy.special import softmax


def subtract_bias(pair: NDArray[Any], bias: NDArray[Any], alpha: float, scale: str = "probabilities") -> NDArray[Any]:
    """From the two models' logits."""
    if scale == "probabilities":
        pair, bias = softmax(pair, axis=-1), softmax(bias, axis=-1)
    return pair - alpha * bias
