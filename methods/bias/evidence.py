"""The premise-only model."""

from collections.abc import Sequence

from methods.base import Array, Unavailable
from methods.bias.base import FoldedBias, WithoutFold, register_bias
from methods.heads import EVIDENCE
from tasks import Row, Task
from tasks.rows import folds_by_claim


@register_bias("evidence", title="Evidence-only")
class EvidenceOnly(FoldedBias):
    """Fine-tune on the evidence alone."""

    view, joint = EVIDENCE, True

    def check(self, task: Task, rows: Sequence[Row]) -> None:
        if len({row.evidence for row in rows}) == 1:
            raise Unavailable("Every training row has the same evidence, or none, so it predicts nothing.")

    def without_fold(self, fold: int, folds: int) -> WithoutFold:
        return EvidenceFold(fold, folds)

    def fold_of_row(self, rows: Sequence[Row], folds: int, seed: int) -> Array:
        """Evidence that comes with several claims stays in one fold."""
        return folds_by_claim([row._replace(claim=row.evidence_text) for row in rows], folds, seed)


class EvidenceFold(EvidenceOnly, WithoutFold, name="evidence-fold"):
    pass
