"""CLEVER (Xu et al. 2023)."""

from typing import Literal

from scipy.special import softmax

from methods.base import Array, Method, Needed, Outputs
from methods.baselines import Baseline, ClaimOnly
from methods.registry import register
from methods.settings import tunable


@register("clever", title="CLEVER")
class Clever(Method):
    """Subtract an independent claim-only model from the baseline's prediction."""

    trains = False
    alpha: float = tunable(1.0, [step / 10 for step in range(16)], retrains=False, minimum=0)
    subtract: Literal["probabilities", "logits"] = tunable("probabilities", retrains=False)

    def needs(self) -> dict[str, Method]:
        return {"pair": Baseline(), "claim": ClaimOnly()}

    def decide(self, own: Outputs, needed: Needed) -> Array:
        pair, claim = needed.outputs["pair"].logits["pair"], needed.outputs["claim"].logits["claim"]
        if self.subtract == "probabilities":
            pair, claim = softmax(pair, axis=-1), softmax(claim, axis=-1)
        return pair - self.alpha * claim


@register("clever-oracle", title="CLEVER (oracle)")
class CleverOracle(Method):
    """CLEVER with the best alpha of each test set, as its paper reports it. No one classifier achieves this row."""

    trains = False
    subtract: Literal["probabilities", "logits"] = tunable("probabilities", retrains=False)

    def needs(self) -> dict[str, Method]:
        return Clever().needs()

    def alternatives(self) -> list[Method]:
        return [Clever(step / 10, self.subtract) for step in range(1, 16)]
