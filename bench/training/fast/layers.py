"""BERT's layers over packed rows, computed from the stock model's own modules with less work than its forward does."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, scaled_dot_product_attention

from bench.models.encoder import TokenStates, token_states

# A proof runs without dropout, so it is tried only on families whose dropout is known to lie where BERT's does.
FAMILIES = ("bert", "roberta", "xlm-roberta", "camembert", "electra")
Layer = Callable[[Any, Tensor, Tensor], Tensor]


def can_compute(model: Any) -> bool:
    """Our layers read `.weight` and skip a module's forward, so one that wraps another would get no gradient."""
    weighted = (module for module in model.modules() if hasattr(module, "weight"))
    plain = all(type(module) in (nn.Linear, nn.Embedding, nn.LayerNorm) for module in weighted)
    return plain and model.config.model_type in FAMILIES


def run_layers(
    model: Any,
    inputs: Mapping[str, Tensor],
    owners: Tensor,
    first: Tensor,
    last: int,
    every_token: bool,
    run_layer: Layer,
) -> tuple[Tensor, TokenStates]:
    """The first-token states of layer `last`, and all token states up to it: its own only if `every_token`."""
    states = [embed(model, inputs)]
    layers, mask = list(model.encoder.layer)[:last], additive(block_mask(owners)).to(states[0].dtype)
    for layer in layers if every_token else layers[:-1]:
        states.append(run_layer(layer, states[-1], mask))
    padded = token_states(states, owners, first)
    if every_token:
        return states[-1].flatten(0, 1).index_select(0, first), padded
    return first_token_layer(layers[-1], *padded(-1)), padded


def embed(model: Any, inputs: Mapping[str, Tensor]) -> Tensor:
    embedded = model.embeddings(**inputs)
    return model.embeddings_project(embedded) if hasattr(model, "embeddings_project") else embedded  # ELECTRA


def whole_layer(layer: Any, states: Tensor, mask: Tensor) -> Tensor:
    """Compute a layer, with one product for queries, keys and values."""
    attention = layer.attention.self
    parts = attention.query, attention.key, attention.value
    projected = linear(states, torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts]))
    query, key, value = (
        part.transpose(1, 2) for part in projected.unflatten(-1, (3, attention.num_attention_heads, -1)).unbind(2)
    )
    rate = attention.dropout.p if attention.training else 0.0
    context = scaled_dot_product_attention(query, key, value, mask, dropout_p=rate)
    return _feed_forward(layer, context.transpose(1, 2).flatten(2), states)


def first_token_layer(layer: Any, states: Tensor, present: Tensor) -> Tensor:
    """The layer's output for each example's first token alone.

    With a single query, no token needs a key or a value: q.(Kx) is (K'q).x, and the sum of p(Vx) is V(sum of px).
    The keys' bias adds the same to every score, which the softmax undoes.
    """
    attention, first = layer.attention.self, states[:, 0]
    by_head = attention.num_attention_heads, -1
    query = attention.query(first).unflatten(-1, by_head)
    probe = torch.einsum("nhe,hed->nhd", query * query.shape[-1] ** -0.5, attention.key.weight.unflatten(0, by_head))
    shares = attention.dropout((probe @ states.mT + additive(present[:, None])).softmax(-1))
    context = torch.einsum("nhd,hed->nhe", shares @ states, attention.value.weight.unflatten(0, by_head))
    context = context + shares.sum(-1, keepdim=True) * attention.value.bias.view(by_head)
    return _feed_forward(layer, context.flatten(1), first)


def _feed_forward(layer: Any, context: Tensor, residual: Tensor) -> Tensor:
    attended = layer.attention.output(context, residual)
    return layer.output(layer.intermediate(attended), attended)


def block_mask(owners: Tensor) -> Tensor:
    """Which tokens of a row may see each other, as rows x 1 x tokens x tokens."""
    return (owners[:, :, None] == owners[:, None, :])[:, None]


def additive(allowed: Tensor) -> Tensor:
    return torch.where(allowed, 0.0, -torch.inf)
