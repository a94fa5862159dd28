"""Lay a batch's examples into rows of tokens.

Packing changes where examples lie, never which examples form a batch, so the experiment stays the same.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Tokens = NDArray[np.int32]
"""One example: its token ids over its token types."""


class Layout(NamedTuple):
    grid: NDArray[np.int64]  # token ids, token types, positions and owners (0 for padding), each rows x width
    first: NDArray[np.int64]  # each example's first token, counted through the rows


def lay_out(
    examples: Sequence[Tokens], *, packed: bool, pad_id: int, width: int | None = None, row_multiple: int = 1
) -> Layout:
    """Pack first-fit, longest first, or give each example a row of its own. `width` defaults to the longest."""
    lengths = [example.shape[1] for example in examples]
    width = width or max(lengths)
    places = _first_fit(lengths, width) if packed else [(row, 0) for row in range(len(examples))]
    rows = max(row for row, _ in places) + 1
    grid = np.zeros((4, -(-rows // row_multiple) * row_multiple, width), dtype=np.int64)
    grid[0] = pad_id
    for owner, (example, length, (row, start)) in enumerate(zip(examples, lengths, places, strict=True), 1):
        grid[:2, row, start : start + length] = example
        grid[2, row, start : start + length] = np.arange(length)
        grid[3, row, start : start + length] = owner
    return Layout(grid, np.array([row * width + start for row, start in places]))


def _first_fit(lengths: Sequence[int], width: int) -> list[tuple[int, int]]:
    used: list[int] = []
    places = [(0, 0)] * len(lengths)
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        row = next((row for row, taken in enumerate(used) if taken + lengths[index] <= width), len(used))
        if row == len(used):
            used.append(0)
        places[index] = row, used[row]
        used[row] += lengths[index]
    return places
