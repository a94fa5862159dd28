"""BERT's layers for the CPU, over one matrix of a batch's real tokens, so that no work goes into padding.

Examples of equal length form a group, whose tokens are stored position by position. Then the group's queries, keys
and values are views of the projection, and its attention needs no mask.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from bench.models.encoder import TokenStates
from bench.training.fast.dropout import QuickDropout
from bench.training.fast.layers import embed, first_token_layer
from bench.training.fast.products import Linear


class Group(NamedTuple):
    length: int
    examples: int


def run_unpadded(
    model: Any,
    inputs: Mapping[str, Tensor],
    owners: Tensor,
    first: Tensor,
    last: int,
    every_token: bool,
    linear: Linear,
) -> tuple[Tensor, TokenStates]:
    """As `run_layers`."""
    starts, example_of_slot = first.unique(return_inverse=True)  # a short last batch repeats an example
    lengths = owners.flatten().bincount()[owners.flatten()[starts]]
    groups = [Group(*group) for group in torch.stack(lengths.unique(return_counts=True), 1).tolist()]
    positions = torch.arange(groups[-1].length)
    places = torch.cat([(positions[:length, None] + starts[lengths == length]).flatten() for length, _ in groups])
    token_at = torch.zeros(owners.numel(), dtype=torch.long).index_copy_(0, places, torch.arange(len(places)))
    present = positions < lengths[example_of_slot, None]
    tokens_of_slot = token_at[first[:, None] + positions * present]

    states = [embed(model, {name: values.flatten()[places][None] for name, values in inputs.items()})[0]]
    layers = list(model.encoder.layer)[:last]
    for layer in layers if every_token else layers[:-1]:
        states.append(_layer(layer, states[-1], groups, linear))

    def padded(number: int) -> tuple[Tensor, Tensor]:
        return states[number].index_select(0, tokens_of_slot.flatten()).unflatten(0, present.shape), present

    if every_token:
        return states[-1].index_select(0, tokens_of_slot[:, 0]), padded
    return first_token_layer(layers[-1], *padded(-1)), padded


def _layer(layer: Any, states: Tensor, groups: Sequence[Group], linear: Linear) -> Tensor:
    attention = layer.attention.self
    heads, query, key, value = attention.num_attention_heads, attention.query, attention.key, attention.value
    scale = (len(query.bias) // heads) ** -0.5
    weight, bias = (
        torch.stack([part.unflatten(0, (heads, -1)) for part in parts], 1).flatten(0, 2)
        for parts in ((query.weight * scale, key.weight, value.weight), (query.bias * scale, key.bias, value.bias))
    )
    projected = linear(states, weight, bias).to(weight.dtype).unflatten(1, (heads, 3, -1))
    with torch.autocast("cpu", enabled=False):  # bf16 products build a kernel for each new shape, and these are many
        context = _Attention.apply(projected, groups, attention.dropout).flatten(1)
    attended = _add_and_normalise(layer.attention.output, context, states, linear)
    inner = layer.intermediate
    hidden = inner.intermediate_act_fn(linear(attended, inner.dense.weight, inner.dense.bias))
    return _add_and_normalise(layer.output, hidden, attended, linear)


def _add_and_normalise(block: Any, values: Tensor, residual: Tensor, linear: Linear) -> Tensor:
    values = linear(values, block.dense.weight, block.dense.bias)
    factors = block.dropout.factors(values.shape)
    return block.LayerNorm(residual + values if factors is None else residual.addcmul(values, factors))


def _by_group(groups: Sequence[Group], *tensors: Tensor) -> Iterator[list[Tensor]]:
    """For each group, the tensors (tokens x heads x width) as views of (examples x heads) x positions x width."""
    start, (_, heads, width) = 0, tensors[0].shape
    layouts = [(tensor, tensor.stride(0), tensor.stride(1), tensor.storage_offset()) for tensor in tensors]
    for length, examples in groups:
        yield [
            tensor.as_strided((examples * heads, length, width), (head, examples * token, 1), offset + start * token)
            for tensor, token, head, offset in layouts
        ]
        start += length * examples


class _Attention(torch.autograd.Function):
    """On tokens x heads x (scaled query, key, value) x width. Autograd would give each view a gradient of that size."""

    @staticmethod
    def forward(ctx: Any, projected: Tensor, groups: Sequence[Group], dropout: QuickDropout) -> Tensor:
        tokens, heads, _, width = projected.shape
        context, kept = projected.new_empty(tokens, heads, width), []
        sizes = [examples * heads * length**2 for length, examples in groups]
        factors = dropout.factors([sum(sizes)])
        factors_by_group = None if factors is None else iter(factors.split(sizes))
        for query, key, value, out in _by_group(groups, *projected.unbind(2), context):
            shares = query.bmm(key.mT).softmax(-1)
            dropped = next(factors_by_group).view_as(shares).mul_(shares) if factors_by_group else shares
            out.copy_(dropped.bmm(value))
            kept += [shares, dropped] if ctx.needs_input_grad[0] else []
        ctx.groups = groups
        ctx.save_for_backward(projected, *kept)
        return context

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        projected, *kept = ctx.saved_tensors
        gradient = torch.empty_like(projected)
        views = _by_group(ctx.groups, *projected.unbind(2), upstream.contiguous(), *gradient.unbind(2))
        for group, shares, dropped in zip(views, kept[::2], kept[1::2], strict=True):
            query, key, value, of_context, of_query, of_key, of_value = group
            # The softmax's backward, in which `dropped` stands for the shares times their dropout factors.
            of_scores = of_context.bmm(value.mT).mul_(dropped)
            of_scores.addcmul_(shares, of_scores.sum(-1, keepdim=True), value=-1)
            of_query.copy_(of_scores.bmm(key))
            of_key.copy_(of_scores.mT.bmm(query))
            of_value.copy_(dropped.mT.bmm(of_context))
        return gradient, None, None
