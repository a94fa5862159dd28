"""Automatic feature reweighting (Qiu et al. 2023)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear

from methods.base import Array
from methods.joint import gold_probability
from methods.last_layer import LastLayerMethod
from methods.registry import register
from methods.settings import tunable
from tasks import Row

_STEPS, _RATE = 200, 0.01


@register("afr", title="AFR")
class AutomaticFeatureReweighting(LastLayerMethod):
    """Fit the last layer again on held-out rows, with more weight on those that the model gets wrong."""

    source = "authors' code"
    shortcut = "what plain training learns"
    refit_reads_seed = False
    gamma: float = tunable(1.44, [1.44, 4, 10, 100, 1000], minimum=0)
    penalty: float = tunable(0.0, [0, 0.2, 2, 20], minimum=0)  # on the squared distance from the first layer

    def weights(self, logits: Tensor, labels: Tensor) -> Tensor:
        return (-self.gamma * gold_probability(logits, labels) - labels.bincount()[labels].log()).softmax(0)

    def refit(self, layer: Array, features: Array, rows: Sequence[Row], seed: int) -> Array:
        inputs, labels, first = torch.tensor(features), torch.tensor([row.label for row in rows]), torch.tensor(layer)
        weights = self.weights(linear(inputs, first[:, :-1], first[:, -1]), labels)
        fitted = first.clone().requires_grad_()
        optimiser = torch.optim.SGD([fitted], _RATE)
        for _ in range(_STEPS):
            optimiser.zero_grad()
            losses = cross_entropy(linear(inputs, fitted[:, :-1], fitted[:, -1]), labels, reduction="none")
            (weights @ losses + self.penalty * (fitted - first).square().sum()).backward()
            torch.nn.utils.clip_grad_norm_(fitted, 1.0)
            optimiser.step()
        return fitted.detach().numpy()
