"""From scores to predictions. The last two axes of `scores` are rows and training labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from bench.store.scales import Scale
from bench.store.scores import GoldSet
from tasks.data import Split


def predicted_labels(
    scores: NDArray[Any], test_set: Split | GoldSet | None = None, scale: Scale = "logits"
) -> NDArray[Any]:
    """Each row's label, numbered as in the test set's gold labels, or else as in training."""
    if not (coarse := test_set and test_set.coarse):
        return scores.argmax(axis=-1)
    if coarse.rule == "argmax":
        return np.array(coarse.of_training_label)[scores.argmax(axis=-1)]
    shares = softmax(scores.astype(float), axis=-1) if scale == "logits" else scores.astype(float)
    return (shares @ np.eye(len(coarse.names))[list(coarse.of_training_label)]).argmax(axis=-1)


def is_right(scores: NDArray[Any], test_set: Split | GoldSet, scale: Scale = "logits") -> NDArray[Any]:
    return predicted_labels(scores, test_set, scale) == test_set.gold
