"""Choosing the device, the precision and the path, and saying so."""

import sys
import threading
from types import SimpleNamespace

import pytest
import torch

import bench
from bench.execution import executor
from bench.execution.ray.actor import Actor
from bench.models import devices
from bench.training.fast import unpadded
from bench.training.fast.graphs import BrokenCapture
from bench.training.fast.loop import FastLoop
from bench.training.fast.path import FastPath
from tests.bench.training.recorder import StandInRecorder
from tests.bench.training.support import ROWS, path_of
from tests.support import run_records


@pytest.fixture
def processor(monkeypatch):
    def claim(**features):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"cpu_name": "Acme", **features})
        monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: True)  # it counts emulation too

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    return claim


@pytest.fixture
def wrong_gradients(monkeypatch):
    right = unpadded._Attention.backward
    wrong = staticmethod(lambda ctx, upstream: (0 * right(ctx, upstream)[0], None, None))
    monkeypatch.setattr(unpadded._Attention, "backward", wrong)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def ways(out):
    return {(one["path"], one["precision"], one["device"], one["threads"]) for one in run_records(out).values()}


def test_bf16_is_used_where_it_is_native_and_its_runs_serve_any_precision(run, out, processor):
    processor(avx512_bf16=True)
    assert run("--methods", "bert", "--precision", "auto", "--threads", 2, "--max-train", 16).status == 0
    assert ways(out) == {("fast", "bf16", "cpu", 2)}
    assert {record["processor"] for record in run_records(out).values()} == {"Acme"}
    assert "Nothing to train" in run("--methods", "bert", "--precision", "fp32", "--max-train", 16).out


def test_bf16_is_never_emulated(run, out, processor):
    processor(avx512_f=True)
    refused = run("--methods", "bert", "--precision", "bf16")
    assert (refused.status, "Acme has no native bf16" in refused.err, out.exists()) == (2, True, False)
    assert run("--methods", "bert", "--precision", "auto").status == 0
    assert ways(out) == {("fast", "fp32", "cpu", 1)}


def test_a_fast_path_with_wrong_gradients_gives_way_to_the_plain_one_with_one_note(run, out, wrong_gradients):
    result = run("--methods", "poe")
    assert result.status == 0
    assert result.out.count("its loss or gradients differ from the plain path's") == 1
    assert ways(out) == {("plain", "fp32", "cpu", 1)}


def test_an_encoder_that_bf16_does_not_suit_stays_packed_in_fp32(run, out, processor, monkeypatch):
    processor(avx512_bf16=True)
    monkeypatch.setattr("bench.training.fast.proof.TOLERANCE_BF16", 0)
    said = run("--methods", "bert", "--precision", "auto", "--max-train", 16).out
    assert said.count("Training runs in fp32, which is slower. In bf16, its loss or gradients differ") == 1
    assert ways(out) == {("fast", "fp32", "cpu", 1)}


def test_a_fast_path_that_raises_gives_way_too(encoder_folder, monkeypatch):
    ours = path_of(encoder_folder, bf16=True)
    monkeypatch.setattr(unpadded._Attention, "backward", staticmethod(lambda ctx, upstream: 1 / 0))
    assert ours.fault(ROWS) == "it failed (division by zero)"


def test_the_proof_is_made_once_and_covers_a_replayed_graph(encoder_folder):
    ours = path_of(encoder_folder, recorder=StandInRecorder())
    for graphs, captures in ((False, 0), (True, 1), (True, 1), (False, 1)):
        assert not ours.fault(ROWS, graphs=graphs)
        assert ours.recorder.captures == captures
    assert 0 < ours.difference < 1e-4


def test_after_a_broken_capture_the_stage_runs_without_graphs_in_another_process(run, out, monkeypatch):
    prove, elsewhere, jobs = FastPath.fault, executor.InlineExecutor._run_in_new_process, []

    def break_capture(self, rows, *, graphs):
        monkeypatch.setattr(FastPath, "fault", prove)
        raise BrokenCapture("operation not permitted")

    def run_elsewhere(self, job):
        jobs.append(job)
        return elsewhere(self, job) if len(jobs) == 1 else self.worker.run(job)  # one real process is enough

    monkeypatch.setattr(executor.InlineExecutor, "_process_is_sound", True)
    monkeypatch.setattr(FastPath, "fault", break_capture)
    monkeypatch.setattr(executor.InlineExecutor, "_run_in_new_process", run_elsewhere)
    result = run("--methods", "bert")
    assert result.status == 0, result.err
    assert "bert seed 1 starts again. Capturing a CUDA graph failed (operation not permitted)" in result.out
    assert [(job.stage.work.name, job.graphs) for job in jobs] == [("bert", False), ("claim-only", True)]
    assert len(run_records(out)) == 2


def test_a_gpu_that_torch_cannot_use_is_named_before_training(run, out, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for module in ("bench.execution.launch", "methods.pretrained.devices"):
        monkeypatch.setattr(f"{module}.gpu_problem", lambda: "no kernel image")
    said = run("--methods", "bert").out
    assert said.index("torch cannot use the GPU (no kernel image)") < said.index("Running 2 trainings")
    assert ways(out) == {("fast", "fp32", "cpu", 1)}


def test_attention_does_not_go_to_cudnn():
    torch.backends.cuda.enable_cudnn_sdp(True)
    devices.prepare_process(1)
    assert not torch.backends.cuda.cudnn_sdp_enabled()


def test_an_actor_trains_on_one_thread_whichever_calls_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace())
    actor, threads = Actor(), []
    actor.source, actor.worker = (
        [1],
        SimpleNamespace(run=lambda job, report: threads.append(threading.current_thread())),
    )
    for _ in range(2):
        (caller := threading.Thread(target=actor.run, args=([1], None, None))).start()
        caller.join()
    assert threads[0] is threads[1]


def test_a_full_gpu_stops_the_command_and_does_not_send_it_to_the_cpu(run, out, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr("bench.execution.launch.gpu_problem", lambda: "CUDA error: out of memory")
    result = run("--methods", "bert")
    assert (result.status, "CUDA_VISIBLE_DEVICES" in result.err, run_records(out)) == (2, True, {})


def test_a_cuda_error_names_the_flag_that_avoids_the_fast_path(run, cli, out, encoder_folder, processor, monkeypatch):
    def step(self, inputs):
        raise torch.AcceleratorError("CUDA error: an illegal memory access was encountered")

    processor(avx512_bf16=True)
    monkeypatch.setattr(FastLoop, "step", step)
    monkeypatch.setattr(executor.InlineExecutor, "_process_is_sound", True)
    monkeypatch.setattr(executor.InlineExecutor, "_run_in_new_process", lambda self, job: self.worker.run(job))
    failed = run("--methods", "bert")
    assert (failed.status, failed.err.count("add --plain"), executor.InlineExecutor._process_is_sound) == (1, 2, False)
    assert run("--methods", "bert", "--plain", "--precision", "auto").status == 0
    assert ways(out) == {("plain", "fp32", "cpu", 1)}
    assert run("--methods", "bert", "--plain", "--precision", "bf16").status == 2

    failed, plain = (cli("check", "--model", encoder_folder, *flags) for flags in ([], ["--plain"]))
    assert (failed.status, "add --plain" in failed.out) == (1, True)
    assert (plain.status, "in fp32 on the plain path" in plain.out) == (0, True)


@pytest.mark.parametrize("command", ["tune", "export"])
def test_every_command_that_trains_takes_the_plain_path_on_request(cli, task_file, out, command):
    arguments = {"tune": ["--methods", "bert", "--budget", 2], "export": ["bert"]}[command]
    result = cli(command, *arguments, "--task", task_file, "--out", out, "--executor", "inline", "--plain")
    assert (result.status, {path for path, *_ in ways(out)}) == (0, {"plain"}), result.err


def test_python_takes_the_plain_path_on_request(task_file, out):
    bench.run(task_file, "bert", seeds=1, out=out, executor="inline", plain=True)
    assert {path for path, *_ in ways(out)} == {"plain"}


def test_check_times_a_step_and_the_fever_table(cli, encoder_folder):
    result = cli("check", "--model", encoder_folder)
    assert result.status == 0, result.out
    for words in ("torch", "CPU:", "Fast against plain, tiny-bert", "A step of 32 rows", "The FEVER table", "is ready"):
        assert words in result.out


def test_check_names_each_failures_fix(cli, encoder_folder, wrong_gradients, monkeypatch):
    monkeypatch.setattr("bench.check.requires", lambda name: ["numpy<1", "absent-package>=2"])
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr("bench.check.gpu_problem", lambda index: "the driver is too old")
    result = cli("check", "--model", encoder_folder)
    failures = [line for line in result.out.splitlines() if line.startswith("FAILED")]
    assert result.status == 1
    for line, fix in zip(failures, ("pip install 'numpy<1'", "update the driver", "--plain"), strict=True):
        assert fix in line
    assert "note   absent-package is missing" in result.out
