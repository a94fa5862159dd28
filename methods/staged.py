"""Product of experts against a frozen bias model, and its calibration (MoCaD, Xiong et al. 2021)."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from scipy.special import log_softmax
from torch import Tensor
from torch.nn.functional import cross_entropy

from methods import calibration
from methods.base import Array, Batch, Method, Needed, Source, TrainingSet, Unavailable
from methods.bias.base import FoldedBias, MethodWithBias
from methods.heads import Heads
from methods.registry import register
from methods.settings import tunable
from tasks import Row, Task
from tasks.rows import folds_of

_PENALTY_FOLDS = 5  # one row in five is held out to choose the Dirichlet penalty


class FrozenBiasMethod(MethodWithBias):
    """Train against a separate bias model, whose log-probabilities reach `loss` as the column `log_bias`."""

    folds: int = tunable(2, minimum=2, maximum=100)

    def check(self, task: Task, rows: Sequence[Row]) -> None:
        fewest = max(self.folds, _PENALTY_FOLDS)
        if len({row.claim.casefold() for row in rows}) < fewest:
            raise Unavailable(f"Its folds need at least {fewest} different training claims.")
        model = self.bias_model
        if isinstance(model, FoldedBias) and len(set(model.fold_of_row(rows, self.folds, 1))) < self.folds:
            raise Unavailable(f"The bias model {self.bias} has too few different texts for {self.folds} folds.")
        if not isinstance(model, FoldedBias) and self.folds != type(self).folds:
            raise Unavailable(f"folds counts copies of an encoder, and the bias model {self.bias} has none.")

    def needs(self) -> dict[str, Method]:
        return self.bias_model.frozen(self.folds)

    def out_of_fold_logits(self, rows: Sequence[Row], needed: Needed, seed: int) -> Array:
        return self.bias_model.training_logits(rows, needed, self.folds, seed).astype(np.float64)

    def prepare(self, rows: Sequence[Row], needed: Needed, seed: int) -> TrainingSet:
        return TrainingSet(rows, columns={"log_bias": log_softmax(self.out_of_fold_logits(rows, needed, seed), -1)})


@register("poe-staged", title="PoE-staged")
class StagedProductOfExperts(FrozenBiasMethod):
    """Two-stage PoE without calibration: the control that tells what calibration adds."""

    source: ClassVar[Source] = "ours"

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        return cross_entropy(heads["pair"] + batch.columns["log_bias"].detach(), batch.label, reduction="none")


class CalibratedProductOfExperts(StagedProductOfExperts):
    source = "abstract"

    def prepare(self, rows: Sequence[Row], needed: Needed, seed: int) -> TrainingSet:
        logits, labels = self.out_of_fold_logits(rows, needed, seed), np.array([row.label for row in rows])
        log_bias, fitted = self.calibrate(logits, rows, seed)
        fitted["reliability_before"] = calibration.reliability(log_softmax(logits, -1), labels)
        fitted["reliability_after"] = calibration.reliability(log_bias, labels)
        return TrainingSet(rows, columns={"log_bias": log_bias}, arrays=fitted)

    def calibrate(self, logits: Array, rows: Sequence[Row], seed: int) -> tuple[Array, dict[str, Array]]:
        """The rows' calibrated log-probabilities, and the calibrator's parameters."""
        raise NotImplementedError


@register("poe-temps", title="PoE-TempS")
class TemperaturePoe(CalibratedProductOfExperts):
    """Two-stage PoE whose bias model is calibrated by temperature scaling."""

    def calibrate(self, logits: Array, rows: Sequence[Row], seed: int) -> tuple[Array, dict[str, Array]]:
        temperature = calibration.fit_temperature(logits, np.array([row.label for row in rows]))
        return calibration.temperature_scaled(logits, temperature), {"temperature": np.array(temperature)}


@register("poe-dirichlet", title="PoE-Dirichlet")
class DirichletPoe(CalibratedProductOfExperts):
    """Two-stage PoE whose bias model is calibrated by a linear map of its log-probabilities."""

    splits_by = "claim"

    def calibrate(self, logits: Array, rows: Sequence[Row], seed: int) -> tuple[Array, dict[str, Array]]:
        labels = np.array([row.label for row in rows])
        penalty = calibration.choose_penalty(logits, labels, folds_of(rows, _PENALTY_FOLDS, seed) == 0)
        weight, bias = calibration.fit_dirichlet(logits, labels, penalty)
        fitted = {"weight": weight, "bias": bias, "penalty": np.array(penalty)}
        return calibration.dirichlet_scaled(logits, weight, bias), fitted
