"""Whether a joint method's bias head has learned its shortcut. If it has not, the method removes nothing."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.judging.metrics import balanced_accuracy
from bench.judging.predictions import is_right, predicted_labels, without_prior
from bench.judging.stats import LEVEL, paired_test
from bench.store.scores import GoldSet

SHARE_OF_BIAS_MODEL = 0.25  # the least skill of a head that has learned, as a share of the bias model's
SHARE_OF_BASELINE = 0.1  # the same, in a table that lacks the bias model alone


@dataclass(frozen=True)
class Skill:
    """A model's mean over its seeds, on the in-distribution test set."""

    accuracy: float
    above_chance: float  # in balanced accuracy, or 0 if that is not significant

    @classmethod
    def of(cls, runs: Iterable[NDArray[Any]], gold: GoldSet, label_counts: list[int]) -> "Skill | None":
        """Return None without a run, or if the set has one label.

        It is taken with the training prior removed. On unbalanced labels, a model may know the shortcut and
        still always give the commonest label.
        """
        if not (logits := list(runs)) or not np.ptp(gold.gold):
            return None
        answers = (predicted_labels(without_prior(run, label_counts or [1]), gold) for run in logits)
        terms = np.mean([balanced_accuracy(run, gold.gold) for run in answers], axis=0)
        skill = paired_test(terms - 1 / len(np.unique(gold.gold)))
        is_clear = skill.mean > 0 and (skill.p or 0) < 2 * LEVEL  # one-sided; a model without errors has no p
        return cls(float(np.mean([is_right(run, gold) for run in logits])), skill.mean if is_clear else 0)


@dataclass(frozen=True)
class BiasHead:
    skill: Skill
    model: str  # the method that is its bias model alone
    alone: Skill | None
    baseline: Skill | None

    @property
    def has_learned(self) -> bool:
        if self.alone:
            return self.skill.above_chance > SHARE_OF_BIAS_MODEL * self.alone.above_chance
        return self.skill.above_chance > SHARE_OF_BASELINE * (self.baseline.above_chance if self.baseline else 0)
