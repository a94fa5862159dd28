"""Notice when another order of the labels would fit a system's answers far better."""

import shlex
from collections.abc import Mapping

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import binom

from bench.judging.importing import Matched
from bench.judging.results import Results
from tasks.errors import InputError

_LEAST_GAIN = 0.2  # in the mean recall of the labels that move
_LEVEL = 0.01


def require_order(stored: Results, matched: Matched, order: Mapping[str, str]) -> None:
    """Stop if the labels seem mixed up. Hard sets are not asked, nor any other if the in-distribution set is there."""
    labels, dev = stored.protocol.labels, stored.protocol.in_distribution
    for (test_set, seed), run in matched.items():
        if stored.kind(test_set) == "hard" or (test_set != dev and (dev, seed) in matched):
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
