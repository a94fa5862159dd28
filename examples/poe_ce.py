from torch import Tensor
from torch.nn.functional import cross_entropy

from methods import Batch, Heads, JointBiasMethod, register, tunable


@register("poe-ce", title="PoE + CE")
class PoePlusCrossEntropy(JointBiasMethod):
    """A product of experts plus the plain loss, which trades some debiasing for accuracy (Sanh et al. 2021)."""

    weight: float = tunable(1.0, [0.25, 0.5, 1], minimum=0)

    def main_loss(self, heads: Heads, batch: Batch) -> Tensor:
        product = cross_entropy(heads["pair"] + heads["bias"], batch.label, reduction="none")
        return product + self.weight * cross_entropy(heads["pair"], batch.label, reduction="none")
