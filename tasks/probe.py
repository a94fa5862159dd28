"""The fixed claim-only probe whose errors make a `hard` set."""

import json
from collections.abc import Sequence
from pathlib import Path

from tasks.errors import InputError
from tasks.files import cache_folder, is_cached, seal, write_text
from tasks.rows import Row

VERSION = 1
_FEW_LABELS = 10
_LARGEST_FIT = 5_000_000  # the solver keeps some 25 copies of a weight for each phrase and label


class TooManyLabels(InputError):
    """The probe would need gigabytes."""


def missed_by_probe(train: Sequence[Row], rows: Sequence[Row], key: str, notes: list[str] | None = None) -> list[int]:
    """Positions of the `rows` that the probe gets wrong, cached under `key`."""
    path = cache_folder() / "probes" / f"{key}.json"
    if is_cached(path, [] if notes is None else notes, _read_positions):
        return _read_positions(path)
    missed = [index for index, label in enumerate(_predict(train, rows)) if label != rows[index].label]
    write_text(path, json.dumps(missed))
    seal(path)
    return missed


def _read_positions(path: Path) -> list[int]:
    positions = json.loads(path.read_bytes())
    if not isinstance(positions, list) or any(type(position) is not int for position in positions):
        raise ValueError("not a list of positions")
    return positions


def _predict(train: Sequence[Row], rows: Sequence[Row]) -> Sequence[int]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    phrases, labels = TfidfVectorizer(ngram_range=(1, 2)), [row.label for row in train]
    try:
        features = phrases.fit_transform([row.claim for row in train])
        _require_small(len(set(labels)), *features.shape)
        model = LogisticRegression(class_weight="balanced", max_iter=1000).fit(features, labels)
    except ValueError as error:
        raise InputError(f"The claim-only probe cannot be fitted on these training claims: {error}.") from None
    return model.predict(phrases.transform([row.claim for row in rows]))


def _require_small(labels: int, rows: int, phrases: int) -> None:
    if labels > _FEW_LABELS and labels * (rows + phrases) > _LARGEST_FIT:
        raise TooManyLabels(
            f"{labels:,} labels are too many for the claim-only probe on {rows:,} rows with {phrases:,} words and word "
            f"pairs: labels x (rows + words and pairs) may be {_LARGEST_FIT:,} at most. "
            "Without the probe, tune takes --rule accuracy."
        )
