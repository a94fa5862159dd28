"""Choose the rows of a `neutral` set, on which a bias model's scores say nothing about the label."""

from collections.abc import Iterator, Sequence

import numpy as np

from tasks.linear import Array
from tasks.rows import shuffled

NEUTRAL = "neutral"
FEWEST_ROWS = 50  # a smaller set could show only a gain of tens of points
_BINS = 10  # of two labels; each further label adds as many
_ROWS_PER_LABEL = 10  # in a bin; smaller bins would lose most of their rows to chance


def neutral_positions(logits: Array, gold: Array | Sequence[int], seed: int = 0) -> list[int]:
    """Sample equally many rows of each label from each bin of like scores, and return their positions in order.

    `logits` is rows by labels, from a model that has not seen these rows. Labels that no row has are ignored.
    """
    labels, gold = np.unique(gold, return_inverse=True)
    if len(labels) < 2:
        return []
    order, kept = shuffled(len(gold), seed), []
    for members in _bins(np.asarray(logits)[order][:, labels]):
        by_label = [order[members][gold[order[members]] == label] for label in range(len(labels))]
        fewest = min(map(len, by_label))
        kept += [position for positions in by_label for position in positions[:fewest].tolist()]
    return sorted(kept)


def _bins(logits: Array) -> Iterator[Array]:
    """Divide the rows by the likeliest label, then by the least likely one, then by the log-odds between those two.

    So following the model scores exactly chance, and so does going against it. The later steps need enough rows.
    """
    rows, labels = logits.shape
    smallest = _ROWS_PER_LABEL * labels
    for alike in _grouped(np.arange(rows), logits.argmax(axis=1)):
        has_room = len(alike) >= (labels - 1) * smallest
        for part in _grouped(alike, logits[alike].argmin(axis=1)) if has_room else [alike]:
            count = min(round(_BINS * (labels - 1) * len(part) / rows), len(part) // smallest)
            odds = np.ptp(logits[part], axis=1)
            edges = np.quantile(odds, np.linspace(0, 1, count + 1)[1:-1])
            # Counted from both sides, a score that many rows share is a bin of its own.
            yield from _grouped(part, edges.searchsorted(odds, "left") + edges.searchsorted(odds, "right"))


def _grouped(positions: Array, keys: Array) -> list[Array]:
    return [positions[keys == key] for key in np.unique(keys)]
