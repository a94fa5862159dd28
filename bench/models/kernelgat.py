"""KernelGAT (Liu et al. 2020): a graph over a row's evidence sentences, each encoded together with the claim."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from methods import linear_head

_MEANS = (1.0, *(0.95 - step / 10 for step in range(20)))
_WIDTHS = (0.001, *[0.1] * 20)
_SMALLEST_SUM = 1e-10
_SMALLEST_EXPONENT = -50.0  # far below what _SMALLEST_SUM lets through, and above the denormal numbers, which are slow
_GATE_WIDTH = 128


class Kernels(nn.Module):
    """Soft counts of the tokens that lie at each of 21 similarities to a token."""

    means: Tensor
    scales: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("means", torch.tensor(_MEANS)[:, None], persistent=False)
        self.register_buffer("scales", -0.5 / torch.tensor(_WIDTHS)[:, None] ** 2, persistent=False)

    def forward(self, cosines: Tensor, members: Tensor) -> Tensor:
        """From tokens x others, and others x sets that is 1 for a set's members, to tokens x sets x kernels."""
        return _KernelSums.apply(cosines, members, self.means, self.scales).mT


class _KernelSums(torch.autograd.Function):
    """Works in place and keeps one tensor of tokens x kernels x others, where autograd would keep three."""

    @staticmethod
    def forward(ctx: Any, cosines: Tensor, members: Tensor, means: Tensor, scales: Tensor) -> Tensor:
        offsets = cosines[:, None] - means
        half_slopes = offsets * scales
        values = offsets.mul_(half_slopes).clamp_(min=_SMALLEST_EXPONENT).exp_()
        if ctx.needs_input_grad[0]:
            ctx.save_for_backward(half_slopes.mul_(values), members)
        return values @ members

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        half_slopes, members = ctx.saved_tensors
        by_set = gradient.mT.contiguous() @ half_slopes
        return 2 * (by_set * members.T).sum(1), None, None, None


def log_counts(counts: Tensor) -> Tensor:
    return counts.clamp(min=_SMALLEST_SUM).log()


def readout(node_scores: Tensor, node_logits: Tensor) -> Tensor:
    """The log of the nodes' predictions, mixed by the softmax of their scores."""
    return (node_scores.log_softmax(-1)[..., None] + node_logits.log_softmax(-1)).logsumexp(-2)


class KernelGat(nn.Module):
    """Gives log-probabilities. A row has as many nodes as sentences, so no padding node takes part in a softmax."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.kernels = Kernels()
        self.node_score, self.edge_score = nn.Linear(len(_MEANS), 1), nn.Linear(len(_MEANS), 1)
        self.gate = nn.Sequential(nn.Linear(2 * width, _GATE_WIDTH), nn.ReLU(), nn.Linear(_GATE_WIDTH, 1))
        self.classifier = linear_head(2 * width, classes)

    def forward(self, states: Tensor, present: Tensor, pooled: Tensor, claim_lengths: Tensor, counts: Tensor) -> Tensor:
        """All but `counts`, the number of nodes in each row, hold one entry per node."""
        node, position = present[:, 1:].nonzero(as_tuple=True)  # without [CLS]
        tokens, in_claim = states[node, position + 1], position + 1 < claim_lengths[node]
        row = torch.repeat_interleave(counts)[node]
        node_in_row = node - (counts.cumsum(0) - counts)[row]
        sizes = row.bincount().tolist()
        parts = (part.split(sizes) for part in (tokens, node_in_row, in_claim))
        by_row = zip(*parts, pooled.split(counts.tolist()), strict=True)
        return torch.stack([self._row(*row) for row in by_row])

    def _row(self, tokens: Tensor, node: Tensor, in_claim: Tensor, pooled: Tensor) -> Tensor:
        """Row by row, since the kernels' cost grows with the square of the tokens, and padding would be most of it."""
        nodes = len(pooled)
        of_node = node[:, None] == torch.arange(nodes, device=node.device)
        claims, sentences = ((of_node & side[:, None]).to(tokens.dtype) for side in (in_claim, ~in_claim))
        unit = normalize(tokens, dim=-1)
        to_claims, to_sentences = self.kernels(unit @ unit.T, torch.cat([claims, sentences], 1)).split(nodes, 1)

        matches = torch.einsum("ti,tik->ik", claims / claims.sum(0).clamp(min=1), log_counts(to_sentences))
        edge_scores = self.edge_score(log_counts(to_claims + to_sentences))[..., 0].T  # towards node i, of token t
        messages = edge_scores[:, None].masked_fill(~of_node.T, -torch.inf).softmax(-1) @ tokens  # to i, from j
        shares = self.gate(torch.cat([pooled[:, None].expand_as(messages), messages], -1)).softmax(1)
        logits = self.classifier(torch.cat([pooled, (shares * messages).sum(1)], -1))
        return readout(self.node_score(matches)[:, 0], logits)
