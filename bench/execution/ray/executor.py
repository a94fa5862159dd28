"""Stages on Ray. Those that need no GPU have workers of their own, so that they keep none waiting."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import torch

from bench.execution.executor import POLL_SECONDS, Report
from bench.execution.forecast import Hardware
from bench.execution.ray.capacity import Shape, choose_shapes, cpu_shape
from bench.execution.ray.joining import joined_cluster
from bench.execution.ray.local_ray import local_ray
from bench.execution.ray.pool import Pool
from bench.execution.ray.transfer import FileSender
from bench.execution.worker import Result, Worker
from bench.models.devices import cpu_fallback_note, driver_works, means_full
from bench.planning.stages import Stage
from bench.stages.job import Job
from tasks import InputError


class RayExecutor:
    def __init__(self, *, local: bool) -> None:
        self.local, self.sender = local, None if local else FileSender()
        self.worker: Worker | None = None
        self.pools: dict[Shape, Pool] = {}
        self.gave_up_gpus = False

    def take_on(self, worker: Worker, stages: Sequence[Stage], parameters: int, note: Callable[[str], None]) -> None:
        """Get ready for a sweep, keeping the last one's workers if they suit it."""
        import ray

        self.note, wishes = note, (parameters, worker.machine.runs_per_gpu, worker.machine.threads)
        self.cpu_shape = partial(cpu_shape, *wishes, local=self.local)
        gpu_stages = sum(stage.uses_gpu for stage in stages)
        counts = gpu_stages, len(stages) - gpu_stages
        self._use((self.cpu_shape(),) * 2 if self.gave_up_gpus else choose_shapes(*wishes, *counts, local=self.local))
        if worker != self.worker:
            self.worker, self.stored_worker = worker, ray.put(worker)
        slots = max(1, min(self.main.slots, [*map(self._pool, stages)].count(self.main)))
        pace = "as many at a time as the autoscaler allows" if self.main.grows else f"{slots} at a time"
        self.description = f"on {'Ray' if self.local else 'the Ray cluster'}, {pace}, {self.main.shape.placement}"

    @property
    def hardware(self) -> Hardware | None:
        shape, slots = self.main.shape, self.main.slots
        count = math.ceil(slots / shape.runs_per_gpu) if shape.runs_per_gpu else slots * shape.cores
        return self.main.hardware and replace(self.main.hardware, count=count)

    def has_room(self, stage: Stage) -> bool:
        return bool(self._pool(stage).free_for(stage.key))

    def start(self, job: Job) -> None:
        assert self.worker
        files = self.sender and self.sender.files_for(job.stage.encoder or self.worker.experiment.encoder, job.stage)
        self._pool(job.stage).start(job.stage.key, [self.stored_worker], job, files)

    def wait(self, report: Report, unfinished: Sequence[Stage]) -> tuple[str, Result] | None:
        import ray

        if self.main.roster.has_only_unusable and not any(pool.running for pool in self.pools.values()):
            self.note(cpu_fallback_note(max(self.main.roster.unusable.values(), key=means_full)))
            self.gave_up_gpus = True
            self._use((self.cpu_shape(),) * 2)
        counts = Counter(map(self._pool, unfinished))
        for pool in self.pools.values():
            pool.resize(counts[pool])
        pending = {answer: pool for pool in self.pools.values() for answer in (*pool.running, *pool.starting)}
        if not pending:
            time.sleep(POLL_SECONDS)
        elif not (ended := ray.wait(list(pending), timeout=POLL_SECONDS)[0]):
            self._poll(report)
        elif ended[0] in pending[ended[0]].running:
            return pending[ended[0]].collect(ended[0])
        else:
            pending[ended[0]].mark_ready(ended[0])
        return None

    def _use(self, shapes: Sequence[Shape]) -> None:
        """Keep a pool of each of the two shapes: for the stages that can use a GPU, and for the others."""
        for shape in self.pools.keys() - set(shapes):
            self.pools.pop(shape).close()
        self.main, self.without_gpu = (self.pools.setdefault(shape, Pool(shape)) for shape in shapes)
        for pool in self.pools.values():
            pool.begin(self.note)

    def _pool(self, stage: Stage) -> Pool:
        return self.main if stage.uses_gpu else self.without_gpu

    def _poll(self, report: Report) -> None:
        import ray

        try:
            asked = [actor.progress.remote() for pool in self.pools.values() for _, actor in pool.running.values()]
            answers = ray.get(asked, timeout=POLL_SECONDS)
        except ray.exceptions.RayError:  # busy, or dead: `wait` finds out which
            return
        for answer in answers:
            for key, progress in answer.items():
                report(key, progress)


@contextmanager
def ray_executor(address: str | None) -> Iterator[RayExecutor]:
    """Workers end with the connection that made them."""
    if not find_spec("ray"):
        raise InputError("Ray is not installed. Install it, or pass --executor inline.")
    # Not Ray's own count of GPUs: a CPU build of torch can use none, and nor can one that is newer than the driver.
    with joined_cluster(address) if address else local_ray(gpus=torch.cuda.device_count() if driver_works() else 0):
        yield RayExecutor(local=not address)
