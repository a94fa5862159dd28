"""Replay whole training steps from CUDA graphs: Python cannot launch kernels as fast as a GPU finishes them."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from bench.models.batches import Inputs, on_device, staged
from methods import Method
from tasks.errors import first_line

Step = Callable[[Inputs, AbstractContextManager[Any]], None]
"""Trains on a batch, and runs the method's own code, its heads and its loss, inside the context."""
_WATCHED_STEPS = 2
_aten = torch.ops.aten


class BrokenCapture(Exception):
    """It leaves the allocator and the random generator of the process unsound, so nothing more may train there."""


def may_replay(method: Method) -> bool:
    """Whether a graph may stand in for its Python. No test can tell, so a user's class must say so itself."""
    cls = type(method)
    return bool(vars(cls).get("cuda_graph", cls.__module__.startswith("methods.")))


class CudaRecorder:
    """Warms up and captures on one side stream. The graphs never run at once, so they share their memory."""

    def __init__(self) -> None:
        self.stream, self.pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self._anchor: torch.cuda.CUDAGraph | None = None

    def warm_up(self, work: Callable[[], None]) -> None:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*capturable=True")  # the optimiser cannot know that a capture follows
            work()
        torch.cuda.current_stream().wait_stream(self.stream)

    def capture(self, work: Callable[[], object]) -> Callable[[], None]:
        try:
            # A pool can be used only while one of its graphs lives, so a trivial one is kept.
            self._anchor = self._anchor or self._captured(partial(torch.zeros, 1, device="cuda"))
            return self._captured(work).replay
        except Exception as error:  # CUDA, the allocator and the method's own code each raise their own kinds
            raise BrokenCapture(first_line(error)) from error

    def _captured(self, work: Callable[[], object]) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        # A graph that is destroyed frees its stream's cuBLAS workspace, so no two graphs may share one.
        torch._C._cuda_clearCublasWorkspaces()
        try:
            with torch.cuda.graph(graph, pool=self.pool, stream=self.stream):
                work()
        finally:
            torch._C._cuda_clearCublasWorkspaces()
        return graph


class Watch(TorchDispatchMode):
    """Lists the operations that run under it with their Python arguments, and notes one that no graph can hold."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device = device
        self.operations: list[str] = []
        self.obstacle = ""

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        values = tree_leaves([args, kwargs, result])
        tensors = [value for value in values if isinstance(value, Tensor)]
        self.operations.append(repr([func, *(value for value in values if not isinstance(value, Tensor))]))
        if func is _aten.index.Tensor:  # tagged as dynamic, which it is only with a mask
            reads_values = any(index is not None and index.dtype == torch.bool for index in args[1])
        else:
            reads_values = not {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}.isdisjoint(func.tags)
        if reads_values:
            self.obstacle = "its heads or loss read a tensor's values"
        elif func is _aten.lift_fresh.default or any(tensor.device.type != self.device.type for tensor in tensors):
            self.obstacle = "its heads or loss move data between the CPU and the GPU"
        return result


class Graphs:
    """One graph of a step for each shape of batch, or none and an `obstacle`.

    A shape's first batch trains without a graph and doubles as its warm-up. Capturing computes nothing. So every
    batch moves the weights and the optimiser's moments exactly once, and nothing has to be undone.
    """

    def __init__(self, device: torch.device, recorder: CudaRecorder) -> None:
        self.device, self.recorder = device, recorder
        self.buffers: dict[object, Inputs] = {}
        self.replays: dict[object, Callable[[], None]] = {}
        self.watched: list[list[str]] = []
        self.obstacle = ""

    def run(self, step: Step, inputs: Inputs) -> None:
        """`step` must be the same every time. Keeping it would tie its loop's memory up in a cycle."""
        shape = tuple((name, tensor.shape, tensor.dtype) for name, tensor in inputs.items())
        if self.obstacle or shape not in self.buffers or len(self.watched) < _WATCHED_STEPS:
            self.buffers[shape] = {name: tensor.clone() for name, tensor in on_device(inputs, self.device).items()}
            return self._run_plainly(step, self.buffers[shape])
        for name, tensor in staged(inputs, self.device).items():
            self.buffers[shape][name].copy_(tensor, non_blocking=True)
        if shape not in self.replays:
            self.replays[shape] = self.recorder.capture(partial(step, self.buffers[shape], nullcontext()))
        return self.replays[shape]()

    def _run_plainly(self, step: Step, buffers: Inputs) -> None:
        """A graph would silently freeze a counter or a random draw in Python, so the first steps are compared."""
        if self.obstacle or len(self.watched) == _WATCHED_STEPS:
            return self.recorder.warm_up(partial(step, buffers, nullcontext()))
        watch = Watch(self.device)
        self.recorder.warm_up(partial(step, buffers, watch))
        self.watched.append(watch.operations)
        changes = watch.operations != self.watched[0]
        self.obstacle = watch.obstacle or ("its heads or loss change from step to step" if changes else "")
