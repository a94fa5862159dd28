"""Train plainly on most of the rows, then fit the last layer again on the rest. AFR and DFR share that training."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import torch
from torch import nn

from methods.base import Array, Method, Needed, Trained, TrainingSet, Unavailable
from tasks import Row, Task
from tasks.rows import folds_of

LAYER_FOLDS = 5


def split_off(rows: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """The rows for the encoder, and an unrelated fifth for the last layer. They are the same for every seed."""
    folds = list(zip(rows, folds_of(rows, LAYER_FOLDS, 0), strict=True))
    return [row for row, fold in folds if fold], [row for row, fold in folds if not fold]


class FirstStage(Method, name="last-layer-first"):
    splits_by = "claim"

    def prepare(self, rows: Sequence[Row], needed: Needed, seed: int) -> TrainingSet:
        return TrainingSet(split_off(rows)[0])


class LastLayerMethod(Method):
    starts_from = "first"
    refit_reads_seed: ClassVar[bool] = True  # if not, one fit on a model as given serves every seed

    def check(self, task: Task, rows: Sequence[Row]) -> None:
        if task.recipe.architecture != "cls":
            raise Unavailable("It fits a linear layer on the pair's single encoding. Use --architecture cls.")
        parts = () if self.trains_on_validation else split_off(rows)
        if any(len({row.label for row in part}) < len(task.labels) for part in parts):
            raise Unavailable("It holds out a fifth of the training claims, and both parts need every label.")

    def needs(self) -> dict[str, Method]:
        return {"first": FirstStage()}

    def recipe_changes(self) -> dict[str, float]:
        return {"epochs": 0}

    def prepare(self, rows: Sequence[Row], needed: Needed, seed: int) -> TrainingSet:
        return TrainingSet(self.layer_rows(rows))

    def layer_rows(self, rows: Sequence[Row]) -> Sequence[Row]:
        return split_off(rows)[1]

    def finish(self, trained: Trained) -> Mapping[str, Array]:
        layer = next(part for part in trained.heads["pair"].modules() if isinstance(part, nn.Linear))
        first = torch.column_stack([layer.weight, layer.bias]).detach().cpu().numpy()
        fitted = torch.from_numpy(self.refit(first, trained.features(), trained.rows, trained.seed))
        layer.load_state_dict({"weight": fitted[:, :-1], "bias": fitted[:, -1]})
        return {}

    def refit(self, layer: Array, features: Array, rows: Sequence[Row], seed: int) -> Array:
        """The new layer. Like the old one, it holds each class's weights, and last its intercept."""
        raise NotImplementedError
