"""The premise-only model."""

from collections.abc import Sequence

from methods.base import Unavailable
from methods.bias.base import FoldedBias, WithoutFold, register_bias
from methods.heads import EVIDENCE
from tasks import Row, Task


@register_bias("evidence", title="Evidence-only")
class EvidenceOnly(FoldedBias):
    """Fine-tune on the evidence alone."""

    view, joint, splits_by = EVIDENCE, True, "evidence"

    def check(self, task: Task, rows: Sequence[Row]) -> None:
        if len({row.evidence for row in rows}) == 1:
            raise Unavailable("Every training row has the same evidence, or none, so it predicts nothing.")

    def without_fold(self, fold: int, folds: int) -> WithoutFold:
        return EvidenceFold(fold, folds)


class EvidenceFold(EvidenceOnly, WithoutFold, name="evidence-fold"):
    pass
