"""Batches as flat dictionaries of tensors, which a CUDA graph can copy into its fixed buffers."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bench.models.tokens import TokenCache, Tokens
from methods import Batch, TrainingSet, View
from tasks import Row
from tasks.rows import shuffled

Inputs = dict[str, Tensor]
Examples = Mapping[str, Sequence[Sequence[Tokens]]]  # by the view's name, then by row
_COLUMN = "column "
_ROW_MULTIPLE = 2  # halves the number of shapes, and so of graphs


@dataclass(frozen=True)
class Batcher:
    tokens: TokenCache
    views: Sequence[View]
    packed: bool
    few_shapes: bool = False  # for CUDA graphs; otherwise a batch is only as wide as its longest example

    def evaluation(self, rows: Sequence[Row], tokens: int) -> tuple[Iterator[Inputs], NDArray[np.int64]]:
        """The distinct inputs, longest first, in batches of about so many tokens, and each row's place among them."""
        examples = self._examples(TrainingSet(rows))
        by_row = [[part for parts in row for part in parts] for row in zip(*examples.values(), strict=True)]
        keys = [tuple(map(id, parts)) for parts in by_row]  # the cache gives equal texts the same array
        lengths = np.array([sum(part.shape[1] for part in parts) for parts in by_row])
        distinct = np.array(list(dict(zip(keys, range(len(rows)), strict=True)).values()))
        order = distinct[np.argsort(-lengths[distinct], kind="stable")]
        place = {keys[row]: number for number, row in enumerate(order)}
        batches = np.split(order, np.flatnonzero(np.diff(lengths[order].cumsum() // tokens)) + 1)
        return (self._layouts(examples, chosen) for chosen in batches), np.array([place[key] for key in keys])

    def training(self, data: TrainingSet, size: int, epochs: int, seed: int) -> Iterator[Inputs]:
        """Every batch has `size` slots. Those that an epoch's last batch leaves empty repeat a row, with no weight."""
        examples = self._examples(data)
        labels = torch.tensor([row.label for row in data.rows])
        weights = torch.ones(len(labels)) if data.weights is None else as_tensor(data.weights)
        columns = {_COLUMN + name: as_tensor(column) for name, column in data.columns.items()}

        steps_per_epoch = math.ceil(len(labels) / size)

        def batch(epoch: int, step: int, order: NDArray[np.int64]) -> Inputs:
            chosen = order[step * size : (step + 1) * size]
            progress = (epoch + step / steps_per_epoch) / epochs
            filled = torch.arange(size) < len(chosen)
            slots = torch.arange(size) * filled
            rows = torch.from_numpy(chosen)[slots]
            return (
                self._layouts(examples, chosen, slots.tolist())
                | {"label": labels[rows], "weight": weights[rows] * filled}
                | {"epoch": torch.tensor(epoch), "progress": torch.tensor(progress)}
                | {name: column[rows] for name, column in columns.items()}
            )

        orders = (_order(data, seed, epoch) for epoch in range(epochs))
        return (batch(epoch, step, order) for epoch, order in enumerate(orders) for step in range(steps_per_epoch))

    def vocabulary(self, data: TrainingSet) -> Tensor:
        """The ids of the tokens that batches of these rows can hold, in order."""
        ids = [part[0] for examples in self._examples(data).values() for parts in examples for part in parts]
        return torch.from_numpy(np.flatnonzero(np.bincount(np.concatenate([[self.tokens.pad_id], *ids]))))

    def _examples(self, data: TrainingSet) -> Examples:
        by_row = self.tokens.by_row
        return {view.name: by_row(data.variants.get(view.variant, data.rows), view.text) for view in self.views}

    def _layouts(self, examples: Examples, chosen: NDArray[np.int64], slots: Sequence[int] = ()) -> Inputs:
        """`slots` says which of the chosen rows stands in each slot of the batch. By default each stands in one."""
        slots = slots or range(len(chosen))
        inputs: Inputs = {}
        for view in self.views:
            name, text, by_row = view.name, view.text, examples[view.name]
            parts = [part for row in chosen for part in by_row[row]]
            grid, first = lay_out(
                parts,
                packed=self.packed,
                pad_id=self.tokens.pad_id,
                width=self.tokens.limit(text) if self.few_shapes else None,
                row_multiple=_ROW_MULTIPLE if self.few_shapes else 1,
            )
            starts = [0, *accumulate(len(by_row[row]) for row in chosen)]
            picked = [part for slot in slots for part in range(starts[slot], starts[slot + 1])]
            inputs |= {f"{name} grid": torch.from_numpy(grid), f"{name} first": torch.from_numpy(first[picked])}
            if text == "sentences":
                inputs["claim lengths"] = torch.tensor([self.tokens.first_length(parts[part]) for part in picked])
                inputs["sentence counts"] = torch.from_numpy(np.diff(starts)[slots])
        return inputs


def _order(data: TrainingSet, seed: int, epoch: int) -> NDArray[np.int64]:
    count = len(data.rows)
    if data.sampling is None:
        return shuffled(count, seed, epoch)
    chances = data.sampling.astype(float)
    return np.random.RandomState([seed, epoch]).choice(count, count, p=chances / chances.sum())


class Layout(NamedTuple):
    grid: NDArray[np.int64]  # token ids, token types, positions and owners (0 for padding), each rows x width
    first: NDArray[np.int64]  # each example's first token, counted through the rows


def lay_out(
    examples: Sequence[Tokens], *, packed: bool, pad_id: int, width: int | None = None, row_multiple: int = 1
) -> Layout:
    """Pack first-fit, longest first, or give each example a row of its own. `width` defaults to the longest.

    Packing changes where examples lie, never which examples form a batch, so the experiment stays the same.
    """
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


def layout_of(inputs: Inputs, view: View) -> tuple[Tensor, Tensor]:
    return inputs[f"{view.name} grid"], inputs[f"{view.name} first"]


def batch_of(inputs: Inputs, state: Mapping[str, Tensor] | None = None) -> Batch:
    """What a method's loss sees."""
    columns = {name.removeprefix(_COLUMN): column for name, column in inputs.items() if name.startswith(_COLUMN)}
    return Batch(inputs["label"], columns, inputs["weight"], inputs["progress"], inputs["epoch"], state or {})


def on_device(inputs: Inputs, device: torch.device) -> Inputs:
    return {name: tensor.to(device, non_blocking=True) for name, tensor in staged(inputs, device).items()}


def staged(inputs: Inputs, device: torch.device) -> Inputs:
    """A copy from pinned memory does not wait for the GPU, so the CPU packs the next batches meanwhile."""
    return {name: tensor.pin_memory() for name, tensor in inputs.items()} if device.type == "cuda" else inputs


def as_tensor(array: NDArray[np.generic]) -> Tensor:
    tensor = torch.tensor(np.asarray(array))
    return tensor.float() if tensor.is_floating_point() else tensor
