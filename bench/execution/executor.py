"""What the scheduler asks of an executor, and the one that needs no Ray."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from bench.execution.worker import Job, Result, Worker

Report = Callable[[str, float], None]
"""Called with a running stage's key and the share of it that is done."""


class Executor(Protocol):
    slots: int
    description: str

    def start(self, job: Job) -> None:
        """Called only while fewer than `slots` jobs are running."""

    def wait(self, report: Report) -> tuple[str, Result]:
        """The key and result of the next job to end."""


class InlineExecutor:
    slots = 1
    description = "in this process"

    def __init__(self, worker: Worker) -> None:
        self.worker = worker

    def start(self, job: Job) -> None:
        self.job = job

    def wait(self, report: Report) -> tuple[str, Result]:
        return self.job.key, self.worker.run(self.job, partial(report, self.job.key))
