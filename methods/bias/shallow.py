"""The shallow model (Utama et al. 2020)."""

from collections.abc import Sequence

from methods.base import Needed, TrainingSet, Unavailable
from methods.bias.base import FoldedBias, WithoutFold, register_bias
from methods.settings import tunable
from tasks import Row, Task
from tasks.rows import shuffled


@register_bias("shallow", title="Shallow model")
class ShallowModel(FoldedBias):
    """Fine-tune the task's encoder on claim and evidence, for five epochs on a few rows."""

    argument = "rows"
    rows: int = tunable(2000, minimum=2)

    def check(self, task: Task, rows: Sequence[Row]) -> None:
        if 2 * self.rows > len(rows):
            raise Unavailable(
                f"A shallow model may see half of the {len(rows):,} training rows at most, not {self.rows:,}. "
                f"Give it fewer, as in --bias shallow:{max(2, len(rows) // 10)}."
            )

    def recipe_changes(self) -> dict[str, float]:
        return {"epochs": 5}

    def prepare(self, rows: Sequence[Row], needed: Needed, seed: int) -> TrainingSet:
        allowed = super().prepare(rows, needed, seed).rows
        return TrainingSet([allowed[index] for index in shuffled(len(allowed), seed)[: self.rows]])

    def without_fold(self, fold: int, folds: int) -> WithoutFold:
        return ShallowFold(fold=fold, folds=folds, rows=self.rows)


class ShallowFold(ShallowModel, WithoutFold, name="shallow-fold"):
    pass
