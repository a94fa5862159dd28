"""The Ray side of a worker."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bench.execution.transfer import StageFiles
from bench.execution.worker import Job, Progress, Result, Worker
from bench.models.devices import gpu_problem


class Actor:
    def __init__(self) -> None:
        self.source: Any = None
        self.unpacked: set[str] = set()
        self.latest: dict[str, Progress] = {}
        # Ray calls an actor on any of its threads, but cuBLAS handles and CUDA streams belong to one.
        self.thread = ThreadPoolExecutor(1)

    def ready(self, *, has_gpu: bool) -> str:
        """Why it cannot use the GPU that Ray gave it, if so."""
        return self.thread.submit(gpu_problem).result() if has_gpu else ""

    def run(self, source: list[Any], job: Job, files: StageFiles | None) -> Result:
        """`source` refers to the worker. Inside a list, Ray does not fetch it and its data again for every job."""
        import ray

        if source != self.source:
            self.worker: Worker = ray.get(source[0])
            self.source = source
        if files:
            files.unpack(self.unpacked)

        def report(progress: Progress) -> None:
            self.latest = {job.key: progress}

        self.latest = {}
        return self.thread.submit(self.worker.run, job, report).result()

    def progress(self) -> dict[str, Progress]:
        return self.latest
