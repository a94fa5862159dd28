"""Read how another system numbers its labels, and notice when another order would fit its answers far better."""

import shlex
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import binom

from bench.judging.importing import Matched
from bench.judging.results import Results
from bench.request import listed
from tasks.errors import InputError, unknown
from tasks.words import name_key

_LEAST_GAIN = 0.2  # in the mean recall of the labels that move
_LEVEL = 0.01


def read_order(typed: str | None, labels: Sequence[str]) -> dict[str, str]:
    """Our label for each of the system's, from `a,b` for its 0 and 1, or from `yes=a,no=b`."""
    known, order = {name_key(label): label for label in labels}, {}
    for position, item in enumerate(items := listed([typed or ""])):
        theirs, _, ours = ("", "", item) if name_key(item) in known else item.rpartition("=")
        if name_key(ours) not in known:
            raise unknown("label in --label-order", ours, labels)
        order[name_key(theirs) or str(position)] = known[name_key(ours)]
    if len(order) < len(items):
        raise InputError("--label-order names one of the system's labels twice.")
    return order


def require_order(stored: Results, matched: Matched, order: Mapping[str, str]) -> None:
    """Stop if the labels seem mixed up. Hard sets are not asked, nor any other if the in-distribution set is there."""
    labels, dev = stored.protocol.labels, stored.protocol.in_distribution
    for (test_set, seed), run in matched.items():
        if stored.is_hard_set(test_set) or (test_set != dev and (dev, seed) in matched):
            continue
        gold_set = stored.sets[test_set]
        merged = np.array(gold_set.coarse.of_training_label if gold_set.coarse else range(len(labels)))
        answers, gold = run.scores.argmax(axis=1)[run.usable], gold_set.gold[run.usable]
        recall = np.zeros((len(labels), len(labels)))  # not counts, by which a constant answer could gain
        np.add.at(recall, (answers, gold), 1 / np.bincount(gold)[gold])
        recall = recall[:, merged]
        _, meant = linear_sum_assignment(recall + 1e-9 * np.eye(len(labels)), maximize=True)
        moved = np.flatnonzero(meant != np.arange(len(labels)))
        now, then = merged[answers] == gold, merged[meant[answers]] == gold
        is_significant = binom.sf((then & ~now).sum() - 1, (then != now).sum(), 0.5) < _LEVEL
        if is_significant and (recall[moved, meant[moved]] - recall[moved, moved]).mean() >= _LEAST_GAIN:
            better = {label: labels[index] for label, index in zip(labels, meant, strict=True)}
            pairs = (order or dict(zip(labels, labels, strict=True))).items()
            flag = ",".join(f"{theirs}={better.get(ours, ours)}" for theirs, ours in pairs)
            raise InputError(
                f"The answers are {now.mean():.0%} right on {test_set} (seed {seed}), and would be {then.mean():.0%} "
                f"right with another order of the labels. If the system has that order, give --label-order "
                f"{shlex.quote(flag)}. If it is really that often wrong, add --keep-order. Nothing was imported."
            )
