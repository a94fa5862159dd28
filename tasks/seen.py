"""Find the test rows whose texts a model has seen, in training or in tuning."""

from collections.abc import Iterable, Mapping, Sequence

from tasks.rows import Row, text_keys
from tasks.words import words


def seen_rows(known: Iterable[Row], tests: Mapping[str, Sequence[Row]]) -> dict[str, set[int]]:
    """By test set, the positions of the rows that have all their texts in one known row, in any order."""
    keys = {name: list(map(text_keys, rows)) for name, rows in tests.items()}
    texts = {text for of_rows in keys.values() for of_row in of_rows for key in of_row for text in key}
    # Most rows are ruled out by their claim, which spares reading their evidence.
    seen = {key for row in (known if texts else ()) if words(row.claim) in texts for key in text_keys(row)}
    return {name: {position for position, own in enumerate(keys[name]) if own & seen} for name in tests}
