"""The Ray side of a worker."""

from typing import Any

from bench.execution.parcels import Luggage
from bench.execution.worker import Job, Result, Worker


class Actor:
    def __init__(self) -> None:
        self.source: Any = None
        self.unpacked: set[str] = set()
        self.share: dict[str, float] = {}

    def run(self, source: list[Any], job: Job, luggage: Luggage | None) -> Result:
        """`source` refers to the worker. Inside a list, Ray does not fetch it and its data again for every job."""
        import ray

        if source != self.source:
            self.worker: Worker = ray.get(source[0])
            self.source = source
        if luggage:
            luggage.unpack(self.unpacked)

        def report(share: float) -> None:
            self.share = {job.key: share}

        self.share = {}
        return self.worker.run(job, report)

    def progress(self) -> dict[str, float]:
        return self.share
