"""What the bias head of a joint method reads: the pooled vector, as in the papers, or token states.

An encoder that was tuned on pairs may pool every single text to nearly the same vector. A head on it learns nothing.
"""

from collections.abc import Callable, Mapping
from functools import partial

from torch import Tensor, nn

from bench.models.architectures import ARCHITECTURES
from methods import CLAIM, EVIDENCE, Head, Method, View

_DEPTH = 0.5  # the upper layers serve the pair's task, and keep less of a single text


class OnTokenMean(nn.Module):
    """A head that is given the mean of the token states. The states of padding are zero."""

    def __init__(self, build: Callable[[int, int], nn.Module], width: int, classes: int) -> None:
        super().__init__()
        self.head = build(width, classes)

    def forward(self, states: Tensor, present: Tensor) -> Tensor:
        return self.head(states.sum(1) / present.sum(1, keepdim=True))


def bias_heads(heads: Mapping[str, Head]) -> list[str]:
    """The heads on the claim or the evidence alone that cannot train the encoder, and those that share them."""
    alone = CLAIM.detached(), EVIDENCE.detached()
    own = [name for name, head in heads.items() if head.reads in alone and callable(head.build)]
    return [name for name, head in heads.items() if name in own or head.build in own]


def heads_of(method: Method, architecture: str, bias_head: str) -> dict[str, Head]:
    """The method's heads under a recipe."""
    heads = dict(ARCHITECTURES[architecture].heads(method))
    for name in bias_heads(heads) if bias_head == "tokens" else ():
        reads, build = heads[name].reads, heads[name].build
        if isinstance(reads, View):
            heads[name] = Head(reads.tokens(_DEPTH), partial(OnTokenMean, build) if callable(build) else build)
    return heads
