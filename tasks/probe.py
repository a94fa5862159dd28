"""The fixed claim-only probe, whose errors make a `hard` set and whose scores make a `neutral` one."""

from collections.abc import Callable, Sequence

import numpy as np

from tasks.errors import InputError
from tasks.files import cache_folder, digest, is_cached, seal, written_whole
from tasks.linear import Array, fit_linear, linear_logits, phrase_features, size_problem
from tasks.rows import Row, training_digest
from tasks.words import lacks_spaces

VERSION = 1


class TooManyLabels(InputError):
    """The probe would need gigabytes."""


def key(train: Sequence[Row], test_digest: str) -> str:
    unspaced = ["unspaced"] * lacks_spaces(row.claim for row in train)
    return digest(["probe", VERSION, training_digest(train), test_digest, *unspaced])


def logits(train: Sequence[Row], rows: Sequence[Row], notes: list[str]) -> Array:
    """Rows by training labels. The labels count equally in its fit."""
    return cached_logits(key(train, digest([row.claim for row in rows])), lambda: _predict(train, rows), notes)


def cached_logits(inputs: object, compute: Callable[[], Array], notes: list[str]) -> Array:
    """Compute a cheap model's logits once for these `inputs`, since every plan asks for them."""
    path = cache_folder() / "probes" / f"{digest(inputs)}.npy"
    if is_cached(path, notes):
        return np.load(path)
    computed = compute()
    with written_whole(path) as temporary, temporary.open("wb") as file:
        np.save(file, computed)
    seal(path)
    return computed


def _predict(train: Sequence[Row], rows: Sequence[Row]) -> Array:
    phrases = phrase_features(unspaced=lacks_spaces(row.claim for row in train))
    labels = [row.label for row in train]
    try:
        features = phrases.fit_transform([row.claim for row in train])
    except ValueError as error:
        raise InputError(f"The probe cannot be fitted on these training rows: {error}.") from None
    if problem := size_problem("the claim-only probe", len(set(labels)), *features.shape):
        raise TooManyLabels(f"{problem} Without the probe, tune takes --rule accuracy.")
    weights = fit_linear(features, labels, max(labels) + 1)
    return linear_logits(weights, phrases.transform([row.claim for row in rows]))
