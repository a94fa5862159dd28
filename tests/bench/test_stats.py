from dataclasses import astuple

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import accuracy_score, balanced_accuracy_score, f1_score

from bench.stats import Difference, crossed_test, holm, metrics

DIFFERENCES = np.array([[1, 0, 1, 1, 0, 0, -1, 1], [1, 1, 0, 1, 0, 0, 0, 1], [1, 0, 1, 1, 0, -1, 0, 0]])
CLUSTERS = np.array([0, 0, 0, 1, 2, 2, 3, 3])


def test_the_crossed_tests_worked_example():
    result = crossed_test(DIFFERENCES, CLUSTERS)
    assert astuple(result)[:4] == pytest.approx((0.375, 0.233389, 3.607409, 0.191039), abs=1e-6)
    assert result.interval == pytest.approx(stats.t.interval(0.95, 3.607409, 0.375, 0.233389), abs=1e-5)


def test_clusters_need_not_be_numbered_from_zero():
    assert crossed_test(DIFFERENCES, 10 + 3 * CLUSTERS) == crossed_test(DIFFERENCES, CLUSTERS)


def test_seeds_that_agree_leave_the_noise_of_the_rows():
    row = DIFFERENCES[0]
    assert crossed_test(np.stack([row] * 3), np.arange(8)).p == pytest.approx(stats.ttest_1samp(row, 0).pvalue)


def test_one_seed_or_one_cluster_gives_no_p():
    assert crossed_test(DIFFERENCES[:1], CLUSTERS) == Difference(0.375)
    assert crossed_test(DIFFERENCES, np.zeros(8)) == Difference(0.375)


def test_no_variance_gives_neither_nan_nor_zero():
    assert crossed_test(np.zeros((3, 8)), CLUSTERS).p == 1
    assert crossed_test(np.ones((3, 8)), CLUSTERS).p is None


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert holm([0.7, 0.8]) == [1, 1]
    assert holm([]) == []


def test_metrics_match_scikit_learn():
    predicted, gold = np.random.default_rng(0).choice(3, size=(2, 200), p=[0.6, 0.3, 0.1])
    expected = (
        accuracy_score(gold, predicted),
        balanced_accuracy_score(gold, predicted),
        f1_score(gold, predicted, average="macro"),
    )
    assert astuple(metrics(predicted, gold)) == pytest.approx(expected)


def test_a_label_that_the_test_set_lacks_is_a_wrong_answer():
    assert astuple(metrics(np.array([0, 2, 1, 1]), np.array([0, 0, 1, 1]))) == pytest.approx((0.75, 0.75, 5 / 6))
