"""Batches as flat dictionaries of tensors, which a CUDA graph can copy into its fixed buffers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bench.training.packing import Tokens, lay_out
from bench.training.tokens import TokenCache
from methods import Batch, TrainingSet, View
from tasks import Row
from tasks.rows import shuffled

Inputs = dict[str, Tensor]
_COLUMN = "column "
_ROW_MULTIPLE = 2  # halves the number of shapes, and so of graphs


@dataclass(frozen=True)
class Batcher:
    tokens: TokenCache
    views: Sequence[View]
    packed: bool
    few_shapes: bool = False  # for CUDA graphs; otherwise a batch is only as wide as its longest example

    def evaluation(self, rows: Sequence[Row], size: int) -> Iterator[Inputs]:
        examples = self._examples(rows)
        for start in range(0, len(rows), size):
            yield self._layouts(examples, np.arange(start, min(start + size, len(rows))))

    def training(self, data: TrainingSet, size: int, epochs: int, seed: int) -> Iterator[Inputs]:
        """Every batch has `size` slots. Those that an epoch's last batch leaves empty repeat a row, with no weight."""
        examples = self._examples(data.rows)
        labels = torch.tensor([row.label for row in data.rows])
        weights = torch.ones(len(labels)) if data.weights is None else _tensor(data.weights)
        columns = {_COLUMN + name: _tensor(column) for name, column in data.columns.items()}
        for name, column in {"weights": weights, **columns}.items():
            if len(column) != len(labels):
                raise ValueError(f"prepare() gave {len(labels)} rows, but {len(column)} entries in {name}.")

        def batch(chosen: NDArray[np.int64]) -> Inputs:
            filled = torch.arange(size) < len(chosen)
            slots = torch.arange(size) * filled
            rows = torch.from_numpy(chosen)[slots]
            return (
                self._layouts(examples, chosen, slots)
                | {"label": labels[rows], "weight": weights[rows] * filled}
                | {name: column[rows] for name, column in columns.items()}
            )

        orders = (shuffled(len(labels), seed, epoch) for epoch in range(epochs))
        return (batch(order[start : start + size]) for order in orders for start in range(0, len(order), size))

    def _examples(self, rows: Sequence[Row]) -> Mapping[str, Sequence[Tokens]]:
        return {view.text: self.tokens.of(rows, view.text) for view in self.views}

    def _layouts(
        self,
        examples: Mapping[str, Sequence[Tokens]],
        chosen: NDArray[np.int64],
        slots: Tensor | slice = slice(None),
    ) -> Inputs:
        inputs: Inputs = {}
        for text, tokens in examples.items():
            grid, first = lay_out(
                [tokens[index] for index in chosen],
                packed=self.packed,
                pad_id=self.tokens.pad_id,
                width=self.tokens.limit(text) if self.few_shapes else None,
                row_multiple=_ROW_MULTIPLE if self.few_shapes else 1,
            )
            inputs |= {f"{text} grid": torch.from_numpy(grid), f"{text} first": torch.from_numpy(first)[slots]}
        return inputs


def layout_of(inputs: Inputs, view: View) -> tuple[Tensor, Tensor]:
    return inputs[f"{view.text} grid"], inputs[f"{view.text} first"]


def batch_of(inputs: Inputs) -> Batch:
    """What a method's loss sees."""
    columns = {name.removeprefix(_COLUMN): column for name, column in inputs.items() if name.startswith(_COLUMN)}
    return Batch(inputs["label"], columns)


def on_device(inputs: Inputs, device: torch.device) -> Inputs:
    return {name: tensor.to(device, non_blocking=True) for name, tensor in inputs.items()}


def _tensor(array: NDArray[np.generic]) -> Tensor:
    tensor = torch.tensor(np.asarray(array))
    return tensor.float() if tensor.is_floating_point() else tensor
