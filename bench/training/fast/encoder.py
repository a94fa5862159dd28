"""An encoder that reads packed rows, once it is proven to read them as it reads padded ones."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bench.models.batches import lay_out
from bench.models.encoder import Encoder, TokenStates, is_decoder, load_model, token_states
from bench.models.kept_head import last_layer_of
from bench.models.tokens import TokenCache, Tokens
from bench.models.usable import require_usable
from bench.training.fast.dropout import quicken_dropout
from bench.training.fast.layers import Layer, additive, block_mask, can_compute, run_layers, whole_layer
from bench.training.fast.products import PRODUCTS
from bench.training.fast.unpadded import run_unpadded
from methods.pretrained.checkpoints import Checkpoint
from tasks import InputError, Row
from tasks.errors import first_line

_PROOF_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Packing:
    """How an encoder takes packed rows."""

    first_position: int  # RoBERTa's positions start after its padding index
    own_layers: bool = False  # whether `layers.py` computes it


class PackedEncoder(Encoder):
    packed = True

    def __init__(self, model: Any, packing: Packing, run_layer: Layer | None = None, products: str = "torch") -> None:
        """Given `run_layer`, the CPU too computes whole rows as a GPU does."""
        super().__init__(model)
        self.packing, self.run_layer, self.products = packing, run_layer, products
        if packing.own_layers:
            if not can_compute(model):
                raise TypeError("Our own layers cannot compute this encoder")
            quicken_dropout(model)

    def _encode(
        self, inputs: dict[str, Tensor], grid: Tensor, first: Tensor, layers: Collection[int], last: int
    ) -> tuple[Tensor, TokenStates]:
        inputs, owners = inputs | {"position_ids": grid[2] + self.packing.first_position}, grid[3]
        batch = self.model, inputs, owners, first, last, last in layers
        if not self.packing.own_layers:
            output = self.model(**inputs, attention_mask=self._stock_mask(owners), output_hidden_states=bool(layers))
            first_states = output.last_hidden_state.flatten(0, 1).index_select(0, first)
            states = token_states(output.hidden_states, owners, first)
        elif grid.is_cpu and self.run_layer is None:
            first_states, states = run_unpadded(*batch, PRODUCTS[self.products])
        else:
            first_states, states = run_layers(*batch, self.run_layer or whole_layer)
        return self._pool(first_states), states

    def _stock_mask(self, owners: Tensor) -> Tensor | dict[str, Tensor]:
        """ModernBERT takes one for each kind of layer. Given a single one, its local layers would see whole rows."""
        masks = {"full_attention": block_mask(owners)}
        if "sliding_attention" in (getattr(self.config, "layer_types", None) or ()):
            places = torch.arange(owners.shape[1], device=owners.device)
            is_near = (places[:, None] - places).abs() <= self.config.sliding_window
            masks["sliding_attention"] = masks["full_attention"] & is_near
        if self.config._attn_implementation != "sdpa":
            masks = {kind: additive(mask) for kind, mask in masks.items()}
        return masks if len(masks) > 1 else masks["full_attention"]

    def _pool(self, first_states: Tensor) -> Tensor:
        pooler = getattr(self.model, "pooler", None)
        if pooler is None:
            return first_states
        pooled = pooler(first_states[:, None]).flatten(1)
        return getattr(self.model, "pooler_activation", nn.Identity())(pooled)  # ALBERT keeps its tanh apart


@dataclass(frozen=True)
class Inspection:
    packing: Packing | None
    parameters: int
    is_decoder: bool = False


def inspect_encoder(checkpoint: Checkpoint, max_length: int, rows: Iterable[Row] = ()) -> Inspection:
    """Fetch the encoder and try it at full length, so that a wrong model stops the command before any training."""
    with checkpoint.naming_load_errors():
        model, tokenizer = load_model(checkpoint).eval(), checkpoint.tokenizer()
    require_usable(checkpoint, model, tokenizer, max_length, rows)
    tokens = TokenCache(tokenizer, max_length, "claim")
    examples = proof_examples(tokens)
    try:
        packing = prove_packing(model, examples, tokens.pad_id)
    except (RuntimeError, IndexError, ValueError) as error:
        raise InputError(
            f"The model {checkpoint.name} cannot read {max_length} tokens ({first_line(error)}). Lower --max-length."
        ) from None
    return Inspection(packing, model.num_parameters(), is_decoder(model) and not checkpoint.kept_outputs)


def proof_examples(tokens: TokenCache) -> list[Tokens]:
    """Short pairs that share a row, and one of full length, on which local attention would show."""
    words = ["one", "city", "of", "the", "north", "was", "built", "in", "stone"] * tokens.max_length
    sizes = (1, 3, tokens.max_length // 4, tokens.max_length)
    return tokens.of([Row("", " ".join(words[size:][:3]), (" ".join(words[:size]),), 0) for size in sizes], "pair")


@torch.no_grad()
def prove_packing(model: Any, examples: list[Tokens], pad_id: int) -> Packing | None:
    """The packing under which `model`, in evaluation mode, gives what it gives for padded rows. None if none does."""

    def encode(packing: Packing | None) -> Tensor:
        grid, first = map(torch.from_numpy, lay_out(examples, packed=packing is not None, pad_id=pad_id))
        return (PackedEncoder(model, packing) if packing else Encoder(model))(grid, first).pooled

    padded = encode(None)
    if is_decoder(model) or last_layer_of(model):
        return None
    for own_layers, first_position in product((True, False), (0, pad_id + 1)):
        try:
            packed = encode(packing := Packing(first_position, own_layers))
        except Exception:  # it is not for our layers, or takes no position ids or no mask of four dimensions
            continue
        if packed.shape == padded.shape and np.allclose(packed, padded, rtol=0, atol=_PROOF_TOLERANCE):
            return packing
    return None
