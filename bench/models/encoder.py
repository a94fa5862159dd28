"""Any transformers encoder, reading padded rows with its own forward pass."""

import inspect
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from methods.pretrained.checkpoints import Checkpoint

TokenStates = Callable[[int], tuple[Tensor, Tensor]]
"""Gives what `unpacked` gives, for the states after so many layers."""


class Encoded(NamedTuple):
    pooled: Tensor
    tokens: dict[float, tuple[Tensor, Tensor]]  # by depth: each example's token states, and their mask


class Encoder(nn.Module):
    """From a layout to one pooled vector for each example, and its token states at the depths asked for."""

    packed = False  # whether examples may share a row

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.width: int = model.config.hidden_size
        self._takes_types = "token_type_ids" in inspect.signature(model.forward).parameters

    def forward(self, grid: Tensor, first: Tensor, depths: Collection[float] = ()) -> Encoded:
        layers = {depth: max(1, round(depth * self.model.config.num_hidden_layers)) for depth in depths}
        inputs = {"input_ids": grid[0]} | ({"token_type_ids": grid[1]} if self._takes_types else {})
        pooled, states = self._encode(inputs, grid, first, layers.values())
        return Encoded(pooled, {depth: states(layer) for depth, layer in layers.items()})

    def _encode(
        self, inputs: dict[str, Tensor], grid: Tensor, first: Tensor, layers: Collection[int]
    ) -> tuple[Tensor, TokenStates]:
        owners = grid[3]
        output = self.model(**inputs, attention_mask=(owners > 0).long(), output_hidden_states=bool(layers))
        pooled = getattr(output, "pooler_output", None)
        pooled = output.last_hidden_state[:, 0] if pooled is None else pooled
        return pooled[first // owners.shape[1]], token_states(output.hidden_states, owners, first)


def load_model(checkpoint: Checkpoint) -> Any:
    from transformers import AutoModel

    return checkpoint.model(AutoModel)


def token_states(states: Sequence[Tensor], owners: Tensor, first: Tensor) -> TokenStates:
    return lambda number: unpacked(states[number], owners, first)


def unpacked(states: Tensor, owners: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
    """Each example's states in a row of its own from its first token on, and a mask of the tokens that are its own."""
    owners, width = owners.flatten(), owners.shape[1]
    places = first[:, None] + torch.arange(width, device=first.device)
    inside = places.clamp(max=len(owners) - 1)
    present = (owners[inside] == owners[first, None]) & (places == inside)
    return states.flatten(0, 1).index_select(0, inside.flatten()).unflatten(0, inside.shape), present
