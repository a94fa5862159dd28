"""Confidence regularisation (Utama et al. 2020)."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax
from torch import Tensor
from torch.nn.functional import cross_entropy

from methods.base import Array, Batch, Method, Needed, TrainingSet
from methods.baselines import Baseline
from methods.heads import Heads
from methods.registry import register
from methods.staged import FrozenBiasMethod
from tasks import Row


def flattened(teacher_logits: Array, ease: Array) -> Array:
    """The teacher's probabilities to the power 1 - ease, normalised."""
    return softmax((1 - ease[:, None]) * teacher_logits, axis=-1)


@register("conf-reg", title="Conf-Reg")
class ConfidenceRegularisation(FrozenBiasMethod):
    """Distil the baseline, with its confidence taken away on the rows that the bias model gets right."""

    source = "authors' code"

    def needs(self) -> dict[str, Method]:
        return super().needs() | {"teacher": Baseline()}

    def prepare(self, rows: Sequence[Row], needed: Needed, seed: int) -> TrainingSet:
        bias = softmax(self.out_of_fold_logits(rows, needed, seed), axis=-1)
        ease = bias[np.arange(len(rows)), [row.label for row in rows]]
        return TrainingSet(rows, columns={"target": flattened(needed.outputs["teacher"].logits["pair"], ease)})

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        return cross_entropy(heads["pair"], batch.columns["target"].detach(), reduction="none")
