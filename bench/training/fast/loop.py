"""The loop, with its step replayed from a CUDA graph where there is one, and cheaper clipping."""

from collections.abc import Mapping

import torch
from torch import Tensor

from bench.models.batches import Inputs
from bench.models.model import Model
from bench.planning.stages import Schedule
from bench.training.fast.graphs import CudaRecorder, Graphs
from bench.training.loop import Loop
from methods import Method
from methods.base import Array


class FastLoop(Loop):
    def __init__(self, model: Model, method: Method, schedule: Schedule, recorder: CudaRecorder | None = None) -> None:
        super().__init__(model, method, schedule, capturable=recorder is not None)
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
        if not self.graphs:
            return super().step(inputs)
        self.graphs.run(self.train_on, inputs)
        return self.loss

    def clip_gradients(self) -> None:
        """The fused optimiser divides gradients by its scale as it reads them, which saves clipping's own pass."""
        norm = torch.nn.utils.get_total_norm([weight.grad for weight in self.parameters if weight.grad is not None])
        self.optimiser.grad_scale = (norm + 1e-6).clamp(min=1.0)  # type: ignore[attr-defined]


def _forms(state: Mapping[str, Tensor]) -> dict[str, object]:
    return {name: (values.shape, values.dtype) for name, values in state.items()}
