"""The manual's table of faults, each really caused. Lost workers and nodes are in test_ray.py and test_cluster.py."""

import os
import resource
import signal

import pytest

from bench.execution.ray.jobs import JOB_VARIABLE
from tests.bench.execution.processes import Gate, alive, stored_logits, tree, wait_until
from tests.support import read_csv, run_records, seeds_in_table, with_defaults

# So that Ray starts one worker.
ONE_CORE = "os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})\n"
KILLED_MID_WRITE = """
def kill(event, arguments):
    if event == "os.rename" and "gated-seed2" in str(arguments[1]) and str(arguments[1]).endswith("run.json"):
        os.kill(os.getpid(), 9)

if (GATE / "armed").exists():
    (GATE / "armed").unlink()
    sys.addaudithook(kill)
"""
BREAKS = """
import sys
import numpy as np
import torch
from methods import Method, register

@register("breaks")
class Breaks(Method):
    def prepare(self, rows, needed, seed):
        prepared = super().prepare(rows, needed, seed)
        if seed == 2:
            {fault}
        return prepared
"""


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path / "gate", tmp_path / "gated.py")


@pytest.fixture
def sweep(spawn, task_file, out):
    return lambda *more: spawn("run", *with_defaults(more, task=task_file, out=out, executor="inline"))


def breaking(tmp_path, fault):
    (tmp_path / "breaks.py").write_text(BREAKS.format(fault=fault))
    return tmp_path / "breaks.py"


@pytest.mark.parametrize(("executor", "stop"), [("inline", "ctrl-c"), ("inline", "sigterm"), ("ray", "sigterm")])
def test_a_signal_stops_everything_within_ten_seconds_and_says_how_to_resume(sweep, run, out, tmp_path, executor, stop):
    gate = Gate(tmp_path / "gate", tmp_path / "gated.py", ONE_CORE * (executor == "ray"))
    command = sweep("--methods", gate.file, "--seeds", 1, "--executor", executor)
    gate.arrivals(1)
    processes = tree(command.pid)
    os.killpg(command.pid, signal.SIGINT) if stop == "ctrl-c" else os.kill(command.pid, signal.SIGTERM)
    assert command.status(within=10) == 130
    assert not alive(processes)
    assert command.output.endswith("the same command runs the rest.\n")
    assert "Traceback" not in command.output
    assert sorted(record["name"] for record in run_records(out).values()) == ["bert", "claim-only"]


def test_after_a_kill_mid_write_the_same_command_gives_an_unbroken_runs_logits(sweep, cli, out, tmp_path):
    gate = Gate(tmp_path / "gate", tmp_path / "gated.py", KILLED_MID_WRITE)
    gate.open()
    (gate.folder / "armed").touch()
    arguments = "--methods", f"{gate.file},poe", "--seeds", 2
    assert sweep(*arguments).status() == -signal.SIGKILL
    assert list(out.glob("runs/unfinished/gated-seed2-*/*/logits/*.npz"))
    assert len(run_records(out)) == 6
    assert "ended: 6 done, 0 running, 0 failed, 2 waiting" in cli("status", "--out", out).out

    resumed, unbroken = sweep(*arguments), sweep(*arguments, "--out", tmp_path / "unbroken")
    assert (resumed.status(), unbroken.status()) == (0, 0)
    assert "Running 2 trainings" in resumed.output
    assert stored_logits(out) == stored_logits(tmp_path / "unbroken")
    assert not list(out.glob("runs/unfinished/*"))


def test_a_result_that_does_not_fit_on_the_disk_leaves_the_finished_ones(run, cli, out, tmp_path, registry):
    plugin = breaking(tmp_path, "return type(prepared)(rows, arrays={'large': np.random.rand(2**22)})")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**24, limits[1]))
    try:
        result = run("--methods", plugin, "--seeds", 2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.status == 2
    assert f"File too large: {out}/runs/stages/breaks-seed2-" in result.err
    assert "move the results (--out)" in result.err
    assert len(run_records(out)) == 5
    assert not list(out.glob("runs/unfinished/*"))
    assert "Running 1 training " in run("--methods", plugin, "--seeds", 2).out


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("return type(prepared)(rows, weights=np.full(len(rows), 3e38))", "The loss became NaN"),
        ("raise KeyError('x')", "breaks.py, line 12: KeyError: 'x'"),
        ("sys.exit(3)", "SystemExit: 3"),
        ("torch.empty(2**50)", "Lower --batch-size"),
        ("raise torch.OutOfMemoryError('CUDA out of memory')", "CUDA_VISIBLE_DEVICES"),
    ],
)
def test_a_failed_run_is_named_with_its_cause_and_the_rest_go_on(run, cli, out, tmp_path, registry, fault, cause):
    result = run("--methods", breaking(tmp_path, fault), "--seeds", 5)
    assert result.status == 1
    assert "breaks seed 2 failed. " in result.err
    assert cause in result.err
    assert seeds_in_table(out) == {"majority": 1, "claim-only": 5, "bert": 5, "breaks": 4}
    assert "4 of 5" in (out / "towns/table.md").read_text()

    status = cli("status", "--out", out).out
    assert "14 done, 0 running, 1 failed, 0 waiting" in status
    assert cause in status
    assert f"Log: {next(out.glob('runs/failures/breaks-seed2-*'))}" in status


def test_two_sweeps_into_one_folder_train_each_stage_once(sweep, cli, gate, out):
    arguments = "--methods", f"{gate.file},poe-temps", "--seeds", 2
    first = sweep(*arguments)
    gate.arrivals(1)
    status = cli("status", "--out", out).out
    assert "under way: 2 done, 1 running, 0 failed, 9 waiting" in status
    assert "  running  gated seed 1, 0%\n  waiting  bert: seeds 2\n" in status

    second = sweep(*arguments)
    second.says("another sweep is running gated seed 1")
    gate.arrivals(2)
    gate.open()
    assert (first.status(), second.status()) == (0, 0)
    assert sorted(arrival.seed for arrival in gate.arrivals()) == [1, 2]
    assert (first.output + second.output).count(" took ") == len(run_records(out)) == 12
    assert seeds_in_table(out) == {"majority": 1, "claim-only": 2, "bert": 2, "poe-temps": 2, "gated": 2}


def test_a_sweep_takes_over_the_stage_of_one_that_is_killed(sweep, gate, out):
    first = sweep("--methods", gate.file, "--seeds", 1)
    gate.arrivals(1)
    second = sweep("--methods", gate.file, "--seeds", 1)
    second.says("another sweep is running")
    os.kill(first.pid, signal.SIGKILL)
    wait_until(lambda: not first.process.is_alive())
    gate.open()
    assert second.status() == 0
    assert seeds_in_table(out)["gated"] == 1


def test_a_training_file_that_changes_under_its_name_gets_runs_of_its_own(run, out, task_file):
    run("--methods", "poe", "--seeds", 2)
    train = task_file.parent / "train.jsonl"
    before = train.stat()
    train.write_text(train.read_text().replace("Ada", "Flo"))
    os.utime(train, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "Running 2 trainings" in run("--methods", "bert").out
    assert seeds_in_table(out) == {"majority": 1, "claim-only": 1, "bert": 1}
    assert len(run_records(out)) == 8


def cut(path):
    path.write_bytes(path.read_bytes()[:-20])


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("results/runs/stages/eda-*/logits/*.npz", flip),
        ("results/runs/stages/eda-*/arrays.npz", os.unlink),
        ("results/runs/stages/eda-*/run.json", cut),
        ("results/runs/stages/eda-*/weights.safetensors", cut),
    ],
)
def test_a_damaged_run_is_named_and_redone(run, out, tmp_path, pattern, damage):
    arguments = "--methods", "eda", "--keep-weights"
    run(*arguments)
    logits, path = stored_logits(out), next(tmp_path.glob(pattern))
    damage(path)
    result = run(*arguments)
    assert result.out.count(f"Note: {path} is damaged") == result.out.count(" again") == 1
    assert "Running 1 training " in result.out
    assert stored_logits(out) == logits
    assert "Nothing to train" in run(*arguments).out


def test_damaged_cache_entries_are_named_and_redone(run, out, cache, tmp_path):
    run("--methods", "eda")
    entries = [next(cache.glob("generated/*/rows.json.gz")), next(cache.glob("probes/*.npy"))]
    for path in entries:
        cut(path)
    result = run("--methods", "eda", "--out", tmp_path / "again")
    assert all(str(path) in result.out for path in entries)
    assert read_csv(tmp_path / "again/towns/scores.csv") == read_csv(out / "towns/scores.csv")


def test_damaged_scores_and_sets_are_named_by_report_and_rewritten_by_run(run, cli, out):
    run("--methods", "bert")
    scores = read_csv(out / "towns/scores.csv")
    for path in [*out.glob("runs/scores/**/*.*"), *out.glob("sets/*"), *out.glob("runs/sweeps/*")]:
        cut(path)
    reported = cli("report", "--out", out)
    assert "is damaged" in reported.out + reported.err
    assert cli("status", "--out", out).status == 0
    assert "Nothing to train" in run("--methods", "bert").out
    assert read_csv(out / "towns/scores.csv") == scores


def test_in_a_ray_job_results_that_would_go_with_its_upload_are_refused(run, tmp_path, monkeypatch):
    monkeypatch.setenv(JOB_VARIABLE, "{}")
    result = run("--methods", "bert", "--out", tmp_path / "runtime_resources/results")
    assert (result.status, "--out lies in the job's working directory" in result.err) == (2, True)


def test_status_needs_a_results_folder(cli, out):
    result = cli("status", "--out", out)
    assert (result.status, "There are no runs" in result.err) == (2, True)
