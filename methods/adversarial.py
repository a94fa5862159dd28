"""Adversarial removal of the claim's shortcut (Belinkov et al. 2019)."""

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from methods.base import Batch, Method
from methods.heads import CLAIM, Head, Heads, mlp_head
from methods.registry import register
from methods.settings import tunable


class ReversedGradient(nn.Module):
    """Passes its input on, and the gradient back times -`scale`."""

    def __init__(self, scale: float) -> None:
        super().__init__()
        self.scale = scale

    def forward(self, features: Tensor) -> Tensor:
        return features.detach() - self.scale * (features - features.detach())


@register("adversarial", title="Adversarial")
class AdversarialRemoval(Method):
    """Train a classifier on the claim alone, and the encoder to make it fail."""

    source = "authors' code"
    shortcut = "the claim alone"
    loss_weight: float = tunable(1.0, [0.1, 0.4, 1], minimum=0)
    reversal: float = tunable(1.0, [0.05, 0.1, 0.2, 1], minimum=0)

    def network(self) -> dict[str, Head]:
        def adversary(width: int, classes: int) -> nn.Module:
            return nn.Sequential(ReversedGradient(self.reversal), mlp_head(width, classes))

        return super().network() | {"claim": Head(CLAIM, adversary)}

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        claim = cross_entropy(heads["claim"], batch.label, reduction="none")
        batch.log("claim loss", claim)
        return super().loss(heads, batch) + self.loss_weight * claim
