"""How often a bias model is right on rows that it has not seen, against guessing, and the grade of that."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from bench.audit.models import Model, log_shares
from bench.wording import in_percent
from tasks.linear import FOLDS, Array, out_of_fold
from tasks.rows import even_folds

Grade = Literal["none", "slight", "strong"]
GRADES: tuple[Grade, ...] = ("none", "slight", "strong")
SLIGHT, STRONG = 5, 20  # of two labels: a balanced accuracy of 52.5 and of 60
FEWEST_TEXTS = 20
_RARE = 10  # a label with so many times fewer rows than the second commonest would only add noise
# Three standard errors. Several models are tried, and folds that train on each other's rows vary more than is seen.
_SURE = 0.9987


@dataclass(frozen=True)
class Probe:
    """A bias model's figures in percent and points, with 95% intervals."""

    accuracy: float
    accuracy_interval: tuple[float, float]
    majority: float
    gain: float
    gain_interval: tuple[float, float]
    shortcut: bool
    texts: int
    balanced_accuracy: float
    chance: float  # the balanced accuracy of any guess
    strength: float
    strength_interval: tuple[float, float]
    grade: Grade | None  # None where being right is no sign of a shortcut


def held_out_logits(model: Model, clusters: Array, labels: Array, classes: int) -> Array:
    """Each row's logits with and without the labels' shares. The rows of a cluster stay in one fold."""

    def with_and_without_shares(seen: Array, held: Array) -> Array:
        logits = model(seen, held)
        return np.stack([logits, logits - log_shares(labels[seen], classes)], axis=1)

    return out_of_fold(even_folds(clusters.tolist(), FOLDS, 0), with_and_without_shares)


def measure(logits: Array, clusters: Array, labels: Array) -> Probe:
    """Grade what `held_out_logits` gave."""
    texts = int(clusters.max()) + 1
    critical = float(stdtrit(texts - 1, 0.975))
    right, is_majority = logits[:, 0].argmax(axis=1) == labels, labels == np.bincount(labels).argmax()
    gains = right.astype(float) - is_majority
    gain, margin = float(gains.mean()), critical * _standard_error(gains, clusters)
    balanced, error, chance = _balanced_accuracy(logits[:, 1], labels, clusters)
    measured, low, high = (strength(balanced + side * critical * error, chance) for side in (0, -1, 1))
    graded = grade(measured, strength(balanced - float(stdtrit(texts - 1, _SURE)) * error, chance))
    return Probe(
        accuracy=in_percent(right.mean()),
        accuracy_interval=wilson_interval(right, clusters, critical),
        majority=in_percent(is_majority.mean()),
        gain=in_percent(gain),
        gain_interval=(in_percent(gain - margin), in_percent(gain + margin)),
        shortcut=graded != "none",
        texts=texts,
        balanced_accuracy=in_percent(balanced),
        chance=in_percent(chance),
        strength=measured,
        strength_interval=(low, min(high, 100.0)),
        grade=graded,
    )


def _balanced_accuracy(logits: Array, labels: Array, clusters: Array) -> tuple[float, float, float]:
    """The balanced accuracy, its standard error, and what guessing scores."""
    counts = np.bincount(labels, minlength=logits.shape[1])
    common = counts * _RARE >= np.sort(counts)[-2]
    right = np.where(common, logits, -np.inf).argmax(axis=1) == labels
    recalls = np.bincount(labels, right, len(counts)) / np.maximum(counts, 1)
    influence = common[labels] * (right - recalls[labels]) * len(labels) / (common.sum() * counts[labels])
    return float(recalls[common].mean()), _standard_error(influence, clusters), 1 / common.sum()


def _standard_error(values: Array, clusters: Array) -> float:
    """The standard error of a mean over rows, where the rows of a cluster are not independent."""
    sums = np.bincount(clusters, weights=values - values.mean())
    return math.sqrt(np.square(sums).sum() * len(sums) / (len(sums) - 1)) / len(values)


def wilson_interval(right: Array, clusters: Array, critical: float) -> tuple[float, float]:
    """Wilson's interval, for as many independent rows as would give the clustered standard error."""
    share, error = float(right.mean()), _standard_error(right.astype(float), clusters)
    rows = min(len(right), share * (1 - share) / error**2) if error else clusters.max() + 1
    pull = critical**2 / rows
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return in_percent((share + pull / 2 - margin) / (1 + pull)), in_percent((share + pull / 2 + margin) / (1 + pull))


def strength(right: float, by_guessing: float) -> float:
    """The share of the way from guessing to always being right, in percent."""
    return in_percent((right - by_guessing) / (1 - by_guessing))


def grade(measured: float, at_least: float) -> Grade:
    """`at_least` is a lower bound of the strength. It only keeps chance from counting."""
    if measured < SLIGHT or at_least <= 0:
        return "none"
    return "strong" if measured >= STRONG else "slight"
