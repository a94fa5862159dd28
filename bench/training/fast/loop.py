"""The plain loop's step, with nothing left on the CPU, so that a CUDA graph can replay it whole."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

from bench.models.batches import Inputs, batch_of, on_device
from bench.models.model import Model
from bench.training.fast.graphs import CudaRecorder, Graphs
from bench.training.loop import Loop, weighted_mean
from methods import Method
from tasks.spec import Recipe


class FastLoop(Loop):
    def __init__(self, model: Model, method: Method, recipe: Recipe, recorder: CudaRecorder | None = None) -> None:
        super().__init__(model, method, recipe, capturable=recorder is not None)
        self.parameters, self.loss = list(model.parameters()), torch.zeros((), device=model.device)
        self.graphs = Graphs(model.device, recorder) if recorder else None

    def step(self, inputs: Inputs) -> Tensor:
        if self.graphs:
            self.graphs.run(self._step, inputs)
        else:
            self._step(on_device(inputs, self.model.device), nullcontext())
        return self.loss

    def _step(self, inputs: Inputs, watch: AbstractContextManager[Any]) -> None:
        try:
            encodings = self.model.encode(inputs)
            with watch:
                losses = self.method.loss(self.model.network(encodings), batch_of(inputs))
            loss = weighted_mean(losses, inputs["weight"])
            loss.backward()
            norm = torch.nn.utils.get_total_norm([weight.grad for weight in self.parameters if weight.grad is not None])
            # The fused optimiser divides gradients by this as it reads them, which saves clipping's own pass.
            self.optimiser.grad_scale = (norm + 1e-6).clamp(min=1.0)  # type: ignore[attr-defined]
            self.optimiser.step()
            self.loss.copy_(loss.detach())
        finally:
            self.optimiser.zero_grad()  # also after an error, since a worker's next training may use the same weights
