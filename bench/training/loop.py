"""Fine-tuning: AdamW without weight decay or warm-up, linear decay to 0, gradient norm clipped at 1."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from bench.models.batches import Inputs, batch_of, on_device
from bench.models.model import Model
from methods import Method
from tasks.spec import Recipe

_STEPS_BETWEEN_CHECKS = 50  # reading a loss makes the CPU wait for the GPU


class Loop:
    def __init__(self, model: Model, method: Method, recipe: Recipe, *, capturable: bool = False) -> None:
        self.model, self.method, self.peak_rates = model, method, (recipe.lr, recipe.head_rate)
        groups = [
            {"params": list(part.parameters()), "lr": torch.tensor(rate, device=model.device)}
            for part, rate in zip((model.encoder, model.network), self.peak_rates, strict=True)
        ]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=0, fused=True, capturable=capturable)

    def fit(self, batches: Iterable[Inputs], steps: int, report: Callable[[float], None]) -> Tensor:
        """Train on every batch, and return each step's loss."""
        self.model.train()
        losses = torch.zeros(steps, device=self.model.device)
        for done, inputs in enumerate(batches):
            for group, peak in zip(self.optimiser.param_groups, self.peak_rates, strict=True):
                group["lr"].fill_(peak * (1 - done / steps))
            losses[done] = self.step(inputs)
            if (done + 1) % _STEPS_BETWEEN_CHECKS == 0 or done + 1 == steps:
                _require_finite(losses)
            report((done + 1) / steps)
        return losses.cpu()

    def step(self, inputs: Inputs) -> Tensor:
        inputs = on_device(inputs, self.model.device)
        loss = weighted_mean(self.method.loss(self.model(inputs), batch_of(inputs)), inputs["weight"])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimiser.step()
        self.optimiser.zero_grad()
        return loss.detach()


def weighted_mean(losses: Tensor, weights: Tensor) -> Tensor:
    if losses.shape != weights.shape:
        raise ValueError(f"loss() must give one value per row, not the shape {tuple(losses.shape)}.")
    return (weights * losses).sum() / weights.sum().clamp(min=1e-12)


def _require_finite(losses: Tensor) -> None:
    if len(broken := torch.nonzero(~losses.isfinite())):
        raise FloatingPointError(f"The loss became NaN or infinite at step {int(broken[0]) + 1} of {len(losses)}.")
