"""CICR without its causal intervention (CI), and two readings of "without counterfactual reasoning" (CR)."""

from typing import ClassVar

from methods.base import Array, Method, Needed, Outputs
from methods.cicr import Cicr, CicrLinear, CicrSum
from methods.heads import CLAIM, Head, mlp_head
from methods.registry import register
from methods.settings import tunable


class WithoutDictionary(Cicr):
    def network(self) -> dict[str, Head]:
        return super().network() | {"claim": Head(CLAIM.detached(), mlp_head)}


@register("cicr-fc-no-ci", title="CICR-FC w/o CI")
class LinearWithoutDictionary(WithoutDictionary, CicrLinear):
    """CICR-FC trained without the claim head's dictionary."""


@register("cicr-sum-no-ci", title="CICR-SUM w/o CI")
class SumWithoutDictionary(WithoutDictionary, CicrSum):
    """CICR-SUM trained without the claim head's dictionary."""


class WithoutSubtraction(Method):
    """Predict with one head of CICR's own run. The settings say which run."""

    source = "paper"
    trains, shortcut = False, Cicr.shortcut
    score_kind = "logits"
    run_of: ClassVar[type[Cicr]]
    head: ClassVar[str]
    claim_weight: float = tunable(1.0, minimum=0)
    evidence_weight: float = tunable(1.0, minimum=0)
    literal_gradients: bool = False

    def needs(self) -> dict[str, Method]:
        return {"cicr": self.run_of(**self.settings())}

    def decide(self, own: Outputs, needed: Needed) -> Array:
        return needed.outputs["cicr"].logits[self.head]


@register("cicr-fc-no-cr", title="CICR-FC w/o CR")
class LinearPairHead(WithoutSubtraction):
    """The pair head of CICR-FC's run, with nothing subtracted."""

    run_of, head = CicrLinear, "pair"


@register("cicr-sum-no-cr", title="CICR-SUM w/o CR")
class SumPairHead(WithoutSubtraction):
    """The pair head of CICR-SUM's run, with nothing subtracted."""

    run_of, head = CicrSum, "pair"


@register("cicr-fc-fused", title="CICR-FC fused")
class LinearFused(WithoutSubtraction):
    """The fusion of CICR-FC's run, with nothing subtracted."""

    run_of, head = CicrLinear, "fused"


@register("cicr-sum-fused", title="CICR-SUM fused")
class SumFused(WithoutSubtraction):
    """The fusion of CICR-SUM's run, with nothing subtracted."""

    run_of, head = CicrSum, "fused"
