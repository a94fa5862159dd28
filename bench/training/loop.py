"""Fine-tuning: AdamW without weight decay or warm-up, linear decay to 0, gradient norm clipped at 1."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

from bench.training.batches import Inputs, batch_of, on_device
from bench.training.graphs import CudaRecorder, Graphs
from bench.training.model import Model
from methods import Method
from tasks.spec import Recipe

_STEPS_BETWEEN_CHECKS = 50  # reading a loss makes the host wait for the device


def weighted_mean(losses: Tensor, weights: Tensor) -> Tensor:
    if losses.shape != weights.shape:
        raise ValueError(f"loss() must give one value per row, not the shape {tuple(losses.shape)}.")
    return (weights * losses).sum() / weights.sum().clamp(min=1e-12)


class Trainer:
    """Keeps the learning rates and the loss on the device, so that a step can be captured whole, given a recorder."""

    def __init__(self, model: Model, method: Method, recipe: Recipe, recorder: CudaRecorder | None = None) -> None:
        self.model, self.method = model, method
        self.parameters = list(model.parameters())
        self.peak_rates = recipe.lr, recipe.head_rate
        groups = [
            {"params": list(part.parameters()), "lr": torch.tensor(rate, device=model.device)}
            for part, rate in zip((model.encoder, model.network), self.peak_rates, strict=True)
        ]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=0, fused=True, capturable=recorder is not None)
        self.loss = torch.zeros((), device=model.device)
        self.graphs = Graphs(model.device, recorder) if recorder else None

    def fit(self, batches: Iterable[Inputs], steps: int, report: Callable[[float], None]) -> Tensor:
        """Train on every batch, and return each step's loss."""
        self.model.train()
        losses = torch.zeros(steps, device=self.model.device)
        for done, inputs in enumerate(batches):
            for group, peak in zip(self.optimiser.param_groups, self.peak_rates, strict=True):
                group["lr"].fill_(peak * (1 - done / steps))
            if self.graphs:
                self.graphs.run(self._step, inputs)
            else:
                self._step(on_device(inputs, self.model.device), nullcontext())
            losses[done] = self.loss
            if (done + 1) % _STEPS_BETWEEN_CHECKS == 0 or done + 1 == steps:
                _require_finite(losses)
            report((done + 1) / steps)
        return losses.cpu()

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


def _require_finite(losses: Tensor) -> None:
    if len(broken := torch.nonzero(~losses.isfinite())):
        raise FloatingPointError(f"The loss became NaN or infinite at step {int(broken[0]) + 1} of {len(losses)}.")
