from torch import Tensor
from torch.nn.functional import multi_margin_loss

from methods import Batch, Heads, JointBiasMethod, register, tunable


@register("hinge-poe", title="Hinge PoE")
class HingePoe(JointBiasMethod):
    """A product of experts that stops learning from a row once it is right by a margin."""

    margin: float = tunable(1.0, [0.5, 1, 2], minimum=0)

    def main_loss(self, heads: Heads, batch: Batch) -> Tensor:  # the family's `loss` adds the claim head's own
        return multi_margin_loss(heads["pair"] + heads["claim"], batch.label, margin=self.margin, reduction="none")
