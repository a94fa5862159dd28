"""What the scheduler asks of an executor, and the one that needs no Ray."""

import time
from collections.abc import Callable
from functools import partial
from typing import Protocol

from bench.execution.worker import Job, Result, Worker

POLL_SECONDS = 0.5
Report = Callable[[str, float], None]
"""Called with a running stage's key and the share of it that is done."""


class Executor(Protocol):
    slots: int  # how many jobs it expects to run at once
    description: str

    def has_room(self) -> bool:
        """Whether a job would start now."""

    def start(self, job: Job) -> None:
        """Called only while it has room."""

    def wait(self, report: Report, unfinished: int) -> tuple[str, Result] | None:
        """The key and result of a job that has ended, or None after a moment. `unfinished` jobs could use a worker."""


class InlineExecutor:
    slots = 1
    description = "in this process"

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.job: Job | None = None

    def has_room(self) -> bool:
        return self.job is None

    def start(self, job: Job) -> None:
        self.job = job

    def wait(self, report: Report, unfinished: int) -> tuple[str, Result] | None:
        job, self.job = self.job, None
        if job is None:
            time.sleep(POLL_SECONDS)
            return None
        return job.key, self.worker.run(job, partial(report, job.key))
