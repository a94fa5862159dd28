"""Groups of rows, each a label with a value of the attribute, and the methods that train on their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from methods.base import Array, Batch, Method, Needed, TrainingSet
from methods.heads import Heads
from methods.registry import register
from methods.settings import tunable
from tasks import Row


def group_of_row(rows: Sequence[Row]) -> Array:
    """Each row's group, as a number from 0. Only groups that have rows get one."""
    keys = [(row.label, row.attribute) for row in rows]
    number = {key: index for index, key in enumerate(sorted(set(keys)))}
    return np.array([number[key] for key in keys])


def worst_group_accuracy(right: Array, groups: Array) -> float:
    return min(float(right[groups == group].mean()) for group in np.unique(groups))


@register("group-balance", title="Group balancing")
class GroupBalancing(Method):
    """Draw each epoch's rows so that every group is equally likely (Sagawa et al. 2020, Idrissi et al. 2022)."""

    source = "authors' code"
    shortcut, group_labels = "the attribute", "training"

    def prepare(self, rows: Sequence[Row], needed: Needed, seed: int) -> TrainingSet:
        groups = group_of_row(rows)
        return TrainingSet(rows, sampling=1 / np.bincount(groups)[groups])


@register("group-dro", title="GroupDRO")
class GroupDro(GroupBalancing):
    """Balance the groups, and move weight at each step to those with the highest loss (Sagawa et al. 2020)."""

    eta: float = tunable(0.01, [0.001, 0.01, 0.1], minimum=0)

    def prepare(self, rows: Sequence[Row], needed: Needed, seed: int) -> TrainingSet:
        return replace(super().prepare(rows, needed, seed), columns={"group": group_of_row(rows)})

    def initial_state(self, data: TrainingSet, epochs: int) -> Mapping[str, Array]:
        return {"log_q": np.zeros(data.columns["group"].max() + 1)}

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        losses, group, log_q = super().loss(heads, batch), batch.columns["group"], batch.state["log_q"]
        members = (torch.arange(len(log_q), device=group.device)[:, None] == group) * batch.weight  # groups x rows
        sizes = members.sum(-1).clamp(min=1)
        q = log_q.add_(self.eta * (members @ losses.detach()) / sizes).softmax(-1)
        batch.log("largest group weight", q.max())
        return losses * (q / sizes)[group] * batch.weight.sum()  # so that the loop's mean is sum(q L)
