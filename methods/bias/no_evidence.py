"""A finished classifier's answer without evidence: a claim-only model that needs no training."""

from collections.abc import Sequence

from methods.baselines import require_kept_head
from methods.bias.base import BiasModel, register_bias
from methods.heads import NO_EVIDENCE
from tasks import Row, Task


@register_bias("no-evidence", title="Without evidence")
class NoEvidence(BiasModel):
    """Ask the classifier that --model names, with the evidence left empty. The default if its head is kept."""

    view, needs_pair = NO_EVIDENCE, True

    def check(self, task: Task, rows: Sequence[Row]) -> None:
        require_kept_head(task)

    def recipe_changes(self) -> dict[str, float]:
        return {"epochs": 0}
