"""Self-debiasing (after Ghaddar et al. 2021)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from methods.base import Batch, Method
from methods.heads import PAIR, Head, Heads
from methods.joint import gold_probability
from methods.registry import register
from methods.settings import tunable

_LAYERS_OF_BERT_BASE = 12


class AttentionClassifier(nn.Module):
    """Classifies the sum of a layer's token states, weighted by additive attention."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.Linear(width, width, bias=False), nn.Tanh(), nn.Linear(width, 1, bias=False))
        self.classifier = nn.Linear(width, classes)

    def forward(self, states: Tensor, present: Tensor) -> Tensor:
        attention = self.score(states).mT.masked_fill(~present[:, None], -torch.inf).softmax(-1)
        return self.classifier((attention @ states)[:, 0])


@register("self-debias", title="Self-debiasing")
class SelfDebiasing(Method):
    """Down-weight the examples that a classifier on one of the encoder's own lower layers already gets right."""

    source = "abstract"
    shortcut = "what a lower layer learns"
    caveat = "Our reading of the method, whose code and full description were not at hand."
    # Counted of twelve. Another encoder is read at the same share of its depth, so one of two layers at the first.
    layer: int = tunable(4, [2, 4, 6], minimum=1, maximum=_LAYERS_OF_BERT_BASE)

    def network(self) -> dict[str, Head]:
        shallow = PAIR.tokens(self.layer / _LAYERS_OF_BERT_BASE).detached()
        return super().network() | {"shallow": Head(shallow, AttentionClassifier)}

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        pair, shallow = (cross_entropy(heads[name], batch.label, reduction="none") for name in ("pair", "shallow"))
        return (1 - gold_probability(heads["shallow"], batch.label).detach()) * pair + shallow
