import pytest

from bench.execution import progress
from bench.execution.forecast import duration
from bench.execution.progress import Estimate
from bench.planning.stages import Stage
from methods.registry import find_method


def test_the_estimate_starts_within_the_first_stage_and_learns_each_kinds_time():
    now = [0.0]
    stages = [Stage(f"{name}{seed}", find_method(name), seed, {}) for seed in (1, 2) for name in ("bert", "eda")]
    estimate = Estimate(stages, {stage.key: 1 for stage in stages}, slots=1, clock=lambda: now[0])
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


def test_a_long_generation_tells_a_log_its_progress_and_the_time_left(run, monkeypatch):
    monkeypatch.setattr(progress, "_SILENT_SECONDS", 0)
    lines = run("--methods", "eda", "--prepare-only").out.splitlines()
    (halfway,) = [line for line in lines if line.endswith("eda-rows seed 1 is at 50%.")]
    assert halfway.startswith("[0/1, about ")
