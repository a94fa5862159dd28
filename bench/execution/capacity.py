"""What each worker asks of Ray, and how many such workers the nodes can hold."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tasks.errors import InputError

_WORKER_BYTES = 2**30
_BYTES_PER_PARAMETER = 40  # weights, gradients, two moments, and activations at the usual batch size
_GPU_PARTS = 10_000  # Ray counts no finer
_AUTOSCALER_SECONDS = 15  # it looks every five


@dataclass(frozen=True)
class Shape:
    runs_per_gpu: int = 0  # 0 for a worker on a CPU core
    memory: int = 0

    @property
    def options(self) -> dict[str, Any]:
        if self.runs_per_gpu:
            return {"num_gpus": _GPU_PARTS // self.runs_per_gpu / _GPU_PARTS, "num_cpus": 0}
        return {"num_cpus": 1, "memory": self.memory}

    @property
    def need(self) -> str:
        return "a GPU" if self.runs_per_gpu else f"a CPU core and {self.memory / 2**30:.1f} GB of memory"

    @property
    def placement(self) -> str:
        if self.runs_per_gpu > 1:
            return f"up to {self.runs_per_gpu} on each GPU"
        return f"each on one {'GPU' if self.runs_per_gpu else 'CPU core'}"

    def capacity(self) -> int:
        return sum(self._fitting(node["Resources"]) for node in _nodes())

    def _fitting(self, resources: Mapping[str, float]) -> int:
        if self.runs_per_gpu:
            return int(resources.get("GPU", 0)) * self.runs_per_gpu
        return int(min(resources.get("CPU", 0), resources.get("memory", 0) // self.memory))


def choose_shape(parameters: int, runs_per_gpu: int, stages: int, *, local: bool) -> Shape:
    """GPUs if there are any or the autoscaler can add some, else cores. Ray itself would wait for ever for either."""
    if gpus := Shape(1).capacity():
        return Shape(min(runs_per_gpu, math.ceil(stages / gpus)))  # Ray fills one GPU before it uses the next
    if _can_be_added(on_gpu := Shape(runs_per_gpu)):
        return on_gpu
    if runs_per_gpu > 1:
        lack = "this machine has none that torch can use" if local else "no node of the cluster has or can get one"
        raise InputError(f"--runs-per-gpu {runs_per_gpu} needs a GPU, and {lack}.")
    memory = _WORKER_BYTES + _BYTES_PER_PARAMETER * parameters
    if local:  # the estimate is rough, and one training at a time is worth trying
        memory = min(memory, int(_nodes()[0]["Resources"]["memory"]))
    on_cpu = Shape(memory=memory // 2**20 * 2**20)
    if not (on_cpu.capacity() or _can_be_added(on_cpu)):
        raise InputError(f"A training needs a GPU, or {on_cpu.need}, and no node of the cluster offers either.")
    return on_cpu


def may_grow() -> bool:
    """Ray's cluster launcher and KubeRay name each node's group. A cluster started by hand has no autoscaler."""
    return any("ray.io/node-group" in node["Labels"] for node in _nodes())


class _Probe:
    pass


def _can_be_added(shape: Shape) -> bool:
    """Ask for such a worker, and see what the autoscaler makes of it. One that keeps silent is waited for."""
    if not may_grow():
        return False
    import ray
    from ray.autoscaler.v2.sdk import GetClusterStatusReply  # type: ignore[attr-defined]
    from ray.experimental.internal_kv import internal_kv_get_gcs_client

    probe: Any = ray.remote(_Probe).options(**shape.options).remote()
    gcs, give_up = internal_kv_get_gcs_client(), time.monotonic() + _AUTOSCALER_SECONDS
    resource = "GPU" if shape.runs_per_gpu else "memory"
    asked = shape.options["num_gpus" if shape.runs_per_gpu else "memory"]
    try:
        while time.monotonic() < give_up and not shape.capacity():
            state = GetClusterStatusReply.FromString(gcs.get_cluster_status()).autoscaling_state
            if any(request.resources_bundle.get(resource) == asked for request in state.infeasible_resource_requests):
                return False
            time.sleep(0.5)
        return True
    finally:
        ray.kill(probe)


def _nodes() -> list[dict[str, Any]]:
    import ray

    return [node for node in ray.nodes() if node["Alive"]]
