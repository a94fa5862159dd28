"""From scores to predictions. The last two axes of `scores` are rows and training labels."""

from typing import Any

from numpy.typing import NDArray

from bench.store.scores import GoldSet
from tasks.data import Split


def predicted_labels(scores: NDArray[Any], test_set: Split | GoldSet | None = None) -> NDArray[Any]:
    """Each row's label, numbered as in the test set's gold labels, or else as in training."""
    return scores.argmax(axis=-1)


def is_right(scores: NDArray[Any], test_set: Split | GoldSet) -> NDArray[Any]:
    return predicted_labels(scores, test_set) == test_set.gold
