"""Stages on Ray: one long-lived worker for each GPU, or else for each core.

The workers are actors. A plain task's process is either thrown away after using a GPU, which costs an import of
torch for each stage, or reused with a GPU other than the one that CUDA already chose.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from bench.execution.executor import Report
from bench.execution.local_ray import local_ray
from bench.execution.worker import Failure, Job, Result, Worker
from tasks.errors import first_line

_POLL_SECONDS = 1.0
_WORKER_BYTES = 2**30
_BYTES_PER_PARAMETER = 40  # weights, gradients, two moments, and activations at the usual batch size


class _Actor:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.share: dict[str, float] = {}

    def run(self, job: Job) -> Result:
        def report(share: float) -> None:
            self.share = {job.key: share}

        return self.worker.run(job, report)

    def progress(self) -> dict[str, float]:
        return self.share


class RayExecutor:
    def __init__(self, worker: Worker, stages: int, parameters: int) -> None:
        import ray

        resources = ray.cluster_resources()
        if gpus := int(resources.get("GPU", 0)):
            capacity, each, unit = gpus, {"num_gpus": 1, "num_cpus": 0}, "GPU"
        else:
            fitting = int(resources["memory"] // (_WORKER_BYTES + _BYTES_PER_PARAMETER * parameters))
            capacity, each, unit = max(1, min(int(resources["CPU"]), fitting)), {"num_cpus": 1}, "CPU core"
        self.slots = min(capacity, stages)
        self.description = f"on Ray, {self.slots} at a time, each on one {unit}"
        self.actor_class: Any = ray.remote(_Actor).options(max_concurrency=2, **each)  # one thread answers `progress`
        self.worker = ray.put(worker)
        self.idle: list[Any] = [self.actor_class.remote(self.worker) for _ in range(self.slots)]
        self.running: dict[Any, tuple[str, Any]] = {}

    def start(self, job: Job) -> None:
        actor = self.idle.pop()
        self.running[actor.run.remote(job)] = job.key, actor

    def wait(self, report: Report) -> tuple[str, Result]:
        import ray

        while not (ended := ray.wait(list(self.running), timeout=_POLL_SECONDS)[0]):
            self._poll(report)
        key, actor = self.running.pop(ended[0])
        try:
            result = ray.get(ended[0])
        except ray.exceptions.RayError as error:
            result = Failure(f"Its worker was lost, perhaps for lack of memory ({first_line(error)})", str(error))
        if isinstance(result, Failure):  # a CUDA error outlasts its stage, and would fail every later one
            ray.kill(actor)
            actor = self.actor_class.remote(self.worker)
        self.idle.append(actor)
        return key, result

    def _poll(self, report: Report) -> None:
        import ray

        try:
            shares = ray.get([actor.progress.remote() for _, actor in self.running.values()], timeout=_POLL_SECONDS)
        except ray.exceptions.RayError:  # still starting, or dead: `wait` finds out which
            return
        for share in shares:
            for key, done in share.items():
                report(key, done)


@contextmanager
def ray_executor(worker: Worker, stages: int, parameters: int) -> Iterator[RayExecutor]:
    with local_ray(gpus=torch.cuda.device_count()):  # not Ray's own count: a CPU build of torch can use none
        yield RayExecutor(worker, stages, parameters)
