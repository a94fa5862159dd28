"""Learned-Mixin (Clark et al. 2019)."""

from torch import Tensor, nn
from torch.nn.functional import cross_entropy, softplus

from methods.base import Batch
from methods.heads import PAIR, Head, Heads
from methods.registry import register
from methods.settings import tunable
from methods.staged import FrozenBiasMethod


@register("learned-mixin", title="Learned-Mixin")
class LearnedMixin(FrozenBiasMethod):
    """Two-stage PoE in which the pair model learns, row by row, how far to trust the bias model."""

    source = "authors' code"

    def network(self) -> dict[str, Head]:
        return super().network() | {"gate": Head(PAIR, lambda width, classes: nn.Linear(width, 1))}

    def gated_bias(self, heads: Heads, batch: Batch) -> Tensor:
        return softplus(heads["gate"]) * batch.columns["log_bias"].detach()

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        return cross_entropy(heads["pair"] + self.gated_bias(heads, batch), batch.label, reduction="none")


@register("learned-mixin-h", title="Learned-Mixin+H")
class LearnedMixinWithEntropy(LearnedMixin):
    """Learned-Mixin with an entropy penalty that keeps the gate from closing."""

    entropy_weight: float = tunable(0.03, [0.01, 0.03, 0.1], minimum=0)

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        log_bias = self.gated_bias(heads, batch).log_softmax(-1)
        return super().loss(heads, batch) - self.entropy_weight * (log_bias.exp() * log_bias).sum(-1)
