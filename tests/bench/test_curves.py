from itertools import product

import numpy as np
import pytest

from bench.judging import metrics
from bench.judging.curves import Curve, Run
from bench.judging.predictions import Scores
from bench.store.scores import GoldSet
from tasks.coarse import CoarseLabels
from tests.bench.simulation import verdict_rates

ROWS = 150


def run(random, shares, skill, metric="accuracy", coarse=None, are_logits=True):
    gold = random.choice(len(shares), ROWS, p=shares)
    scores = Scores(skill * np.eye(len(shares))[gold] + random.normal(size=(ROWS, len(shares))), are_logits)
    gold = np.array(coarse.of_training_label)[gold] if coarse else gold
    parts = random.integers(3, size=ROWS) if metric == "worst_group" else gold * (metric != "accuracy")
    return Run(scores, GoldSet(gold, np.arange(ROWS), "", np.arange(ROWS), "", [], None, coarse), metric, parts)


def score(of, offsets):
    answers, gold = of.answers(np.asarray(offsets)), of.test_set.gold
    if of.metric == "worst_group":
        return metrics.worst_group(answers == gold, of.parts).mean()
    return metrics.OF_ANSWERS[of.metric](answers, gold).mean()


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "macro_f1", "worst_group"])
def test_with_two_labels_no_offset_beats_the_curve_and_each_point_is_reached(metric):
    random = np.random.default_rng(0)
    inside, challenge = run(random, [0.8, 0.2], 2), run(random, [0.3, 0.7], 1, metric)
    curve = Curve([challenge], [inside], np.zeros(2))
    assert len(curve.offsets) > 2
    for offsets, *point in zip(curve.offsets, curve.inside, curve.challenge, strict=True):
        assert [score(inside, offsets), score(challenge, offsets)] == pytest.approx(point)
    for offsets in ([0, step] for step in np.linspace(-6, 6, 200)):
        assert score(challenge, offsets) <= curve.challenge[curve.best(score(inside, offsets))] + 1e-9


def test_each_point_is_reached_where_rows_tie():
    gold, margins = np.array([1, 1, 1, 1, 0]), np.array([0, 0, 1, 1, 1.0])
    rows = np.arange(5)
    tied = Run(
        Scores(np.outer(margins, [0, 1]), True), GoldSet(gold, rows, "", rows, "", [], None), "accuracy", 0 * rows
    )
    curve = Curve([tied], [tied], np.zeros(2))
    assert [score(tied, offsets) for offsets in curve.offsets] == list(curve.challenge) == [0.8]


@pytest.mark.parametrize(("rule", "are_logits"), [(None, True), ("argmax", True), ("sum", True), ("sum", False)])
def test_with_three_labels_the_search_does_as_well_as_a_grid(rule, are_logits):
    random, coarse = np.random.default_rng(1), rule and CoarseLabels(("a", "not a"), (0, 1, 1), rule)
    inside = run(random, [0.6, 0.3, 0.1], 2, are_logits=are_logits)
    challenge = run(random, [0.2, 0.2, 0.6], 1, coarse=coarse, are_logits=are_logits)
    curve = Curve([challenge], [inside], np.zeros(3))
    for offsets, *point in zip(curve.offsets, curve.inside, curve.challenge, strict=True):
        assert [score(inside, offsets), score(challenge, offsets)] == pytest.approx(point)
    grid = ([0, *steps] for steps in product(np.linspace(-3, 3, 25), repeat=2))
    missed = [score(challenge, at) - curve.challenge[curve.best(score(inside, at))] for at in grid]
    assert max(missed) <= 1 / ROWS + 1e-9


@pytest.mark.parametrize("case", [{"sets": 19, "coin": True}, {"lean": 1.5}])
def test_a_coin_and_a_moved_threshold_are_rarely_recommended(case):
    assert verdict_rates(20, **case)[1] <= 0.05


def test_a_true_gain_is_recommended():
    assert verdict_rates(10, gain=0.8)[1] >= 0.8
