"""Long-lived Ray workers of one shape: as many as the nodes hold, and replaced when they are lost.

The workers are actors. A plain task's process is either thrown away after using a GPU, which costs an import of
torch for each stage, or reused with a GPU other than the one that CUDA already chose.

A worker on a barred GPU stays, and is idle. If it were stopped, Ray would give its GPU to the next one.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from bench.execution.forecast import Hardware
from bench.execution.ray.actor import Actor
from bench.execution.ray.capacity import Shape, gpu_counts, may_grow
from bench.execution.ray.gpus import Gpu, GpuRoster
from bench.execution.worker import Failure, Result
from bench.models.devices import OTHER_GPUS, gpu_fix
from tasks.errors import InputError, first_line

_SURVEY_SECONDS = 5  # between looks at the cluster's nodes
_SLOW_START_SECONDS = 60
_MINUTES_WITHOUT_NODES = 5  # time for a lost node to come back
_MINUTES_FOR_AUTOSCALER = 60
_FAILED_STARTS = 3


class Pool:
    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        # A job goes only to a worker that has answered, so none is stuck behind a busy or missing node.
        self.starting: dict[Any, Any] = {}
        self.idle: list[Any] = []
        self.running: dict[Any, tuple[str, Any]] = {}
        self.roster = GpuRoster()
        self.gpu_of: dict[Any, Gpu] = {}  # by the worker
        self.hardware: Hardware | None = None  # of one worker

    @property
    def slots(self) -> int:
        """How many stages it can run at once."""
        return max(1, self.capacity - len(self.roster.barred) * self.shape.runs_per_gpu)

    def begin(self, note: Callable[[str], None]) -> None:
        """Get ready for a sweep."""
        _kill(actor for _, actor in self.running.values())  # left by a sweep that ended in an error
        self.running, self.note, self.grows = {}, note, may_grow()
        self.failed_starts, self.last_busy = 0, time.monotonic()
        self.roster.failed_on.clear()
        self._survey()

    def close(self) -> None:
        _kill([*self.idle, *self.starting.values(), *(actor for _, actor in self.running.values())])

    def free_for(self, key: str) -> list[Any]:
        """The idle workers on which that stage may start."""
        return [actor for actor in self.idle if actor not in self.gpu_of or self.roster.allows(self.gpu_of[actor], key)]

    def start(self, key: str, *arguments: object) -> None:
        self.idle.remove(actor := self.free_for(key)[-1])
        self.running[actor.run.remote(*arguments)] = key, actor

    def resize(self, unfinished: int) -> None:
        """Ask for as many workers as the unfinished stages could use."""
        import ray

        if time.monotonic() > self.surveyed + _SURVEY_SECONDS:
            self._survey()
        barred = self.roster.barred
        parked = sum(self.gpu_of.get(actor) in barred for actor in self.idle)
        working = len(self.idle) - parked + len(self.running)
        # Workers that no node has room for are what makes an autoscaler add nodes.
        wanted = min(unfinished, (2 * self.capacity + 1 if self.grows else self.capacity) - parked)
        if self.failed_starts < _FAILED_STARTS:
            for _ in range(wanted - working - len(self.starting)):
                # One thread answers `progress`.
                self._await(ray.remote(Actor).options(max_concurrency=2, **self.shape.options).remote())
        while self.starting and working + len(self.starting) > unfinished:
            _kill([self.starting.popitem()[1]])
        if working or not unfinished:
            self.last_busy = time.monotonic()
        else:
            self._explain_waiting()

    def mark_ready(self, answer: Any) -> None:
        import ray

        actor = self.starting.pop(answer)
        try:
            gpu, hardware, problem = ray.get(answer)
        except ray.exceptions.RayError as error:
            _kill([actor])
            if isinstance(error, ray.exceptions.RuntimeEnvSetupError) or getattr(error, "actor_init_failed", False):
                self.failed_starts += 1
                self.start_error = str(error).strip().rpartition("\n")[2].rstrip(".")
            return
        self.idle.append(actor)
        self.hardware = self.hardware or hardware
        if gpu:
            self.gpu_of[actor] = gpu
            self._survey()  # its node may be new
        if gpu and problem:
            self.roster.unusable[gpu] = problem
            if not self.roster.has_only_unusable:
                self.note(f"{gpu} gets no stages, since torch cannot use it ({problem}). {gpu_fix(problem)}.")

    def collect(self, answer: Any) -> tuple[str, Result]:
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
        if isinstance(result, Failure) and result.gpu_fault and (gpu := self.gpu_of.get(actor)):
            result = self._after_gpu_fault(key, gpu, result)
        # A CUDA error or a broken capture outlasts its stage, and would fail every later one.
        if isinstance(result, Failure) and (result.lost or self.shape.runs_per_gpu):
            _kill([actor])
        else:
            self.idle.append(actor)
        return key, result

    def _after_gpu_fault(self, key: str, gpu: Gpu, failure: Failure) -> Failure:
        tried = 1 + len(self.roster.failed_on.get(key, ()))
        if not self.roster.note_failure(gpu, key):
            return replace(failure, cause=f"It was tried on {tried} GPUs. {failure.cause}") if tried > 1 else failure
        self.note(f"{gpu} gets no more stages, unless this one fails on every GPU. Next time, {OTHER_GPUS}.")
        cause = f"{gpu} ran out of memory" if failure.gpu_fault == "memory" else f"CUDA failed on {gpu}"
        return replace(failure, cause=cause, moves=True)

    def _survey(self) -> None:
        self.roster.counts = gpu_counts() if self.shape.runs_per_gpu else {}
        self.capacity, self.surveyed = self.shape.capacity(), time.monotonic()

    def _await(self, actor: Any) -> None:
        self.starting[actor.ready.remote()] = actor

    def _explain_waiting(self) -> None:
        waited, need = time.monotonic() - self.last_busy, self.shape.need
        if self.failed_starts >= _FAILED_STARTS and not self.starting:
            raise InputError(f"Workers cannot start: {self.start_error}. Every node needs this package's dependencies.")
        patience = _MINUTES_FOR_AUTOSCALER if self.grows else _MINUTES_WITHOUT_NODES
        if not self.capacity and waited > 60 * patience:
            raise InputError(
                f"No node with {need} came in {patience} minutes. "
                "Finished stages are stored, and the same command resumes."
            )
        if not self.capacity or waited > _SLOW_START_SECONDS:
            if self.capacity:
                self.note(f"Waiting for a worker with {need}. Other jobs may be using the cluster.")
            elif self.grows:
                self.note(f"Waiting for the autoscaler to add a node with {need}.")
            else:
                self.note(f"Waiting for a node with {need}.")


def _kill(actors: Iterable[Any]) -> None:
    import ray

    for actor in actors:
        ray.kill(actor)
