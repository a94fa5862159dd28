"""Compare one batch's loss and gradients on a faster path with the plain path's: stock layers, padded rows, fp32."""

from collections.abc import Sequence

import torch
from torch import Tensor

from bench.models.batches import Batcher, batch_of, on_device
from bench.models.model import Model
from bench.training.fast.graphs import CudaRecorder
from bench.training.loop import weighted_mean
from methods import Method, TrainingSet
from tasks import Row

TOLERANCE, TOLERANCE_BF16 = 0.002, 0.25
_SMALLEST_SHARE = 0.02  # of the whole gradient's norm; a smaller gradient may be all rounding, as the keys' bias is


def one_step(
    model: Model, batcher: Batcher, rows: Sequence[Row], recorder: CudaRecorder | None = None
) -> dict[str, Tensor]:
    """The baseline's loss and gradients, without dropout. Given a recorder, they come from a replayed graph."""
    (batch,) = batcher.training(TrainingSet(rows), len(rows), epochs=1, seed=0)
    inputs = on_device(batch, model.device)
    weights = {name: weight for name, weight in model.eval().named_parameters() if weight.requires_grad}
    results: list[Tensor] = []

    def work() -> None:
        loss = weighted_mean(Method().loss(model(inputs), batch_of(inputs)), inputs["weight"])
        results[:] = loss.detach(), *torch.autograd.grad(loss, list(weights.values()), materialize_grads=True)

    if recorder:
        recorder.warm_up(work)
        recorder.capture(work)()
    else:
        work()
    return {name: result.cpu() for name, result in zip(("loss", *weights), results, strict=True)}


def difference(fast: dict[str, Tensor], plain: dict[str, Tensor]) -> float:
    """The largest relative error, of the loss or of any one tensor's gradient."""
    smallest = _SMALLEST_SHARE * torch.nn.utils.get_total_norm([plain[name] for name in plain if name != "loss"])
    errors = [(fast[name] - right).norm() / right.norm().maximum(smallest) for name, right in plain.items()]
    return torch.stack(errors).max().item()
