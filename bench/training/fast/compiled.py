"""The encoder's layer compiled once for a worker, and shared by all its layers, shapes, methods and seeds."""

from typing import Any

import torch
from torch import Tensor

from bench.training.fast.layers import Layer, whole_layer
from tasks.errors import first_line


class CompiledLayer:
    """Runs the plain layer in evaluation, whose shapes are many, and for good once there is a `failure`."""

    def __init__(self, backend: Any = "inductor") -> None:
        self.backend = backend
        self.failure = ""
        self._compiled: Layer | None = None

    def __call__(self, layer: Any, states: Tensor, mask: Tensor) -> Tensor:
        if (layer.training or torch.is_grad_enabled()) and not self.failure:
            try:
                return self._run(layer, states, mask)
            except torch.OutOfMemoryError:
                raise
            except Exception as error:  # no Triton, no C compiler, too old a GPU: each raises its own kind
                self.failure = first_line(error)
        return whole_layer(layer, states, mask)

    def _run(self, layer: Any, states: Tensor, mask: Tensor) -> Tensor:
        self._compiled = self._compiled or torch.compile(whole_layer, dynamic=True, backend=self.backend)
        # Otherwise the backward is compiled when it first runs, where a failure could not be made good.
        with torch._functorch.config.patch(force_non_lazy_backward_lowering=True):
            return self._compiled(layer, states, mask)
