"""The Ray side of a worker."""

import socket
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import torch

from bench.execution.forecast import Hardware, measure_hardware
from bench.execution.ray.gpus import Gpu
from bench.execution.ray.transfer import SentFolder
from bench.execution.worker import Result, Worker
from bench.stages.job import Job, Progress
from methods.pretrained.devices import gpu_problem
from tasks.errors import first_line


class Readiness(NamedTuple):
    gpu: Gpu | None  # the one that Ray gave the worker
    hardware: Hardware | None
    problem: str = ""  # why it cannot use that GPU


class Actor:
    def __init__(self) -> None:
        self.source: Any = None
        self.unpacked: set[str] = set()
        self.latest: dict[str, Progress] = {}
        # Ray calls an actor on any of its threads, but cuBLAS handles and CUDA streams belong to one.
        self.thread = ThreadPoolExecutor(1)

    def ready(self) -> Readiness:
        import ray

        node, ids = ray.get_runtime_context().get_node_id(), ray.get_gpu_ids()
        gpu = Gpu(node, str(ids[0]), socket.gethostname()) if ids else None
        return self.thread.submit(self._try, gpu).result()

    def _try(self, gpu: Gpu | None) -> Readiness:
        if gpu and (problem := gpu_problem()):
            return Readiness(gpu, None, problem)
        try:
            return Readiness(gpu, measure_hardware(torch.device("cuda" if gpu else "cpu")))
        except RuntimeError as error:  # another program has filled the GPU just now, and torch or cuBLAS says so
            return Readiness(gpu, None, first_line(error))

    def run(self, source: list[Any], job: Job, folders: list[SentFolder] | None) -> Result:
        """`source` refers to the worker. Inside a list, Ray does not fetch it and its data again for every job."""
        import ray

        if source != self.source:
            self.worker: Worker = ray.get(source[0])
            self.source = source
        for folder in folders or ():
            folder.unpack(self.unpacked)

        def report(progress: Progress) -> None:
            self.latest = {job.stage.key: progress}

        self.latest = {}
        return self.thread.submit(self.worker.run, job, report).result()

    def progress(self) -> dict[str, Progress]:
        return self.latest
