"""What the scheduler asks of an executor, and the one that needs no Ray."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from typing import Protocol

from bench.execution.forecast import Hardware, measure_hardware
from bench.execution.worker import Failure, Result, Worker
from bench.planning.stages import Stage
from bench.stages.job import Job, Progress
from methods.pretrained.devices import best_device

POLL_SECONDS = 0.5
Report = Callable[[str, Progress], None]
"""Called with a running stage's key and how far it has come."""


class Executor(Protocol):
    description: str

    @property
    def hardware(self) -> Hardware | None:
        """What the trainings run on, once that is known."""

    def has_room(self, stage: Stage) -> bool:
        """Whether that stage's job would start now."""

    def start(self, job: Job) -> None:
        """Called only while it has room."""

    def wait(self, report: Report, unfinished: Sequence[Stage]) -> tuple[str, Result] | None:
        """The key and result of a job that has ended, or None after a moment. The `unfinished` could use a worker."""


class InlineExecutor:
    description = "in this process"
    _process_is_sound = True  # after a broken capture or a CUDA error, each job gets a new process

    def __init__(self, worker: Worker) -> None:
        self.worker, hardware = worker, measure_hardware(best_device())
        self.hardware = replace(hardware, count=worker.machine.threads) if hardware.kind == "cpu" else hardware
        self.job: Job | None = None

    def has_room(self, stage: Stage) -> bool:
        return self.job is None

    def start(self, job: Job) -> None:
        self.job = job

    def wait(self, report: Report, unfinished: Sequence[Stage]) -> tuple[str, Result] | None:
        job, self.job = self.job, None
        if job is None:
            time.sleep(POLL_SECONDS)
            return None
        if not InlineExecutor._process_is_sound:
            return job.stage.key, self._run_in_new_process(job)
        result = self.worker.run(job, partial(report, job.stage.key))
        if isinstance(result, Failure) and (result.broke_capture or result.gpu_fault == "error"):
            InlineExecutor._process_is_sound = False
        return job.stage.key, result

    def _run_in_new_process(self, job: Job) -> Result:
        try:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                return process.submit(replace(self.worker).run, job).result()
        except BrokenExecutor as error:
            return Failure("Its worker was lost", str(error), lost=True)
