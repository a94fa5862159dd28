"""CLEVER (Xu et al. 2023)."""

from typing import Literal

from methods.base import Array, Method, Needed, Outputs
from methods.baselines import Baseline
from methods.bias.base import MethodWithBias
from methods.registry import register
from methods.settings import tunable
from tasks.features import subtract_bias


@register("clever", title="CLEVER")
class Clever(MethodWithBias):
    """Subtract an independent bias model from the baseline's prediction."""

    source = "paper"
    trains = False
    alpha: float = tunable(1.0, [step / 10 for step in range(16)], retrains=False, minimum=0)
    subtract: Literal["probabilities", "logits"] = tunable("probabilities", retrains=False)

    def needs(self) -> dict[str, Method]:
        return {"pair": Baseline(), self.bias_model.head: self.bias_model}

    def decide(self, own: Outputs, needed: Needed) -> Array:
        head = self.bias_model.head
        pair, bias = needed.outputs["pair"].logits["pair"], needed.outputs[head].logits[head]
        return subtract_bias(pair, bias, self.alpha, self.subtract)


@register("clever-oracle", title="CLEVER (oracle)")
class CleverOracle(MethodWithBias):
    """CLEVER with the best alpha of each test set, as its paper reports it. No one classifier achieves this score."""

    source = "paper"
    trains = False
    subtract: Literal["probabilities", "logits"] = tunable("probabilities", retrains=False)

    def needs(self) -> dict[str, Method]:
        return Clever(bias=self.bias).needs()

    def alternatives(self) -> list[Method]:
        return [Clever(alpha=step / 10, subtract=self.subtract, bias=self.bias) for step in range(1, 16)]
