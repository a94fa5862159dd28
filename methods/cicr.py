"""CICR: causal intervention and counterfactual reasoning (Tian et al. 2022)."""

from collections.abc import Mapping

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_expit, log_softmax, softmax
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, logsigmoid

from methods.base import Array, Batch, Method, Needed, Outputs, Trained
from methods.heads import CLAIM, EVIDENCE, Head, Heads, mlp_features, mlp_head
from methods.registry import register
from methods.settings import tunable

_CONSTANT_GRID = np.linspace(-10, 10, 41)


class Dictionary(nn.Module):
    """The causal intervention: add to the features what they attend to among one learned entry per label."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.entries = nn.Parameter(0.02 * torch.randn(classes, width))
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, width, bias=False)

    def attention(self, features: Tensor) -> Tensor:
        return (self.query(features) @ self.key(self.entries).T).softmax(-1)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.attention(features) @ self.entries


def dictionary_head(width: int, classes: int) -> nn.Module:
    return mlp_features(width).extend([Dictionary(width // 4, classes), nn.Linear(width // 4, classes)])


class LinearFusion(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.pair_weight = nn.Parameter(torch.eye(classes))
        self.evidence_weight = nn.Parameter(torch.eye(classes))

    def forward(self, pair: Tensor, evidence: Tensor, claim: Tensor) -> Tensor:
        return pair @ self.pair_weight.T + evidence @ self.evidence_weight.T + claim


class SumFusion(nn.Module):
    def forward(self, pair: Tensor, evidence: Tensor, claim: Tensor) -> Tensor:
        return logsigmoid(pair + evidence + claim)


class Cicr(Method):
    """Train a fusion of pair, evidence and claim heads; predict with it, less what the claim would give alone."""

    source = "paper"
    shortcut = "the claim alone"
    claim_weight: float = tunable(1.0, [0.5, 1, 2], minimum=0)
    evidence_weight: float = tunable(1.0, [0.5, 1, 2], minimum=0)
    constant: float | None = tunable(None, retrains=False)  # None takes the fitted one
    literal_gradients: bool = False  # let the fused loss reach the encoder through the claim and evidence heads

    def fusion(self, width: int, classes: int) -> nn.Module:
        raise NotImplementedError

    def fusion_arrays(self, fusion: nn.Module) -> dict[str, Array]:
        """What `counterfactual` needs of the trained fusion."""
        return {}

    def counterfactual(self, outputs: Outputs, constant: float) -> Array:
        """The fusion, had the pair and evidence heads given `constant` for every class."""
        raise NotImplementedError

    def network(self) -> dict[str, Head]:
        heads = super().network()
        heads["evidence"] = Head(EVIDENCE.detached(), mlp_head)
        heads["claim"] = Head(CLAIM.detached(), dictionary_head)
        sides = ("evidence", "claim")
        if self.literal_gradients:
            sides = ("attached evidence", "attached claim")
            heads |= {sides[0]: Head(EVIDENCE, "evidence"), sides[1]: Head(CLAIM, "claim")}
        return heads | {"fused": Head(("pair", *sides), self.fusion)}

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        fused, claim, evidence = (
            cross_entropy(heads[name], batch.label, reduction="none") for name in ("fused", "claim", "evidence")
        )
        return fused + self.claim_weight * claim + self.evidence_weight * evidence

    def constant_loss(self, outputs: Outputs, constant: float) -> float:
        """How far the counterfactual lies from the fusion's prediction (as in CF-VQA). It reads no labels."""
        target = softmax(outputs.logits["fused"], axis=-1)
        return -float((target * log_softmax(self.counterfactual(outputs, constant), axis=-1)).sum(-1).mean())

    def finish(self, trained: Trained) -> Mapping[str, Array]:
        arrays = self.fusion_arrays(trained.heads["fused"])
        outputs = Outputs({name: logits.astype(float) for name, logits in trained.training_logits().items()}, arrays)
        # The loss need not be convex, so a grid finds the basin first.
        best = int(np.argmin([self.constant_loss(outputs, constant) for constant in _CONSTANT_GRID]))
        basin = _CONSTANT_GRID[max(best - 1, 0) : best + 2][[0, -1]]
        fitted = minimize_scalar(lambda constant: self.constant_loss(outputs, constant), bounds=basin, method="bounded")
        return arrays | {"constant": np.array(fitted.x)}

    def decide(self, own: Outputs, needed: Needed) -> Array:
        constant = float(own.arrays["constant"]) if self.constant is None else self.constant
        return own.logits["fused"] - self.counterfactual(own, constant)


@register("cicr-fc", title="CICR-FC")
class CicrLinear(Cicr):
    """CICR with a learned linear fusion."""

    def fusion(self, width: int, classes: int) -> nn.Module:
        return LinearFusion(classes)

    def fusion_arrays(self, fusion: nn.Module) -> dict[str, Array]:
        return {name: weight.detach().cpu().numpy() for name, weight in fusion.named_parameters()}

    def counterfactual(self, outputs: Outputs, constant: float) -> Array:
        weights = outputs.arrays["pair_weight"] + outputs.arrays["evidence_weight"]
        return outputs.logits["claim"] + constant * weights.sum(axis=1)


@register("cicr-sum", title="CICR-SUM")
class CicrSum(Cicr):
    """CICR with the log-sigmoid of the heads' sum as its fusion."""

    def fusion(self, width: int, classes: int) -> nn.Module:
        return SumFusion()

    def counterfactual(self, outputs: Outputs, constant: float) -> Array:
        return log_expit(outputs.logits["claim"] + 2 * constant)
