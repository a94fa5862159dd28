import pytest

from bench.execution.progress import Estimate, duration
from bench.planning.plan import Stage
from methods.registry import find_method


def test_the_estimate_starts_within_the_first_stage_and_learns_each_kinds_time():
    now = [0.0]
    stages = [Stage(f"{name}{seed}", find_method(name), seed, {}) for seed in (1, 2) for name in ("bert", "eda")]
    estimate = Estimate(stages, slots=1, clock=lambda: now[0])
    estimate.start("bert1")
    assert estimate.seconds_left() is None
    now[0] = 5
    estimate.advance("bert1", 0.5)
    assert estimate.seconds_left() == pytest.approx(35)
    now[0] = 10
    estimate.finish("bert1")
    estimate.start("eda1")
    now[0] = 30
    estimate.finish("eda1")
    assert estimate.seconds_left() == pytest.approx(30)


def test_durations():
    assert [duration(seconds) for seconds in (42, 600, 9000)] == ["42 s", "10 min", "2.5 h"]
