"""Compare one batch's loss and gradients on a faster path with the plain path's: stock layers, padded rows, fp32."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from bench.models.batches import Batcher, batch_of, on_device
from bench.models.model import Model
from bench.training.fast.graphs import CudaRecorder
from bench.training.loop import weighted_mean
from methods import Method, TrainingSet
from tasks import Row

_TOLERANCE, _TOLERANCE_BF16 = 0.002, 0.25
_SMALLEST_SHARE = 0.02  # of the whole gradient's norm; a smaller gradient may be all rounding, as the keys' bias is


class LossAndGradients(NamedTuple):
    loss: float
    gradients: dict[str, Tensor]


def one_step(
    model: Model, batcher: Batcher, rows: Sequence[Row], recorder: CudaRecorder | None = None
) -> LossAndGradients:
    """The baseline's, without dropout. Given a recorder, it is replayed from a graph."""
    (batch,) = batcher.training(TrainingSet(rows), len(rows), epochs=1, seed=0)
    inputs, weights = on_device(batch, model.device), dict(model.eval().named_parameters())
    results: list[Tensor] = []

    def work() -> None:
        loss = weighted_mean(Method().loss(model(inputs), batch_of(inputs)), inputs["weight"])
        results[:] = loss.detach(), *torch.autograd.grad(loss, list(weights.values()), materialize_grads=True)

    if recorder:
        recorder.warm_up(work)
        recorder.capture(work)()
    else:
        work()
    return LossAndGradients(
        results[0].item(), dict(zip(weights, (result.cpu() for result in results[1:]), strict=True))
    )


def difference(fast: LossAndGradients, plain: LossAndGradients) -> float:
    """The largest relative error, of the loss or of any one tensor's gradient."""
    smallest = _SMALLEST_SHARE * torch.nn.utils.get_total_norm(list(plain.gradients.values()))
    errors = [
        (fast.gradients[name] - right).norm() / right.norm().maximum(smallest)
        for name, right in plain.gradients.items()
    ]
    return torch.stack([*errors, torch.tensor(abs(fast.loss - plain.loss) / plain.loss)]).max().item()


def tolerance(*, bf16: bool) -> float:
    return _TOLERANCE_BF16 if bf16 else _TOLERANCE
