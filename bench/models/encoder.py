"""Any transformers encoder or decoder, reading padded rows with its own forward pass."""

import inspect
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from bench.models.kept_head import last_layer_of, without_last_layer
from methods.pretrained.checkpoints import Checkpoint, class_token_is_last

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
        self.config, self.is_decoder = model.config.get_text_config(), is_decoder(model)
        # Only a decoder's last token has seen the whole row.
        self.pools_last = self.is_decoder or class_token_is_last(self.config.to_dict())
        self.last_layer = last_layer_of(model)  # of a classifier that keeps its head
        self.width: int = self.last_layer.weight.shape[1] if self.last_layer else self.config.hidden_size
        # GPT-2 takes them too, and would add the embedding of the word with that number.
        self._takes_types = "token_type_ids" in inspect.signature(model.forward).parameters and not self.is_decoder

    def forward(self, grid: Tensor, first: Tensor, depths: Collection[float] = (), *, pooled: bool = True) -> Encoded:
        """Unless the `pooled` vector is wanted, it may stop at the greatest depth, and pool that layer."""
        layers = {depth: max(1, round(depth * self.config.num_hidden_layers)) for depth in depths}
        last = self.config.num_hidden_layers if pooled else max(layers.values())
        inputs = {"input_ids": grid[0]} | ({"token_type_ids": grid[1]} if self._takes_types else {})
        vectors, states = self._encode(inputs, grid, first, layers.values(), last)
        return Encoded(vectors, {depth: states(layer) for depth, layer in layers.items()})

    def _encode(
        self, inputs: dict[str, Tensor], grid: Tensor, first: Tensor, layers: Collection[int], last: int
    ) -> tuple[Tensor, TokenStates]:
        owners = grid[3]
        mask, options = (owners > 0).long(), {"use_cache": False} if self.is_decoder else {}
        output = self.model(**inputs, **options, attention_mask=mask, output_hidden_states=bool(layers))
        if self.last_layer:
            pooled = output.logits
        elif self.pools_last:
            pooled = output.last_hidden_state[torch.arange(len(mask), device=mask.device), mask.sum(1) - 1]
        elif (pooled := getattr(output, "pooler_output", None)) is None:
            pooled = output.last_hidden_state[:, 0]
        states = output.get("hidden_states") or output.get("encoder_hidden_states")
        return pooled[first // owners.shape[1]], token_states(states, owners, first)


def is_decoder(model: nn.Module) -> bool:
    """Whether a token sees only those before it."""
    return any(getattr(module, "is_causal", False) for module in model.modules())


def load_model(checkpoint: Checkpoint) -> Any:
    from transformers import AutoModel, AutoModelForSequenceClassification

    if checkpoint.kept_outputs:
        return without_last_layer(checkpoint.model(AutoModelForSequenceClassification), checkpoint.kept_outputs)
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
