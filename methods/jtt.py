"""Just train twice (Liu et al. 2021)."""

from collections.abc import Sequence

import numpy as np

from methods.base import Method, Needed, TrainingSet
from methods.registry import register
from methods.settings import tunable
from tasks import Row


class ShortTraining(Method, name="jtt-first"):
    epochs: int = 2

    def recipe_changes(self) -> dict[str, float]:
        return {"epochs": self.epochs}


@register("jtt", title="JTT")
class JustTrainTwice(Method):
    """Train again from the start, with more copies of the rows that a short training gets wrong."""

    source = "authors' code"
    shortcut = "what a short training learns"
    first_epochs: int = tunable(2, [1, 2], minimum=1, maximum=1000)
    copies: int = tunable(4, [1, 4, 6, 20], minimum=0, maximum=100)

    def needs(self) -> dict[str, Method]:
        return {"first": ShortTraining(self.first_epochs)}

    def prepare(self, rows: Sequence[Row], needed: Needed, seed: int) -> TrainingSet:
        predicted = needed.outputs["first"].logits["pair"].argmax(-1)
        errors = [row for row, label in zip(rows, predicted, strict=True) if row.label != label]
        return TrainingSet([*rows, *errors * self.copies], arrays={"errors": np.array(len(errors))})
