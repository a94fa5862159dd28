from bench.execution import progress
from bench.execution.forecast import duration
from bench.execution.progress import seconds_left


def test_the_estimate_starts_within_the_first_stage_and_follows_the_pace_so_far():
    costs = dict.fromkeys(["bert1", "eda1", "bert2", "eda2"], 1)
    assert seconds_left(costs, {}, 1) is None
    assert seconds_left(costs, {"bert1": 0.5}, 5) == 35
    assert seconds_left(costs, {"bert1": 1, "eda1": 1}, 30) == 30
    assert seconds_left(costs | {"eda2": 3}, {"bert1": 1}, 10) == 50


def test_durations():
    assert [duration(seconds) for seconds in (42, 600, 9000)] == ["42 s", "10 min", "2.5 h"]


def test_a_long_generation_tells_a_log_its_progress_and_the_time_left(run, monkeypatch):
    monkeypatch.setattr(progress, "_SILENT_SECONDS", 0)
    lines = run("--methods", "eda", "--prepare-only").out.splitlines()
    (halfway,) = [line for line in lines if line.endswith("eda-rows seed 1 is at 50%.")]
    assert halfway.startswith("[0/1, about ")
