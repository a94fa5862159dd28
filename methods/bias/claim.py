"""The hypothesis-only model (Gururangan et al. 2018, Schuster et al. 2019)."""

from methods.bias.base import FoldedBias, WithoutFold, register_bias
from methods.heads import CLAIM


@register_bias("claim", title="Claim-only")
class ClaimOnly(FoldedBias):
    """Fine-tune on the claim alone: what it gains over the majority class is the shortcut."""

    view, head, joint = CLAIM, "claim", True

    def without_fold(self, fold: int, folds: int) -> WithoutFold:
        return ClaimFold(fold, folds)


class ClaimFold(ClaimOnly, WithoutFold, name="claim-fold"):
    pass


class HardSetFilter(ClaimOnly, name="hard-set-filter"):
    """The claim-only model whose errors make a `missed_by_encoder` test set. No method subtracts this one."""
