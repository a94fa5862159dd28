"""Dropout whose masks are cheap on the CPU, where torch's own cost half as much as the matrix products."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 2**16


class QuickDropout(nn.Dropout):
    """Cuts four draws of 16 bits from each random number. Torch's generator seeds it, so a seed still means a mask."""

    def factors(self, shape: Sequence[int]) -> Tensor | None:
        """What dropout multiplies values of that shape by. None if it drops nothing."""
        if not (self.training and (dropped := round(self.p * _LEVELS))):
            return None
        count = math.prod(shape)
        numbers = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(count // 4 + 1)
        factors = (numbers.view(np.uint16)[:count] >= dropped).astype(np.float32)
        factors *= _LEVELS / max(1, _LEVELS - dropped)
        return torch.from_numpy(factors).view(shape)

    def forward(self, values: Tensor) -> Tensor:
        factors = self.factors(values.shape) if values.is_cpu else None
        return super().forward(values) if factors is None else values * factors


def quicken_dropout(model: nn.Module) -> None:
    for name, child in model.named_children():
        if type(child) is nn.Dropout:
            setattr(model, name, QuickDropout(child.p).train(child.training))
        quicken_dropout(child)
