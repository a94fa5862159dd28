"""Reweighting against give-away bigrams (Schuster et al. 2019)."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from methods.base import Array, Generated, Generation, Method, Needed, TrainingSet, Unavailable
from methods.registry import register
from methods.settings import tunable
from tasks import Row, Task
from tasks.features import lmi

Bigram = tuple[str, str]
_FREQUENT_WORDS_REMOVED = 10
_FEWEST_OCCURRENCES = 5
_NORM_PENALTY = 1e-10
_STEPS = 2000


def claim_bigrams(rows: Sequence[Row]) -> list[list[Bigram]]:
    claims = [re.findall(r"\w+", row.claim.lower()) for row in rows]
    frequent = dict(Counter(word for words in claims for word in words).most_common(_FREQUENT_WORDS_REMOVED))
    return [list(pairwise(word for word in words if word not in frequent)) for words in claims]


def give_aways(bigrams: Sequence[Sequence[Bigram]], labels: Sequence[int], top: int) -> list[Bigram]:
    """The union of each label's `top` bigrams by LMI."""
    by_label: dict[int, Counter[Bigram]] = {label: Counter() for label in sorted(set(labels))}
    for found, label in zip(bigrams, labels, strict=True):
        by_label[label].update(found)
    overall = sum(by_label.values(), Counter[Bigram]())
    total = overall.total()
    chosen: set[Bigram] = set()
    for counts in by_label.values():
        of_label = counts.total()
        scores = {
            bigram: lmi(count, overall[bigram], of_label, total)
            for bigram, count in counts.items()
            if overall[bigram] >= _FEWEST_OCCURRENCES
        }
        chosen.update(sorted(scores, key=scores.__getitem__, reverse=True)[:top])
    return sorted(chosen)


def largest_bias(extra: Tensor, row: Tensor, cell: Tensor, shape: tuple[int, int]) -> Tensor:
    """Per bigram, the weighted share of its commonest label. Row `row[i]` counts in `cell[i]` of bigrams x labels."""
    mass = extra.new_zeros(math.prod(shape)).index_add(0, cell, 1 + extra[row]).view(shape)
    return mass.amax(dim=1) / mass.sum(dim=1)


def learn_extra_weights(
    bigrams: Sequence[Sequence[Bigram]], labels: Sequence[int], chosen: Sequence[Bigram], penalty: float = _NORM_PENALTY
) -> Array:
    """The a >= 0 for which weights 1 + a make the chosen bigrams say least about the label."""
    weights = np.zeros(len(labels))
    if not chosen:
        return weights
    shape = len(chosen), max(labels) + 1
    number = {bigram: index for index, bigram in enumerate(chosen)}
    holders, cells = np.array(
        [
            (row, number[bigram] * shape[1] + labels[row])
            for row, found in enumerate(bigrams)
            for bigram in dict.fromkeys(found)
            if bigram in number
        ]
    ).T
    affected, position = np.unique(holders, return_inverse=True)  # every other row's weight has no gradient
    row, cell = torch.tensor(position), torch.tensor(cells)
    extra = torch.zeros(len(affected), dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.Adam([extra], lr=1.0)
    for _ in range(_STEPS):
        optimiser.zero_grad()
        (largest_bias(extra, row, cell, shape).sum() + penalty * extra.norm()).backward()
        optimiser.step()
        extra.data.clamp_(min=0)
    weights[affected] = extra.detach().numpy()
    return weights


class RewWeights(Generation, name="rew-weights"):
    top: int = 20
    penalty: float = tunable(_NORM_PENALTY, added_later=True)

    def generate(self, rows: Sequence[Row], task: Task, seed: int) -> Generated:
        bigrams, labels = claim_bigrams(rows), [row.label for row in rows]
        chosen = give_aways(bigrams, labels, self.top)
        extra = learn_extra_weights(bigrams, labels, chosen, self.penalty)
        note = f"{len(chosen)} bigrams raised the weights of {np.count_nonzero(extra):,} of {len(rows):,} rows."
        return Generated(arrays={"extra": extra}, note=note)


@register("rew", title="ReW")
class Reweighting(Method):
    """Raise the weights of rows until the give-away bigrams no longer give the label away."""

    source = "authors' code, in part"
    shortcut = "the claim's bigrams"
    top: int = tunable(20, [20, 100, 1000], minimum=1)
    from_file: bool = False  # take the training file's `weight` field, as the authors' trainer does
    penalty: float = tunable(_NORM_PENALTY, minimum=0, added_later=True)  # on the norm of the extra weights

    def check(self, task: Task, rows: Sequence[Row]) -> None:
        if self.from_file and (missing := [row.id for row in rows if row.weight is None]):
            raise Unavailable(
                f"{len(missing):,} training rows (the first is {missing[0]}) have no weight field of 0 or more. "
                "Leave rew.from_file unset to learn the weights."
            )

    def needs(self) -> dict[str, Generation]:
        return {} if self.from_file else {"weights": RewWeights(self.top, penalty=self.penalty)}

    def prepare(self, rows: Sequence[Row], needed: Needed, seed: int) -> TrainingSet:
        if self.from_file:
            return TrainingSet(rows, weights=1 + np.array([row.weight for row in rows], dtype=float))
        return TrainingSet(rows, weights=1 + needed.generated["weights"].arrays["extra"])
