from dataclasses import astuple

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import accuracy_score, balanced_accuracy_score, f1_score

from bench.judging.stats import Difference, crossed_test, holm, metrics, paired_test, unpaired_crossed_test, welch_test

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


def test_welch_and_paired_match_scipy():
    ours, theirs = np.random.default_rng(0).normal([[0.8], [0.78]], [[0.01], [0.03]], (2, 5))
    for found, expected in (
        (welch_test(ours, theirs[:4]), stats.ttest_ind(ours, theirs[:4], equal_var=False)),
        (paired_test(ours - theirs), stats.ttest_rel(ours, theirs)),
    ):
        assert (found.p, found.degrees_of_freedom) == pytest.approx((expected.pvalue, expected.df))
        assert found.interval == pytest.approx(tuple(expected.confidence_interval()))


def test_tests_over_seeds_need_two_seeds_and_some_variance():
    assert welch_test(np.array([0.75]), np.array([0.25, 0.75])) == Difference(0.25)
    assert paired_test(np.full(3, 0.1)).p is None
    assert welch_test(np.full(3, 0.1), np.full(5, 0.1)).p == 1


def test_without_pairing_the_two_sides_seed_variances_add():
    ours, theirs = np.repeat([[1], [0], [1], [1]], 8, axis=1), np.repeat([[0], [1], [0]], 8, axis=1)
    expected = stats.ttest_ind(ours[:, 0], theirs[:, 0], equal_var=False).pvalue
    assert unpaired_crossed_test(ours, theirs, CLUSTERS).p == pytest.approx(expected)


def test_without_pairing_the_rows_are_still_shared():
    ours, theirs = DIFFERENCES[0] > 0, DIFFERENCES[0] < 0
    found = unpaired_crossed_test(np.stack([ours] * 2), np.stack([theirs] * 3), np.arange(8))
    assert found.p == pytest.approx(stats.ttest_rel(1.0 * ours, 1.0 * theirs).pvalue)


def test_the_detectable_difference_has_80_percent_power():
    result = crossed_test(DIFFERENCES, CLUSTERS)
    freedom, shift = result.degrees_of_freedom, result.detectable / result.standard_error
    assert stats.nct.sf(stats.t.ppf(0.975, freedom), freedom, shift) == pytest.approx(0.8, abs=0.02)
    assert Difference(0.1).detectable is None


def rejection_rates(seed_noise, row_noise, gain, repeats):
    """Of the crossed test and its unpaired form at the 5% level, and the mean difference. See docs/statistics.md."""
    random, outcomes = np.random.default_rng(0), []
    for _ in range(repeats):
        clusters = np.repeat(np.arange(240), random.integers(1, 6, 240))
        rows = len(clusters)
        ours, theirs = (
            random.normal(0.5, 1.5, rows)
            + row_noise * (random.normal(0, 0.6, (2, 1, 240))[..., clusters] + random.normal(0, 0.8, (2, 1, rows)))
            + random.normal(0, seed_noise, (2, 5, 1))
            + random.normal(0, 0.5, (2, 5, rows))
            + [[[gain]], [[0]]]
        ) > 0
        paired, unpaired = crossed_test(1.0 * ours - theirs, clusters), unpaired_crossed_test(ours, theirs, clusters)
        outcomes.append((paired.p < 0.05, unpaired.p < 0.05, paired.mean))
    return np.mean(outcomes, axis=0)


@pytest.mark.parametrize(("seed_noise", "row_noise"), [(0.04, 0), (0.2, 0), (0.04, 0.5)])
def test_without_an_effect_at_most_7_percent_are_called_significant(seed_noise, row_noise):
    *rates, _ = rejection_rates(seed_noise, row_noise, gain=0, repeats=2000)
    assert all(0.03 <= rate <= 0.07 for rate in rates)


@pytest.mark.parametrize("row_noise", [0, 0.5])
def test_a_real_gain_of_4_points_is_found_at_least_70_percent_of_the_time(row_noise):
    *rates, gain = rejection_rates(0.04, row_noise, gain=0.18, repeats=1000)
    assert gain == pytest.approx(0.04, abs=0.005)
    assert min(rates) >= 0.7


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
    assert astuple(metrics(predicted, gold))[:3] == pytest.approx(expected)


def test_a_label_that_the_test_set_lacks_is_a_wrong_answer():
    found = metrics(np.array([0, 2, 1, 1]), np.array([0, 0, 1, 1]))
    assert astuple(found)[:3] == pytest.approx((0.75, 0.75, 5 / 6))
