"""What each worker asks of Ray, and how many such workers the nodes can hold."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bench.execution.ray.autoscaler import autoscaler_report
from bench.wording import counted
from tasks.errors import InputError

_WORKER_BYTES = 2**30
_BYTES_PER_PARAMETER = 40  # weights, gradients, two moments, and activations at the usual batch size
_GPU_PARTS = 10_000  # Ray counts no finer
_AUTOSCALER_SECONDS = 15  # it looks every five


@dataclass(frozen=True)
class Shape:
    runs_per_gpu: int = 0  # 0 for a worker on a CPU core
    memory: int = 0
    cores: int = 1

    @property
    def options(self) -> dict[str, Any]:
        if self.runs_per_gpu:
            return {"num_gpus": _GPU_PARTS // self.runs_per_gpu / _GPU_PARTS, "num_cpus": 0}
        return {"num_cpus": self.cores, "memory": self.memory}

    @property
    def need(self) -> str:
        return (
            "a GPU"
            if self.runs_per_gpu
            else f"{counted(self.cores, 'CPU core')} and {self.memory / 2**30:.1f} GB of memory"
        )

    @property
    def placement(self) -> str:
        if self.runs_per_gpu > 1:
            return f"up to {self.runs_per_gpu} on each GPU"
        if self.runs_per_gpu:
            return "each on one GPU"
        return "each on one CPU core" if self.cores == 1 else f"each on {self.cores} CPU cores"

    def capacity(self) -> int:
        return sum(self._fitting(node["Resources"]) for node in _nodes())

    def _fitting(self, resources: Mapping[str, float]) -> int:
        if self.runs_per_gpu:
            return int(resources.get("GPU", 0)) * self.runs_per_gpu
        return int(min(resources.get("CPU", 0) // self.cores, resources.get("memory", 0) // self.memory))


def choose_shapes(
    parameters: int, runs_per_gpu: int, threads: int, gpu_stages: int, cpu_stages: int, *, local: bool
) -> tuple[Shape, Shape]:
    """Choose a worker for the stages that can use a GPU, and one for the others. Without a GPU, the two are one."""
    on_cpu = Shape(memory=_WORKER_BYTES)
    if not gpu_stages and on_cpu.capacity():
        return on_cpu, on_cpu
    main = _main_shape(parameters, runs_per_gpu, threads, gpu_stages or cpu_stages, local=local)
    apart = main.runs_per_gpu and cpu_stages and (on_cpu.capacity() or _can_be_added(on_cpu))
    return main, on_cpu if apart else main


def _main_shape(parameters: int, runs_per_gpu: int, threads: int, stages: int, *, local: bool) -> Shape:
    """GPUs if there are any or the autoscaler can add some, else cores. Ray itself would wait for ever for either."""
    if gpus := Shape(1).capacity():
        return Shape(min(runs_per_gpu, math.ceil(stages / gpus)))  # Ray fills one GPU before it uses the next
    if _can_be_added(on_gpu := Shape(runs_per_gpu)):
        return on_gpu
    return cpu_shape(parameters, runs_per_gpu, threads, local=local)


def cpu_shape(parameters: int, runs_per_gpu: int, threads: int, *, local: bool) -> Shape:
    """The shape of a worker that trains without a GPU."""
    if runs_per_gpu > 1:
        lack = "this machine has none that torch can use" if local else "no node of the cluster has or can get one"
        raise InputError(f"--runs-per-gpu {runs_per_gpu} needs a GPU, and {lack}.")
    memory = _WORKER_BYTES + _BYTES_PER_PARAMETER * parameters
    if local:  # the estimate is rough, and one training at a time is worth trying
        memory = min(memory, int(_nodes()[0]["Resources"]["memory"]))
    on_cpu = Shape(memory=memory // 2**20 * 2**20, cores=threads)
    if not (on_cpu.capacity() or _can_be_added(on_cpu)):
        lack = "this machine has neither" if local else "no node of the cluster offers either"
        fix = " Lower --threads." if threads > 1 else ""
        raise InputError(f"A training needs a GPU, or {on_cpu.need}, and {lack}.{fix}")
    return on_cpu


def gpu_counts() -> dict[str, int]:
    """The GPUs of each living node, by its id."""
    return {node["NodeID"]: int(node["Resources"].get("GPU", 0)) for node in _nodes()}


def may_grow() -> bool:
    """Ray's cluster launcher and KubeRay name each node's group, but KubeRay does so without an autoscaler too."""
    return any("ray.io/node-group" in node["Labels"] for node in _nodes()) and autoscaler_report().is_running


class _Probe:
    pass


def _can_be_added(shape: Shape) -> bool:
    """Ask for such a worker, and see whether the autoscaler starts a node for it."""
    if not may_grow():
        return False
    import ray

    probe: Any = ray.remote(_Probe).options(**shape.options).remote()
    give_up = time.monotonic() + _AUTOSCALER_SECONDS
    resource = "GPU" if shape.runs_per_gpu else "memory"
    asked = shape.options["num_gpus" if shape.runs_per_gpu else "memory"]
    try:
        while not shape.capacity():
            report = autoscaler_report()
            if any(request.get(resource) == asked for request in report.infeasible):
                return False
            if time.monotonic() > give_up:  # only now, as an earlier report may be about other nodes
                return report.is_adding_nodes
            time.sleep(0.5)
        return True
    finally:
        ray.kill(probe)


def _nodes() -> list[dict[str, Any]]:
    import ray

    return [node for node in ray.nodes() if node["Alive"]]
