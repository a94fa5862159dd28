"""The plain loop's step, with nothing left on the CPU, so that a CUDA graph can replay it whole."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

from bench.models.batches import Inputs, batch_of, on_device
from bench.models.model import Model
from bench.training.fast.graphs import CudaRecorder, Graphs
from bench.training.loop import Loop, weighted_mean
from methods import Method
from methods.base import Array
from tasks.spec import Recipe


class FastLoop(Loop):
    def __init__(self, model: Model, method: Method, recipe: Recipe, recorder: CudaRecorder | None = None) -> None:
        super().__init__(model, method, recipe, capturable=recorder is not None)
        self.parameters, self.loss = list(model.parameters()), torch.zeros((), device=model.device)
        self.graphs = Graphs(model.device, recorder) if recorder else None

    def set_state(self, state: Mapping[str, Array]) -> None:
        """An earlier seed's graphs hold the old tensors, so those are overwritten if they fit."""
        old = self.state
        super().set_state(state)
        if _forms(old) == _forms(self.state):
            self.state = {name: old[name].copy_(values) for name, values in self.state.items()}
        elif self.graphs:
            self.graphs = Graphs(self.model.device, self.graphs.recorder)

    def step(self, inputs: Inputs) -> Tensor:
        if self.graphs:
            self.graphs.run(self._step, inputs)
        else:
            self._step(on_device(inputs, self.model.device), nullcontext())
        return self.loss

    def _step(self, inputs: Inputs, watch: AbstractContextManager[Any]) -> None:
        try:
            encodings, batch = self.model.encode(inputs), batch_of(inputs, self.state)
            with watch:
                losses = self.method.loss(self.model.network(encodings), batch)
            loss = weighted_mean(losses, batch.weight)
            self._keep_logged(batch)
            loss.backward()
            norm = torch.nn.utils.get_total_norm([weight.grad for weight in self.parameters if weight.grad is not None])
            # The fused optimiser divides gradients by this as it reads them, which saves clipping's own pass.
            self.optimiser.grad_scale = (norm + 1e-6).clamp(min=1.0)  # type: ignore[attr-defined]
            self.optimiser.step()
            self.loss.copy_(loss.detach())
        finally:
            self.optimiser.zero_grad()  # also after an error, since a worker's next training may use the same weights


def _forms(state: Mapping[str, Tensor]) -> dict[str, object]:
    return {name: (values.shape, values.dtype) for name, values in state.items()}
