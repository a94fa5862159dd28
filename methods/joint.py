"""Methods that train a claim-only head beside the pair head, on one encoder (Karimi Mahabadi et al. 2020)."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from methods.base import Batch, Method
from methods.heads import CLAIM, Head, Heads, mlp_head
from methods.registry import register
from methods.settings import tunable


def gold_probability(logits: Tensor, label: Tensor) -> Tensor:
    """The probability that each row's logits give to its label."""
    return logits.softmax(-1).gather(-1, label[:, None])[:, 0]


class JointBiasMethod(Method):
    """The only stop-gradient is at the claim's encoding: as in the authors' code, `main_loss` trains both heads."""

    beta: float = tunable(1.0, [0.5, 1, 2], minimum=0)

    def network(self) -> dict[str, Head]:
        return super().network() | {"claim": Head(CLAIM.detached(), mlp_head)}

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        return self.main_loss(heads, batch) + self.beta * cross_entropy(heads["claim"], batch.label, reduction="none")

    def main_loss(self, heads: Heads, batch: Batch) -> Tensor:
        raise NotImplementedError


@register("poe", title="PoE")
class ProductOfExperts(JointBiasMethod):
    """Train the product of the pair and claim-only predictions, and predict with the pair head alone."""

    alpha: float = tunable(1.0, [0.5, 1, 1.5, 2], minimum=0)

    def main_loss(self, heads: Heads, batch: Batch) -> Tensor:
        return cross_entropy(heads["pair"] + self.alpha * heads["claim"], batch.label, reduction="none")


@register("dfl", title="DFL")
class DebiasedFocalLoss(JointBiasMethod):
    """Down-weight the examples that the claim-only head already gets right."""

    caveat = (
        "With two labels and a claim head that learns little but their shares, gamma = 2 reverses those shares. "
        "On unbalanced training rows, the row may then show a shifted label prior more than debiasing."
    )
    gamma: float = tunable(2.0, [1, 2, 3, 4], minimum=0)

    def main_loss(self, heads: Heads, batch: Batch) -> Tensor:
        # At exactly 0, a power below 1 has an infinite gradient.
        difficulty = (1 - gold_probability(heads["claim"], batch.label)).clamp(min=1e-12)
        return difficulty**self.gamma * cross_entropy(heads["pair"], batch.label, reduction="none")


@register("rubi", title="RUBi")
class Rubi(JointBiasMethod):
    """Mask the pair logits with the sigmoid of the claim-only logits (after Cadene et al. 2019)."""

    def main_loss(self, heads: Heads, batch: Batch) -> Tensor:
        return cross_entropy(heads["pair"] * heads["claim"].sigmoid(), batch.label, reduction="none")
