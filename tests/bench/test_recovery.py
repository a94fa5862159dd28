import numpy as np
import pytest

from bench.judging.recovery import recovery
from bench.judging.stats import crossed_test

ROWS = np.arange(400)


def runs(rng, accuracy, difficulty, seeds=3):
    """Rows that are hard for every run, and seeds that differ by two points."""
    level = accuracy + rng.normal(0, 0.02, (seeds, 1))
    drawn = np.where(rng.random((seeds, len(ROWS))) < 0.7, difficulty, rng.random((seeds, len(ROWS))))
    return 1.0 * (drawn < level)


def sides(rng, *accuracies, seeds=3):
    difficulty = rng.random(len(ROWS))
    return [runs(rng, accuracy, difficulty, seeds) for accuracy in accuracies]


@pytest.mark.parametrize("paired", [True, False])
def test_the_interval_holds_the_true_share_and_is_not_much_wider_than_the_shares_vary(paired):
    rng = np.random.default_rng(0)
    found = [recovery(*sides(rng, 0.6, 0.4, 0.8), ROWS, paired=paired) for _ in range(50)]
    assert np.mean([one.share for one in found]) == pytest.approx(0.5, abs=0.02)
    assert sum(one.interval[0] < 0.5 < one.interval[1] for one in found) >= 43  # 95% gives fewer 1 time in 300
    assert np.median([one.interval[1] - one.interval[0] for one in found]) < 8 * np.std([one.share for one in found])


def test_the_interval_ends_where_the_crossed_test_tells_the_method_from_that_share():
    method, baseline, clean = sides(np.random.default_rng(0), 0.6, 0.4, 0.8)
    ends = recovery(method, baseline, clean, ROWS).interval
    p_values = [crossed_test(method - baseline - share * (clean - baseline), ROWS).p for share in ends]
    assert p_values == pytest.approx([0.05, 0.05], abs=1e-5)


def test_the_interval_misses_zero_when_the_crossed_test_finds_a_gain():
    rng, outcomes = np.random.default_rng(1), []
    for _ in range(30):
        method, baseline, clean = sides(rng, 0.48, 0.4, 0.8)
        outcomes.append(crossed_test(method - baseline, ROWS).interval[0] > 0)
        assert (recovery(method, baseline, clean, ROWS).interval[0] > 0) == outcomes[-1]
    assert set(outcomes) == {True, False}


@pytest.mark.parametrize("seeds", [1, 3])
def test_there_is_no_share_of_a_loss_that_may_be_nothing(seeds):
    method, baseline = sides(np.random.default_rng(2), 0.7, 0.6, seeds=seeds)
    barely = baseline.copy()
    barely[0, np.flatnonzero(baseline[0] == 0)[0]] = 1
    assert [recovery(method, baseline, clean, ROWS) for clean in (baseline, barely, 0 * baseline)] == [None] * 3


def test_one_seed_and_a_method_that_equals_the_baseline_give_a_share_without_an_interval():
    method, baseline, clean = (1.0 * (ROWS[None] < right) for right in (250, 100, 300))
    assert (one := recovery(method, baseline, clean, ROWS)).share == pytest.approx(0.75)
    assert one.interval is None
    baseline, clean = sides(np.random.default_rng(3), 0.4, 0.8)
    assert (same := recovery(baseline, baseline, clean, ROWS)).share == 0
    assert same.interval is None
