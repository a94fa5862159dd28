"""Any transformers encoder, reading packed rows if it is proven to read them as it reads padded ones."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bench.training.packing import Tokens, lay_out
from bench.training.tokens import TokenCache
from tasks import InputError, Row
from tasks.checkpoints import Checkpoint
from tasks.errors import first_line

_PROOF_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Packing:
    """How an encoder takes packed rows."""

    first_position: int  # RoBERTa's positions start after its padding index


class Encoder(nn.Module):
    """From a layout to one pooled vector for each example."""

    def __init__(self, model: Any, packing: Packing | None) -> None:
        super().__init__()
        self.model, self.packing = model, packing
        self.width: int = model.config.hidden_size
        self._takes_types = "token_type_ids" in inspect.signature(model.forward).parameters

    def forward(self, grid: Tensor, first: Tensor) -> Tensor:
        ids, types, positions, owners = grid
        inputs = {"input_ids": ids} | ({"token_type_ids": types} if self._takes_types else {})
        if self.packing is None:
            output = self.model(**inputs, attention_mask=(owners > 0).long())
            pooled = getattr(output, "pooler_output", None)
            return (output.last_hidden_state[:, 0] if pooled is None else pooled)[first // ids.shape[1]]
        output = self.model(
            **inputs, position_ids=positions + self.packing.first_position, attention_mask=self._block_mask(owners)
        )
        return self._pool(output.last_hidden_state.flatten(0, 1).index_select(0, first))

    def _block_mask(self, owners: Tensor) -> Tensor:
        together = (owners[:, :, None] == owners[:, None, :])[:, None]
        if self.model.config._attn_implementation == "sdpa":
            return together
        return torch.zeros_like(together, dtype=torch.float32).masked_fill(~together, -torch.inf)

    def _pool(self, first_states: Tensor) -> Tensor:
        pooler = getattr(self.model, "pooler", None)
        if pooler is None:
            return first_states
        pooled = pooler(first_states[:, None]).flatten(1)
        return getattr(self.model, "pooler_activation", nn.Identity())(pooled)  # ALBERT keeps its tanh apart


def load_model(checkpoint: Checkpoint) -> Any:
    from transformers import AutoModel

    return checkpoint.model(AutoModel)


@dataclass(frozen=True)
class Inspection:
    packing: Packing | None
    parameters: int


def inspect_encoder(checkpoint: Checkpoint, max_length: int) -> Inspection:
    """Fetch the encoder and try it at full length, so that a wrong model stops the command before any training."""
    try:
        model, tokenizer = load_model(checkpoint).eval(), checkpoint.tokenizer()
    except Exception as error:  # transformers raises many unrelated kinds
        raise InputError(f"The model {checkpoint.name} cannot be loaded: {first_line(error)}.") from None
    if model.config.is_encoder_decoder or tokenizer.cls_token is None:
        raise InputError(f"The model {checkpoint.name} is not a BERT-like encoder with a classification token.")
    tokens = TokenCache(tokenizer, max_length, "claim")
    examples = proof_examples(tokens)
    try:
        packing = prove_packing(model, examples, tokens.pad_id)
    except (RuntimeError, IndexError, ValueError) as error:
        raise InputError(
            f"The model {checkpoint.name} cannot read {max_length} tokens ({first_line(error)}). Lower max_length."
        ) from None
    return Inspection(packing, model.num_parameters())


def proof_examples(tokens: TokenCache) -> list[Tokens]:
    """Short pairs that share a row, and one of full length, on which local attention would show."""
    words = ["one", "city", "of", "the", "north", "was", "built", "in", "stone"] * tokens.max_length
    sizes = (1, 3, tokens.max_length // 4, tokens.max_length)
    return tokens.of([Row("", " ".join(words[size:][:3]), (" ".join(words[:size]),), 0) for size in sizes], "pair")


@torch.no_grad()
def prove_packing(model: Any, examples: list[Tokens], pad_id: int) -> Packing | None:
    """The packing under which `model`, in evaluation mode, gives what it gives for padded rows. None if none does."""

    def encode(packing: Packing | None) -> Tensor:
        layout = lay_out(examples, packed=packing is not None, pad_id=pad_id)
        return Encoder(model, packing)(*map(torch.from_numpy, layout))

    padded = encode(None)
    for packing in (Packing(0), Packing(pad_id + 1)):
        try:
            packed = encode(packing)
        except Exception:  # it takes no position ids, or no mask of four dimensions
            continue
        if packed.shape == padded.shape and np.allclose(packed, padded, rtol=0, atol=_PROOF_TOLERANCE):
            return packing
    return None
