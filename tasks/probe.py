"""The fixed claim-only probe whose errors make a `hard` set."""

import json
from collections.abc import Sequence

from tasks.errors import InputError
from tasks.files import cache_folder, digest, is_cached, seal, write_text
from tasks.linear import fit_linear, linear_logits, phrase_features, size_problem
from tasks.rows import Row, training_digest
from tasks.words import lacks_spaces

VERSION = 1


class TooManyLabels(InputError):
    """The probe would need gigabytes."""


def key(train: Sequence[Row], test_digest: str) -> str:
    unspaced = ["unspaced"] * lacks_spaces(row.claim for row in train)
    return digest(["probe", VERSION, training_digest(train), test_digest, *unspaced])


def missed_by_probe(train: Sequence[Row], rows: Sequence[Row], key: str, notes: list[str] | None = None) -> list[int]:
    """Positions of the `rows` that the probe gets wrong, cached under `key`."""
    path = cache_folder() / "probes" / f"{key}.json"
    if is_cached(path, [] if notes is None else notes):
        return json.loads(path.read_bytes())
    missed = [index for index, label in enumerate(_predict(train, rows)) if label != rows[index].label]
    write_text(path, json.dumps(missed))
    seal(path)
    return missed


def _predict(train: Sequence[Row], rows: Sequence[Row]) -> Sequence[int]:
    phrases = phrase_features(unspaced=lacks_spaces(row.claim for row in train))
    labels = [row.label for row in train]
    try:
        features = phrases.fit_transform([row.claim for row in train])
    except ValueError as error:
        raise InputError(f"The probe cannot be fitted on these training rows: {error}.") from None
    if problem := size_problem("the claim-only probe", len(set(labels)), *features.shape):
        raise TooManyLabels(f"{problem} Without the probe, tune takes --rule accuracy.")
    weights = fit_linear(features, labels, max(labels) + 1)
    return linear_logits(weights, phrases.transform([row.claim for row in rows])).argmax(axis=1).tolist()
