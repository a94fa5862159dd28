"""The scale of one run's scores on one test set. It is stored with them, since AUROC and the sum rule depend on it."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from bench.store.formats import Arrays

Scale = Literal["logits", "probabilities", "differences", "answers"]
# A seed's file has its scores under each test set's digest. With these in front: their scale, and a bias head's logits.
SCALE, BIAS_HEAD = "scale-", "bias-head-"


def with_scales(arrays: Arrays) -> Arrays:
    """Add the scale of those scores that lack one."""
    lacking = (key for key in arrays if not key.startswith((SCALE, BIAS_HEAD)) and SCALE + key not in arrays)
    return {**arrays, **{SCALE + key: np.array(scale_of(arrays[key])) for key in lacking}}


def scale_of(scores: NDArray[Any]) -> Scale:
    """Recognise the scale of rows by labels, where no method has declared it."""
    with np.errstate(invalid="ignore"):  # a logit may be minus infinity
        totals = scores.sum(axis=1, keepdims=True, dtype=float)
        if (scores >= 0).all() and ((abs(totals - 1) <= 0.02) | (abs(totals - 100) <= 2)).all():  # rounded, or percent
            return "answers" if _are_answers(scores) else "probabilities"
        # p - alpha q has the total 1 - alpha in every row, and lies between -alpha and 1.
        if not ((abs(totals - totals[0]) < 1e-5) & (totals - 1.001 < scores) & (scores < 1.001)).all():
            return "logits"
    rows_vary, are_logarithms = (abs(scores - scores[0]) > 1e-3).any(), (abs(logsumexp(scores, axis=1)) < 0.02).all()
    return "differences" if rows_vary and not are_logarithms else "logits"


def _are_answers(shares: NDArray[Any]) -> bool:
    """Whether each row rules some labels out, and shares its whole evenly among the rest."""
    is_zero = shares == 0
    return bool(is_zero.any(axis=1).all() and (is_zero | (shares == shares.max(axis=1, keepdims=True))).all())
