"""Fine-tuning: AdamW without weight decay or warm-up, linear decay to 0, gradient norm clipped at 1."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from bench.training.batches import Inputs, batch_of, on_device
from bench.training.graphs import CudaRecorder, GraphedStep
from bench.training.model import Model
from methods import Method
from tasks.spec import Recipe

_STEPS_BETWEEN_CHECKS = 50  # reading a loss makes the host wait for the device


def weighted_mean(losses: Tensor, weights: Tensor) -> Tensor:
    if losses.shape != weights.shape:
        raise ValueError(f"loss() must give one value per row, not the shape {tuple(losses.shape)}.")
    return (weights * losses).sum() / weights.sum().clamp(min=1e-12)


class Trainer:
    """Keeps the step number, the learning rates and the losses on the device, so that a step can be captured whole."""

    def __init__(self, model: Model, method: Method, recipe: Recipe, steps: int) -> None:
        self.model, self.method, self.steps = model, method, steps
        self.parameters = list(model.parameters())
        self.peak_rates = recipe.lr, recipe.head_rate
        groups = [
            {"params": list(part.parameters()), "lr": torch.tensor(rate, device=model.device)}
            for part, rate in zip((model.encoder, model.network), self.peak_rates, strict=True)
        ]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=0, fused=True)
        self.losses = torch.zeros(steps, device=model.device)
        self.done = torch.zeros(1, dtype=torch.long, device=model.device)

    def step(self, inputs: Inputs) -> None:
        for group, peak in zip(self.optimiser.param_groups, self.peak_rates, strict=True):
            group["lr"].copy_(peak * (1 - self.done.squeeze() / self.steps))
        loss = weighted_mean(self.method.loss(self.model(inputs), batch_of(inputs)), inputs["weight"])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.parameters, 1.0)
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.losses.index_copy_(0, self.done, loss.detach().float().view(1))
        self.done += 1

    def fit(self, batches: Iterable[Inputs], report: Callable[[float], None], recorder: CudaRecorder | None) -> Tensor:
        """Train on every batch, through graphs if given a recorder, and return each step's loss."""
        self.model.train()
        for group in self.optimiser.param_groups:
            group["capturable"] = recorder is not None
        graphed = recorder and GraphedStep(self.step, self.model.device, recorder)
        for number, inputs in enumerate(batches, 1):
            if graphed:
                graphed(inputs)
            else:
                self.step(on_device(inputs, self.model.device))
            if number % _STEPS_BETWEEN_CHECKS == 0 or number == self.steps:
                self._require_finite_losses()
            report(number / self.steps)
        return self.losses.cpu()

    def _require_finite_losses(self) -> None:
        if len(broken := torch.nonzero(~self.losses.isfinite())):
            raise FloatingPointError(f"The loss became NaN or infinite at step {int(broken[0]) + 1} of {self.steps}.")
