"""Example reweighting (Clark et al. 2019)."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from methods.base import Needed, TrainingSet
from methods.registry import register
from methods.staged import FrozenBiasMethod
from tasks import Row


@register("reweight", title="Reweight")
class ExampleReweighting(FrozenBiasMethod):
    """Weigh each row by the probability that the bias model gives to the wrong labels."""

    source = "authors' code"

    def prepare(self, rows: Sequence[Row], needed: Needed, seed: int) -> TrainingSet:
        bias = softmax(self.out_of_fold_logits(rows, needed, seed), axis=-1)
        return TrainingSet(rows, weights=1 - bias[np.arange(len(rows)), [row.label for row in rows]])
