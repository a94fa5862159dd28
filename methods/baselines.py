"""The baseline, and the model that never sees the evidence."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from methods.base import Array, Batch, Method, Needed, Outputs
from methods.heads import CLAIM, Head, Heads, linear_head
from methods.registry import register


@register("bert", title="BERT")
class Baseline(Method):
    """Fine-tune on claim and evidence with cross-entropy, and no debiasing."""


@register("claim-only", title="Claim-only")
class ClaimOnly(Method):
    """Fine-tune on the claim alone: what it gains over the majority class is the shortcut."""

    def network(self) -> dict[str, Head]:
        return {"claim": Head(CLAIM, linear_head)}

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        return cross_entropy(heads["claim"], batch.label, reduction="none")

    def decide(self, own: Outputs, needed: Needed) -> Array:
        return own.logits["claim"]


class HardSetFilter(ClaimOnly, name="hard-set-filter"):
    """The claim-only model whose errors make a `missed_by_encoder` test set. No method subtracts this one."""
