"""Stages on Ray: long-lived workers, as many as the nodes hold, and replaced when they are lost.

The workers are actors. A plain task's process is either thrown away after using a GPU, which costs an import of
torch for each stage, or reused with a GPU other than the one that CUDA already chose.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from bench.execution.actor import Actor
from bench.execution.capacity import Shape, choose_shape, may_grow
from bench.execution.executor import POLL_SECONDS, Report
from bench.execution.joining import joined_cluster
from bench.execution.local_ray import local_ray
from bench.execution.parcels import Porter
from bench.execution.worker import Failure, Job, Result, Worker
from tasks.errors import InputError, first_line

_SURVEY_SECONDS = 5  # between looks at the cluster's nodes
_SLOW_START_SECONDS = 60
_SECONDS_WITHOUT_NODES = 300  # time for a lost node to come back
_FAILED_STARTS = 3


class RayExecutor:
    def __init__(self, *, local: bool) -> None:
        self.local, self.porter = local, None if local else Porter()
        self.shape, self.slots, self.description = Shape(), 0, ""
        self.worker: Worker | None = None
        # A job goes only to a worker that has answered, so none is stuck behind a busy or missing node.
        self.starting: dict[Any, Any] = {}
        self.idle: list[Any] = []
        self.running: dict[Any, tuple[str, Any]] = {}

    def take_on(
        self, worker: Worker, stages: int, parameters: int, runs_per_gpu: int, note: Callable[[str], None]
    ) -> None:
        """Get ready for an agenda, keeping the last one's workers if they suit it."""
        import ray

        shape = choose_shape(parameters, runs_per_gpu, stages, local=self.local)
        self._dismiss([actor for _, actor in self.running.values()])  # left by an agenda that ended in an error
        self.running = {}
        if shape != self.shape:
            self._dismiss([*self.idle, *self.starting.values()])
            self.idle, self.starting = [], {}
        if not (self.worker and self.worker.experiment is worker.experiment):
            self.worker, self.stored_worker = worker, ray.put(worker)
        self.shape, self.note, self.grows = shape, note, may_grow()
        self.failed_starts, self.said_waiting, self.last_busy = 0, False, time.monotonic()
        self._survey()
        self.slots = max(1, min(self.capacity, stages))
        pace = "as many at a time as the autoscaler allows" if self.grows else f"{self.slots} at a time"
        self.description = f"on {'Ray' if self.local else 'the Ray cluster'}, {pace}, {shape.placement}"

    def has_room(self) -> bool:
        return bool(self.idle)

    def start(self, job: Job) -> None:
        assert self.worker
        luggage = self.porter and self.porter.luggage(self.worker.experiment.encoder, job.work)
        actor = self.idle.pop()
        self.running[actor.run.remote([self.stored_worker], job, luggage)] = job.key, actor

    def wait(self, report: Report, unfinished: int) -> tuple[str, Result] | None:
        import ray

        self._staff(unfinished)
        if not (pending := [*self.running, *self.starting]):
            time.sleep(POLL_SECONDS)
        elif not (ended := ray.wait(pending, timeout=POLL_SECONDS)[0]):
            self._poll(report)
        elif ended[0] in self.running:
            return self._collect(ended[0])
        else:
            self._welcome(ended[0])
        return None

    def _survey(self) -> None:
        self.capacity, self.surveyed = self.shape.capacity(), time.monotonic()

    def _staff(self, unfinished: int) -> None:
        import ray

        if time.monotonic() > self.surveyed + _SURVEY_SECONDS:
            self._survey()
        working = len(self.idle) + len(self.running)
        self.slots = max(1, working, min(self.capacity, unfinished))
        # Workers that no node has room for are what makes an autoscaler add nodes.
        wanted = min(unfinished, 2 * self.capacity + 1 if self.grows else self.capacity)
        if self.failed_starts < _FAILED_STARTS:
            for _ in range(wanted - working - len(self.starting)):
                # One thread answers `progress`.
                self._await(ray.remote(Actor).options(max_concurrency=2, **self.shape.options).remote())
        while self.starting and working + len(self.starting) > unfinished:
            self._dismiss([self.starting.popitem()[1]])
        if working:
            self.said_waiting, self.last_busy = False, time.monotonic()
        else:
            self._explain_waiting()

    def _explain_waiting(self) -> None:
        waited, need = time.monotonic() - self.last_busy, self.shape.need
        if self.failed_starts >= _FAILED_STARTS and not self.starting:
            raise InputError(f"Workers cannot start: {self.start_error}. Every node needs this package's dependencies.")
        if not (self.capacity or self.grows) and waited > _SECONDS_WITHOUT_NODES:
            raise InputError(f"No node with {need} is left. Finished stages are stored, and the same command resumes.")
        if not self.said_waiting and (not self.capacity or waited > _SLOW_START_SECONDS):
            self.said_waiting = True
            if self.capacity:
                self.note(f"Waiting for a worker with {need}. Other jobs may be using the cluster.")
            else:
                self.note(f"Waiting for {'the autoscaler to add ' * self.grows}a node with {need}.")

    def _await(self, actor: Any) -> None:
        self.starting[actor.progress.remote()] = actor

    def _welcome(self, answer: Any) -> None:
        import ray

        actor = self.starting.pop(answer)
        try:
            ray.get(answer)
        except ray.exceptions.RayError as error:
            self._dismiss([actor])
            if isinstance(error, ray.exceptions.RuntimeEnvSetupError) or getattr(error, "actor_init_failed", False):
                self.failed_starts += 1
                self.start_error = str(error).strip().rpartition("\n")[2].rstrip(".")
        else:
            self.idle.append(actor)

    def _collect(self, answer: Any) -> tuple[str, Result]:
        import ray

        key, actor = self.running.pop(answer)
        try:
            result = ray.get(answer)
        except ray.exceptions.RayTaskError as error:  # before the stage began, as in loading a plug-in there
            result = Failure(f"Its worker could not take it on: {first_line(error.cause)}", str(error))
        except ray.exceptions.RayError as error:
            killed = isinstance(error, ray.exceptions.OutOfMemoryError)
            cause = "Ray stopped its worker, as the node ran out of memory" if killed else "Its worker was lost"
            result = Failure(cause, str(error), lost=True)
            while self.idle:  # they may have been on the same node
                self._await(self.idle.pop())
        # A CUDA error outlasts its stage, and would fail every later one.
        if isinstance(result, Failure) and (result.lost or self.shape.runs_per_gpu):
            self._dismiss([actor])
        else:
            self.idle.append(actor)
        return key, result

    def _poll(self, report: Report) -> None:
        import ray

        try:
            shares = ray.get([actor.progress.remote() for _, actor in self.running.values()], timeout=POLL_SECONDS)
        except ray.exceptions.RayError:  # busy, or dead: `wait` finds out which
            return
        for share in shares:
            for key, done in share.items():
                report(key, done)

    def _dismiss(self, actors: list[Any]) -> None:
        import ray

        for actor in actors:
            ray.kill(actor)


@contextmanager
def ray_executor(address: str | None) -> Iterator[RayExecutor]:
    """Workers end with the connection that made them."""
    # Not Ray's own count of GPUs: a CPU build of torch can use none.
    with joined_cluster(address) if address else local_ray(gpus=torch.cuda.device_count()):
        yield RayExecutor(local=not address)
