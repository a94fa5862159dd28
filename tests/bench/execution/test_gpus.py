"""Which GPU gets which stage, with a mock Ray whose workers end each stage in one turn."""

import sys
from collections import Counter
from types import SimpleNamespace

import pytest

from bench.execution.ray import actor as ray_actor
from bench.execution.ray import pool as ray_pool
from bench.execution.ray.actor import Readiness
from bench.execution.ray.capacity import Shape
from bench.execution.ray.gpus import Gpu, GpuRoster
from bench.execution.worker import Failure

FULL = Failure("It ran out of memory", "", gpu_fault="memory")


@pytest.fixture
def sweep(monkeypatch):
    """Run stages of the given sizes on GPUs with the given free memory. None stands for an unusable GPU."""

    def run(memory, sizes, runs_per_gpu=1):
        vacant, attempts = [index for index in range(len(memory)) for _ in range(runs_per_gpu)], []

        class Actor:
            def __init__(self):
                self.index = vacant.pop(0)
                problem = "no kernel image" if memory[self.index] is None else ""
                readiness = Readiness(Gpu("node", str(self.index)), None, problem)
                self.ready = SimpleNamespace(remote=lambda: lambda: readiness)
                self.run = SimpleNamespace(remote=self.train)

            def train(self, key):
                attempts.append((key, self.index))
                return lambda: "done" if sizes[key] <= memory[self.index] else FULL

        ray = SimpleNamespace(get=lambda answer: answer(), kill=lambda actor: vacant.insert(0, actor.index))
        ray.remote = lambda cls: SimpleNamespace(options=lambda **options: SimpleNamespace(remote=Actor))
        ray.nodes = lambda: [{"Alive": True, "NodeID": "node", "Labels": {}, "Resources": {"GPU": len(memory)}}]
        monkeypatch.setitem(sys.modules, "ray", ray)

        pool, waiting, results, notes = ray_pool.Pool(Shape(runs_per_gpu)), list(range(len(sizes))), {}, []
        pool.begin(notes.append)
        for _ in range(100):
            pool.resize(len(waiting))
            for answer in list(pool.starting):
                pool.mark_ready(answer)
            for key in list(waiting):
                if pool.free_for(key):
                    waiting.remove(key)
                    pool.start(key, key)
            for key, result in map(pool.collect, list(pool.running)):
                if result != "done" and result.moves:
                    waiting.insert(0, key)
                else:
                    results[key] = result
        assert not waiting
        failed = {key: result.cause for key, result in results.items() if result != "done"}
        return SimpleNamespace(failed=failed, attempts=attempts, notes=notes, use=Counter(gpu for _, gpu in attempts))

    return run


@pytest.mark.parametrize("runs_per_gpu", [1, 2])
@pytest.mark.parametrize("stages", [1, 9])
def test_a_full_or_unusable_gpu_gets_no_more_stages(sweep, stages, runs_per_gpu):
    ended = sweep([0, None, 0, 8], [4] * stages, runs_per_gpu)
    assert not ended.failed
    assert ended.use[3] == stages
    assert ended.use[1] == 0 < ended.use[0] <= runs_per_gpu
    assert any("CUDA_VISIBLE_DEVICES" in note for note in ended.notes)


def test_a_stage_that_is_too_big_tries_each_gpu_once_and_bars_none(sweep):
    ended = sweep([8, 8, 8], [9] + [4] * 12)
    assert ended.failed == {0: "It was tried on 3 GPUs. It ran out of memory"}
    assert sorted(gpu for key, gpu in ended.attempts if key == 0) == [0, 1, 2]
    assert {gpu for _, gpu in ended.attempts[-6:]} == {0, 1, 2}


def test_a_stage_that_is_too_big_takes_no_other_with_it(sweep):
    assert sweep([0, 8], [9, 4, 4, 9, 4]).failed.keys() == {0, 3}


def test_stages_that_fit_nowhere_all_end(sweep):
    ended = sweep([2, 2, None], [4] * 5)
    assert (len(ended.failed), len(ended.attempts)) == (5, 10)


def test_the_gpus_of_a_lost_node_do_not_count():
    roster = GpuRoster({"new": 1}, {Gpu("lost", "0"): "no kernel image"})
    assert not roster.has_only_unusable
    assert roster.allows(Gpu("new", "0"), "stage")


def test_a_worker_reports_a_gpu_that_cublas_finds_full(monkeypatch):
    def measure(device):
        raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")

    monkeypatch.setattr(ray_actor, "gpu_problem", lambda: "")
    monkeypatch.setattr(ray_actor, "measure_hardware", measure)
    assert "ALLOC_FAILED" in ray_actor.Actor()._try(Gpu("node", "0")).problem
