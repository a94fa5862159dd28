"""Stages on Ray. Those that need no GPU have workers of their own, so that they keep none waiting."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec

import torch

from bench.execution.capacity import Shape, choose_shapes
from bench.execution.executor import POLL_SECONDS, Report
from bench.execution.joining import joined_cluster
from bench.execution.local_ray import local_ray
from bench.execution.ray_pool import Pool
from bench.execution.transfer import FileSender
from bench.execution.worker import Job, Result, Worker
from bench.models.devices import driver_works
from bench.planning.plan import Stage, uses_encoder
from methods import Generation, Method
from tasks import InputError


class RayExecutor:
    def __init__(self, *, local: bool) -> None:
        self.local, self.sender = local, None if local else FileSender()
        self.worker: Worker | None = None
        self.pools: dict[Shape, Pool] = {}

    def take_on(
        self, worker: Worker, stages: Sequence[Stage], parameters: int, runs_per_gpu: int, note: Callable[[str], None]
    ) -> None:
        """Get ready for a sweep, keeping the last one's workers if they suit it."""
        import ray

        gpu_stages = sum(_uses_gpu(stage.work) for stage in stages)
        shapes = choose_shapes(
            parameters, runs_per_gpu, worker.threads, gpu_stages, len(stages) - gpu_stages, local=self.local
        )
        for shape in self.pools.keys() - set(shapes):
            self.pools.pop(shape).close()
        self.main, self.without_gpu = (self.pools.setdefault(shape, Pool(shape)) for shape in shapes)
        counts = self._counts(stages)
        for pool in self.pools.values():
            pool.begin(counts[pool], note)
        if worker != self.worker:
            self.worker, self.stored_worker = worker, ray.put(worker)
        self.slots, self.on_gpu = self.main.slots, bool(self.main.shape.runs_per_gpu)
        pace = "as many at a time as the autoscaler allows" if self.main.grows else f"{self.slots} at a time"
        self.description = f"on {'Ray' if self.local else 'the Ray cluster'}, {pace}, {self.main.shape.placement}"

    def has_room(self, stage: Stage) -> bool:
        return bool(self._pool(stage.work).idle)

    def start(self, job: Job) -> None:
        assert self.worker
        files = self.sender and self.sender.files_for(job.encoder or self.worker.experiment.encoder, job.work)
        self._pool(job.work).start(job.key, [self.stored_worker], job, files)

    def wait(self, report: Report, unfinished: Sequence[Stage]) -> tuple[str, Result] | None:
        import ray

        counts = self._counts(unfinished)
        for pool in self.pools.values():
            pool.resize(counts[pool])
        self.slots = self.main.slots
        pending = {answer: pool for pool in self.pools.values() for answer in (*pool.running, *pool.starting)}
        if not pending:
            time.sleep(POLL_SECONDS)
        elif not (ended := ray.wait(list(pending), timeout=POLL_SECONDS)[0]):
            self._poll(report)
        elif ended[0] in pending[ended[0]].running:
            return pending[ended[0]].collect(ended[0])
        else:
            pending[ended[0]].welcome(ended[0])
        return None

    def _pool(self, work: Method | Generation) -> Pool:
        return self.main if _uses_gpu(work) else self.without_gpu

    def _counts(self, stages: Sequence[Stage]) -> Counter[Pool]:
        return Counter(self._pool(stage.work) for stage in stages)

    def _poll(self, report: Report) -> None:
        import ray

        try:
            asked = [actor.progress.remote() for _, actor in self.main.running.values()]
            answers = ray.get(asked, timeout=POLL_SECONDS)
        except ray.exceptions.RayError:  # busy, or dead: `wait` finds out which
            return
        for answer in answers:
            for key, progress in answer.items():
                report(key, progress)


def _uses_gpu(work: Method | Generation) -> bool:
    return work.uses_gpu if isinstance(work, Generation) else uses_encoder(work)


@contextmanager
def ray_executor(address: str | None) -> Iterator[RayExecutor]:
    """Workers end with the connection that made them."""
    if not find_spec("ray"):
        raise InputError("Ray is not installed. Install it, or pass --executor inline.")
    # Not Ray's own count of GPUs: a CPU build of torch can use none, and nor can one that is newer than the driver.
    with joined_cluster(address) if address else local_ray(gpus=torch.cuda.device_count() if driver_works() else 0):
        yield RayExecutor(local=not address)
