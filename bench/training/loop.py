"""Fine-tuning: AdamW, a linear warm-up if any, linear decay to 0, gradient norm clipped at 1."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

from bench.models.batches import Inputs, as_tensor, batch_of, on_device
from bench.models.model import Model
from bench.planning.stages import Schedule
from methods import Batch, Method
from methods.base import Array

_STEPS_BETWEEN_CHECKS = 50  # reading a loss makes the CPU wait for the GPU
Curves = Mapping[str, Array]
"""The loss, and what the method logs, at each step so far. A step without a value has NaN."""


class Loop:
    def __init__(self, model: Model, method: Method, schedule: Schedule, *, capturable: bool = False) -> None:
        self.model, self.method, self.schedule = model, method, schedule
        self.rates = torch.tensor(schedule.lr, device=model.device), torch.tensor(schedule.head_lr, device=model.device)
        groups = [
            {"params": weights, "lr": rate, "weight_decay": decay}
            for part, rate in zip((model.encoder, model.network), self.rates, strict=True)
            for decay, weights in _by_decay(part, schedule.weight_decay).items()
        ]
        self.optimiser = torch.optim.AdamW(groups, fused=True, capturable=capturable)
        self.parameters, self.loss = list(model.parameters()), torch.zeros((), device=model.device)
        self.state: dict[str, Tensor] = {}  # the method's own
        self.logged: dict[str, Tensor] = {}  # in the last step

    def set_state(self, state: Mapping[str, Array]) -> None:
        self.state = {name: as_tensor(values).to(self.model.device) for name, values in state.items()}

    def fit(
        self,
        batches: Iterable[Inputs],
        steps: int,
        report: Callable[[float], None],
        log: Callable[[Curves], None] | None = None,
    ) -> Tensor:
        """Train on every batch, and return each step's loss."""
        self.model.train()
        losses = torch.zeros(steps, device=self.model.device)
        curves = defaultdict(lambda: torch.full_like(losses, math.nan), loss=losses)
        for done, inputs in enumerate(batches):
            for rate, peak in zip(self.rates, (self.schedule.lr, self.schedule.head_lr), strict=True):
                rate.fill_(peak * _share_of_peak(done, steps, self.schedule.warmup))
            losses[done] = self.step(inputs)
            for name, value in self.logged.items():
                curves[f"method/{name}"][done] = value
            if (done + 1) % _STEPS_BETWEEN_CHECKS == 0 or done + 1 == steps:
                if log:
                    log({name: curve[: done + 1].cpu().numpy() for name, curve in curves.items()})
                _require_finite(losses)
            report((done + 1) / steps)
        return losses.cpu()

    def step(self, inputs: Inputs) -> Tensor:
        self.train_on(on_device(inputs, self.model.device), nullcontext())
        return self.loss

    def train_on(self, inputs: Inputs, watch: AbstractContextManager[Any]) -> None:
        """The step of every path. It reads no value on the CPU, so that a CUDA graph can replay it."""
        try:
            encodings, batch = self.model.encode(inputs), batch_of(inputs, self.state)
            with watch:  # over the method's own code
                losses = self.method.loss(self.model.network(encodings), batch)
            loss = weighted_mean(losses, batch.weight)
            self._keep_logged(batch)
            loss.backward()
            self.clip_gradients()
            self.optimiser.step()
            self.loss.copy_(loss.detach())
        finally:
            self.optimiser.zero_grad()  # also after an error, since a worker's next training may use the same weights

    def clip_gradients(self) -> None:
        torch.nn.utils.clip_grad_norm_(self.parameters, 1.0)

    @torch.no_grad()
    def _keep_logged(self, batch: Batch) -> None:
        """In tensors that never move, so that the replay of a CUDA graph writes them too."""
        for name in batch.logged.keys() - self.logged.keys():
            self.logged[name] = batch.weight.new_zeros(())
        for name, kept in self.logged.items():
            value = batch.logged.get(name, math.nan)
            if not isinstance(value, Tensor):
                kept.fill_(value)
            else:
                by_row = value.shape == batch.weight.shape
                kept.copy_(weighted_mean(value, batch.weight) if by_row else value.float().mean())


def _by_decay(module: torch.nn.Module, decay: float) -> dict[float, list[Tensor]]:
    """Group the weights by their decay. As in BERT's own recipe, biases and layer norms have none."""
    groups = defaultdict[float, list[Tensor]](list)
    for weight in module.parameters():
        groups[decay if weight.ndim > 1 else 0].append(weight)
    return groups


def _share_of_peak(done: int, steps: int, warmup: float) -> float:
    rising = math.ceil(warmup * steps)
    return done / rising if done < rising else 1 - (done - rising) / (steps - rising)


def weighted_mean(losses: Tensor, weights: Tensor) -> Tensor:
    if losses.shape != weights.shape:
        raise ValueError(f"loss() must give one value per row, not the shape {tuple(losses.shape)}.")
    return (weights * losses).sum() / weights.sum().clamp(min=1e-12)


def _require_finite(losses: Tensor) -> None:
    if len(broken := torch.nonzero(~losses.isfinite())):
        raise FloatingPointError(f"The loss became NaN or infinite at step {int(broken[0]) + 1} of {len(losses)}.")
