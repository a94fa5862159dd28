"""What a method puts on top of the encoder: named heads, and the views of a row that they read."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

import torch
from torch import Tensor, nn

DROPOUT = 0.1
AGAIN = "the same row"  # the variant that differs only by its dropout
Heads = Mapping[str, Tensor]
"""Each head's output for a batch, by the head's name."""
Encodings = Mapping[str, Tensor | tuple[Tensor, ...]]
"""What the heads that read a view are called with, by the view's key."""


@dataclass(frozen=True)
class View:
    """The encoding of a row's pair, claim or evidence: pooled, or one layer's token states."""

    text: Literal["pair", "claim", "evidence", "no evidence", "sentences"]  # KernelGAT's: a pair for each sentence
    trains_encoder: bool = True
    depth: float | None = None  # None is the pooled encoding
    variant: str = ""  # each has a pass through the encoder of its own

    @property
    def name(self) -> str:
        """Name the pass through the encoder."""
        return f"{self.text} of {self.variant}" if self.variant else self.text

    @property
    def key(self) -> str:
        return self.name if self.depth is None else f"{self.name} at {self.depth}"

    def of(self, variant: str) -> Self:
        """The same view of the row's entry in `TrainingSet.variants`. A row that is only scored stands for it."""
        return replace(self, variant=variant)

    def again(self) -> Self:
        """The same text, encoded a second time with new dropout."""
        return self.of(AGAIN)

    def tokens(self, depth: float = 1.0) -> Self:
        """The token states after this share of the encoder's layers, and after at least one.

        A head is called with the states (rows x tokens x width) and a mask (rows x tokens) that is False for padding.
        """
        if not 0 < depth <= 1:
            raise ValueError(f"A view's depth must be above 0 and at most 1, not {depth}.")
        return replace(self, depth=depth)

    def detached(self) -> Self:
        """The same view behind a stop-gradient. It is encoded without autograd."""
        return replace(self, trains_encoder=False)


PAIR, CLAIM, EVIDENCE = View("pair"), View("claim"), View("evidence")
NO_EVIDENCE = View("no evidence")  # unlike CLAIM, a pair, which is the form that a finished classifier knows


@dataclass(frozen=True)
class Head:
    """A module that is called with a view's encoding, or with the outputs of the earlier heads that `reads` names.

    `build(encoder width, classes)` makes the module. The name of an earlier head in its place shares that head's.
    """

    reads: View | tuple[str, ...]
    build: Callable[[int, int], nn.Module] | str


def linear_head(width: int, classes: int) -> nn.Module:
    """BERT's own classifier, with its initialisation."""
    linear = nn.Linear(width, classes)
    nn.init.normal_(linear.weight, std=0.02)
    nn.init.zeros_(linear.bias)
    return nn.Sequential(nn.Dropout(DROPOUT), linear)


def mlp_features(width: int) -> nn.Sequential:
    """Three tanh layers that end at a quarter of the encoder's width."""
    layers: list[nn.Module] = [nn.Dropout(DROPOUT)]
    for inputs, outputs in ((width, width), (width, width // 2), (width // 2, width // 4)):
        layers += [nn.Linear(inputs, outputs), nn.Tanh()]
    return nn.Sequential(*layers)


def mlp_head(width: int, classes: int) -> nn.Module:
    """The bias classifier of Karimi Mahabadi et al. 2020."""
    return mlp_features(width).append(nn.Linear(width // 4, classes))


def views_of(heads: Mapping[str, Head]) -> list[View]:
    """The passes that the encoder must make: one for each text and variant, with autograd if a head trains it."""
    read = [head.reads for head in heads.values() if isinstance(head.reads, View)]
    training = {view.name for view in read if view.trains_encoder}
    return list({view.name: View(view.text, view.name in training, None, view.variant) for view in read}.values())


class Network(nn.Module):
    """A method's heads, built. Each is seeded by its name, so that `pair` starts alike in every method."""

    def __init__(self, heads: Mapping[str, Head], width: int, classes: int, seed: int) -> None:
        super().__init__()
        self.reads = {name: head.reads for name, head in heads.items()}
        self.heads = nn.ModuleDict()
        for name, head in heads.items():
            if isinstance(head.build, str):
                self.heads[name] = self.heads[head.build]
                continue
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(zlib.crc32(f"{name} {seed}".encode()))
                self.heads[name] = head.build(width, classes)

    def forward(self, encodings: Encodings, known: Heads | None = None) -> dict[str, Tensor]:
        """The output of every head that these encodings and the `known` outputs are enough for."""
        outputs = dict(known or {})
        for name, reads in self.reads.items():
            if name in outputs or (isinstance(reads, View) and reads.key not in encodings):
                continue
            if isinstance(reads, View):
                encoding = encodings[reads.key]
                parts = encoding if isinstance(encoding, tuple) else (encoding,)
                inputs = [part if reads.trains_encoder else part.detach() for part in parts]
            elif known is None or outputs.keys() >= set(reads):
                inputs = [outputs[earlier] for earlier in reads]
            else:
                continue
            outputs[name] = self.heads[name](*inputs)
        return outputs
