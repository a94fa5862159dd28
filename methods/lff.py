"""Learning from failure (Nam et al. 2020).

The biased model never reads the main one, and a seed fixes the batches. So it can train first and record its losses,
which are those that it would have had beside the main model.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from methods.base import Array, Batch, Method, Needed, Trained, TrainingSet
from methods.heads import Heads
from methods.registry import register
from methods.settings import tunable
from tasks import Row

_KEPT = 0.7  # the moving average's weight on a row's earlier loss


class RelativeLosses(Method):
    """Smooths each row's loss over the epochs, and divides it by the largest among the rows with its label."""

    def initial_state(self, data: TrainingSet, epochs: int) -> dict[str, Array]:
        return {"smoothed": np.zeros(len(data.rows)), "labels": np.array([row.label for row in data.rows])}

    def relative(self, losses: Tensor, batch: Batch) -> Tensor:
        smoothed, row = batch.state["smoothed"], batch.columns["row"]
        new_share = 1 - _KEPT * (batch.epoch > 0)  # the average starts at the row's first loss, not at 0
        smoothed.index_add_(0, row, new_share * (losses.detach() - smoothed[row]) * batch.weight)
        largest = torch.where(batch.state["labels"] == batch.label[:, None], smoothed, 0).amax(-1)
        return smoothed[row] / largest.clamp(min=1e-12)


class BiasedModel(RelativeLosses, name="lff-biased"):
    version = 3
    q: float = 0.7

    def prepare(self, rows: Sequence[Row], needed: Needed, seed: int) -> TrainingSet:
        return TrainingSet(rows, columns={"row": np.arange(len(rows))})

    def initial_state(self, data: TrainingSet, epochs: int) -> dict[str, Array]:
        return super().initial_state(data, epochs) | {"losses": np.zeros((len(data.rows), epochs))}

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        losses, recorded = super().loss(heads, batch), batch.state["losses"]
        places = batch.columns["row"] * recorded.shape[1] + batch.epoch
        recorded.view(-1).index_add_(0, places, self.relative(losses, batch) * batch.weight)
        return (1 - (-self.q * losses).exp()) / self.q  # generalised cross-entropy

    def finish(self, trained: Trained) -> Mapping[str, Array]:
        return {"losses": trained.state["losses"]}


@register("lff", title="LfF")
class LearningFromFailure(RelativeLosses):
    """Weigh each row by how much harder it is for a model that is trained to favour easy rows."""

    source = "authors' code"
    version, shortcut = 3, "what is learned first"
    q: float = tunable(0.7, [0.3, 0.5, 0.7, 0.9], minimum=0.01, maximum=1)

    def needs(self) -> dict[str, Method]:
        return {"biased": BiasedModel(self.q)}

    def prepare(self, rows: Sequence[Row], needed: Needed, seed: int) -> TrainingSet:
        biased = needed.outputs["biased"].arrays["losses"]
        return TrainingSet(rows, columns={"row": np.arange(len(rows)), "biased_losses": biased})

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        losses = super().loss(heads, batch)
        biased = batch.columns["biased_losses"].index_select(1, batch.epoch[None])[:, 0]
        difficulty = biased / (biased + self.relative(losses, batch) + 1e-8)
        batch.log("weight", difficulty)
        return difficulty * losses
