"""Real local Rays, each started by the product in a process of its own."""

import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from tests.bench.execution.processes import assert_loopback_only, socket_tracer
from tests.support import ROOT, read_csv, run_python, run_records, save_classifier

SCRIPT = """
import os, sys
import torch
from bench.cli import main
from methods import FeatureBias, Generated, Generation, Method, register, register_bias
from bench.report import figures

def note(what):
    with open(os.environ["TEST_LOG"], "a") as log:
        print(what, file=log)

@register("where")
class Where(Method):
    def finish(self, trained):
        import ray
        from ray._raylet import AuthenticationMode, get_authentication_mode
        guarded = get_authentication_mode() == AuthenticationMode.TOKEN
        note(f"{os.getpid()} {','.join(map(str, ray.get_gpu_ids())) or 'cpu'} {guarded}")
        return {}

class Rows(Generation):
    def generate(self, rows, task, seed):
        import ray
        note(f"generation {len(ray.get_gpu_ids())} sees[{os.environ['CUDA_VISIBLE_DEVICES']}]")
        return Generated()

@register("generates")
class Generates(Method):
    def needs(self):
        return {"rows": Rows()}

@register_bias("counted")
class Counted(FeatureBias):
    def features(self, row):
        return [len(row.claim)]

    def fit_rows(self, rows, classes):
        import ray
        note(f"bias {len(ray.get_gpu_ids())}")
        return super().fit_rows(rows, classes)

@register("large")
class Large(Method):
    def prepare(self, rows, needed, seed):
        gpu = int(os.environ["CUDA_VISIBLE_DEVICES"])
        note(f"{seed} {gpu}")
        if os.environ["TEST_GPUS"].split(",")[gpu] == "full" or seed == 3:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return super().prepare(rows, needed, seed)

@register("dies")
class Dies(Method):
    def prepare(self, rows, needed, seed):
        if seed == 1:
            note("died")
            os._exit(9)
        return super().prepare(rows, needed, seed)

figures.draw = lambda verdict: {}
if os.environ.get("TEST_ONE_CORE"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
main()
"""


@pytest.fixture
def on_ray(tmp_path, task_file, spawn):
    def call(*arguments, env=None, wrapper=None):
        """With a `wrapper`, even an empty one, it starts a new Python. Otherwise it forks, which spares the imports."""
        home = tmp_path / "home"
        home.mkdir()
        (tmp_path / "sweep.py").write_text(SCRIPT)
        (tmp_path / "tasks.py").write_text("raise SystemExit('the user module was imported')")
        environment = {"HOME": str(home), "TEST_LOG": str(tmp_path / "log")} | (env or {})
        command = "sweep.py", "run", "--task", task_file, "--out", tmp_path / "ray", *arguments
        if wrapper is None:
            forked = spawn(*command, env=environment)
            result = SimpleNamespace(returncode=forked.status(), stdout=forked.output, stderr=forked.output)
        else:
            result = run_python(*command, cwd=tmp_path, env=environment, wrapper=wrapper)
        assert not list(home.glob("*ray*"))
        return result

    return call


def noted(tmp_path):
    return [line.split() for line in (tmp_path / "log").read_text().splitlines()]


def assert_same_logits(out, of_ray, at_least):
    stored = list(out.glob("runs/stages/*/logits/*.npz"))
    assert len(stored) >= at_least
    for path in stored:
        with np.load(path) as inline, np.load(of_ray / path.relative_to(out)) as distributed:
            assert all(np.array_equal(inline[head], distributed[head]) for head in inline)


def test_ray_gives_the_inline_logits_on_reused_workers_and_talks_to_loopback_only(
    on_ray, run, cli, task_file, out, tmp_path, registry
):
    trace = tmp_path / "trace"
    tracer = socket_tracer(trace)
    long_folder = tmp_path / ("t" * 80)  # too long for a socket's path
    long_folder.mkdir()
    method, bias = (shutil.copy(ROOT / "examples" / name, tmp_path) for name in ("poe_ce.py", "length_bias.py"))
    both = "--seeds", 3, "--methods", f"eda,poe-temps,clever,{method}", "--set", f"poe-ce.bias={bias}"
    arguments = *both, "--methods", "where", "--keep-weights"
    result = on_ray(*arguments, wrapper=tracer, env={"TMPDIR": str(long_folder)})
    assert result.returncode == 0, result.stderr

    assert run(*both).status == 0
    assert_same_logits(out, tmp_path / "ray", at_least=19)

    exported = cli("export", method, "--bias", bias, "--task", task_file, "--out", tmp_path / "ray")
    assert "Nothing to train" in exported.out
    assert "its predictions are those scored in the table" in exported.out

    slots = int(re.search(r"on Ray, (\d+) at a time", result.stdout)[1])
    assert len({process for process, _, _ in noted(tmp_path)}) <= slots
    assert {guarded for _, _, guarded in noted(tmp_path)} == {"True"}
    if tracer:
        assert_loopback_only(trace)


def test_each_worker_keeps_one_gpu_to_itself_from_a_task_to_a_repair(
    on_ray, run, task_file, encoder_folder, out, tmp_path
):
    other = task_file.with_name("villages.toml")
    classifier = save_classifier(tmp_path / "mine", ["refutes", "supports"])
    repair = task_file.read_text().replace(str(encoder_folder), str(classifier))
    other.write_text(repair.replace("epochs = 1", "epochs = 2"))
    flags = "--seeds", 3, "--methods", "where,afr,clever"
    result = on_ray(*flags, "--task", f"{task_file},{other}", env={"TEST_GPUS": "free,free"})
    steps = sorted(record["steps"] for record in run_records(tmp_path / "ray").values())
    assert steps == [0] * 6 + [4] * 3 + [5] * 9 + [10] * 6, result.stderr
    assert "2 at a time, each on one GPU" in result.stdout, result.stderr
    pairs = {(process, gpu) for process, gpu, _ in noted(tmp_path)}
    assert {gpu for _, gpu in pairs} <= {"0", "1"}
    assert len(pairs) == len({process for process, _ in pairs}) == len({gpu for _, gpu in pairs})

    assert run("--task", other, "--methods", "afr,clever").status == 0
    assert_same_logits(out, tmp_path / "ray", at_least=3)


def test_a_stage_that_loses_three_workers_fails_alone_and_a_generation_or_linear_model_holds_no_gpu(on_ray, tmp_path):
    result = on_ray("--seeds", 2, "--methods", "dies,generates,counted-only", env={"TEST_GPUS": "free"})
    assert sorted(noted(tmp_path)) == [["bias", "0"], *[["died"]] * 3, ["generation", "0", "sees[]"]]
    assert "on 1 GPU (Mock)" in result.stdout
    assert result.returncode == 1
    assert "dies seed 1 failed. Its worker was lost, in each of 3 attempts" in result.stderr
    assert len(run_records(tmp_path / "ray")) == 8
    seeds = {row["method"]: row["n_seeds"] for row in read_csv(tmp_path / "ray/towns/summary.csv")}
    assert (seeds["bert"], seeds["dies"]) == ("2", "1")


def test_a_stage_moves_off_a_full_gpu_and_one_that_fits_nowhere_fails_once(on_ray, tmp_path):
    result = on_ray("--seeds", 3, "--methods", "large", env={"TEST_GPUS": "full,free"})
    assert result.returncode == 1
    (error,) = [line for line in result.stderr.splitlines() if line.startswith("Error")]
    assert "large seed 3 failed. It was tried on 2 GPUs. It ran out of memory" in error
    assert "CUDA_VISIBLE_DEVICES" in error
    assert len(run_records(tmp_path / "ray")) == 8
    attempts = noted(tmp_path)
    assert sorted(seed for seed, gpu in attempts if gpu == "1") == ["1", "2", "3"]
    assert attempts.count(["3", "0"]) == 1


def test_without_a_usable_gpu_a_sweep_gets_the_cores_that_it_may_use_and_an_estimate(on_ray, tmp_path):
    result = on_ray("--seeds", 1, "--methods", "where", env={"TEST_GPUS": "old", "TEST_ONE_CORE": "1"})
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("so training runs on the CPU") == 1
    assert re.search("Estimated time: .* on 1 CPU core ", result.stdout)
    assert [gpu for _, gpu, _ in noted(tmp_path)] == ["cpu"]
