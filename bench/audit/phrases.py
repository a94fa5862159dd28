"""The words and word pairs that give each label away."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from bench.audit.features import Texts
from tasks.features import lmi
from tasks.words import as_written

_SHOWN = {1: 4, 2: 6}  # by the number of words: common words would crowd out the more telling pairs
_FEWEST_TEXTS = 5
_FALSE_ALARMS = 0.05  # the chance that labels drawn at random show any phrase


@dataclass(frozen=True)
class GiveAway:
    phrase: str
    lmi: float
    p_label: float  # p(label | phrase)
    texts: int


def give_aways(texts: Texts, labels: NDArray[np.int64], classes: int) -> list[list[GiveAway]]:
    """For each label, the phrases with the highest LMI among those that chance does not explain."""
    members = [np.unique(texts.of_row[labels == label]) for label in range(classes)]  # a repeated text counts once
    together = np.stack([np.asarray(texts.holds[rows].sum(axis=0), np.int64).ravel() for rows in members])
    overall, total = together.sum(axis=0), int(together.sum())
    frequent = np.flatnonzero(overall >= _FEWEST_TEXTS)
    found = []
    for counts, rows in zip(together, members, strict=True):
        prior, of_label = len(rows) / sum(map(len, members)), int(counts.sum())
        chance = bdtrc(counts[frequent] - 1, overall[frequent], prior)
        candidates = [
            GiveAway(texts.phrase(index), lmi(count, uses, of_label, total), round(count / uses, 4), uses)
            for index in frequent[chance * len(frequent) * classes < _FALSE_ALARMS]
            for count, uses in [(int(counts[index]), int(overall[index]))]
        ]
        found.append(_strongest(candidates))
    return found


def _strongest(candidates: list[GiveAway]) -> list[GiveAway]:
    room, kept = dict(_SHOWN), []
    for candidate in sorted(candidates, key=lambda candidate: (-candidate.lmi, candidate.phrase)):
        if candidate.lmi > 0 and room[length := candidate.phrase.count(" ") + 1]:
            room[length] -= 1
            kept.append(replace(candidate, phrase=as_written(candidate.phrase)))
    return kept
