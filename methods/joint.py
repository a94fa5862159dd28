"""Methods that train the pair head against a bias model in one loss (Karimi Mahabadi et al. 2020)."""

from collections.abc import Mapping, Sequence
from typing import Any

from scipy.special import log_softmax
from torch import Tensor
from torch.nn.functional import cross_entropy

from methods.base import Batch, Generation, Method, Needed, TrainingSet, Unavailable
from methods.bias.base import DEFAULT_BIAS, MethodWithBias
from methods.heads import Head, Heads, mlp_head
from methods.registry import register
from methods.settings import tunable
from tasks import Row

_FOLDS = 2


def gold_probability(logits: Tensor, label: Tensor) -> Tensor:
    """The probability that each row's logits give to its label."""
    return logits.softmax(-1).gather(-1, label[:, None])[:, 0]


class JointBiasMethod(MethodWithBias):
    """Trains a bias head beside the pair head where the bias model allows it, and else reads a frozen bias model.

    The only stop-gradient is at the bias head's encoding: as in the authors' code, `main_loss` trains both heads.
    """

    beta: float = tunable(1.0, [0.5, 1, 2], minimum=0)  # the weight of the bias head's own loss

    def search_space(self) -> dict[str, list[Any]]:
        space = super().search_space()
        return {name: values for name, values in space.items() if name != "beta" or self.bias_model.joint}

    def check_bias(self) -> None:
        if self.bias in (DEFAULT_BIAS, type(self).bias):
            return
        joint = self.bias_model.joint
        hooks = ("loss",) if joint else ("loss", "needs", "prepare")
        own = [hook for hook in hooks if getattr(type(self), hook) is not getattr(JointBiasMethod, hook)]
        if own or "claim" in self.network():
            part = f"{own[0]}()" if own else "claim head"
            raise Unavailable(f"It has its own {part}, which would not use the bias model {self.bias}.")
        if not joint and self.beta != type(self).beta:
            raise Unavailable(f"beta weighs a bias head's loss, and the bias model {self.bias} is frozen.")

    def needs(self) -> Mapping[str, Method | Generation]:
        return {} if self.bias_model.joint else self.bias_model.frozen(_FOLDS)

    def prepare(self, rows: Sequence[Row], needed: Needed, seed: int) -> TrainingSet:
        if self.bias_model.joint:
            return super().prepare(rows, needed, seed)
        logits = self.bias_model.training_logits(rows, needed, _FOLDS, seed)
        return TrainingSet(rows, columns={"log_bias": log_softmax(logits, -1)})

    def network(self) -> dict[str, Head]:
        model = self.bias_model
        return super().network() | ({model.head: Head(model.view.detached(), mlp_head)} if model.joint else {})

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        model = self.bias_model
        bias = heads[model.head] if model.joint else batch.columns["log_bias"]
        main = self.main_loss({"bias": bias, "claim": bias, **heads}, batch)  # plug-ins know it by either name
        return main + self.beta * cross_entropy(bias, batch.label, reduction="none") if model.joint else main

    def main_loss(self, heads: Heads, batch: Batch) -> Tensor:
        raise NotImplementedError


@register("poe", title="PoE")
class ProductOfExperts(JointBiasMethod):
    """Train the product of the pair head's and the bias model's predictions, and predict with the pair head alone."""

    source = "authors' code"
    alpha: float = tunable(1.0, [0.5, 1, 1.5, 2], minimum=0)

    def main_loss(self, heads: Heads, batch: Batch) -> Tensor:
        return cross_entropy(heads["pair"] + self.alpha * heads["bias"], batch.label, reduction="none")


@register("dfl", title="DFL")
class DebiasedFocalLoss(JointBiasMethod):
    """Down-weight the examples that the bias model already gets right."""

    source = "authors' code"
    gamma: float = tunable(2.0, [1, 2, 3, 4], minimum=0)

    def main_loss(self, heads: Heads, batch: Batch) -> Tensor:
        # At exactly 0, a power below 1 has an infinite gradient.
        difficulty = (1 - gold_probability(heads["bias"], batch.label)).clamp(min=1e-12)
        return difficulty**self.gamma * cross_entropy(heads["pair"], batch.label, reduction="none")


@register("rubi", title="RUBi")
class Rubi(JointBiasMethod):
    """Mask the pair logits with the sigmoid of the bias model's logits (after Cadene et al. 2019)."""

    source = "authors' code"

    def main_loss(self, heads: Heads, batch: Batch) -> Tensor:
        return cross_entropy(heads["pair"] * heads["bias"].sigmoid(), batch.label, reduction="none")
