"""Dropout whose masks are cheap on the CPU, where torch's own cost half as much as the matrix products."""

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 2**16


class QuickDropout(nn.Dropout):
    """Cuts four draws of 16 bits from each random number. Torch's generator seeds it, so a seed still means a mask."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and values.is_cpu and 0 < (dropped := round(self.p * _LEVELS)) < _LEVELS):
            return super().forward(values)
        numbers = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(values.numel() // 4 + 1)
        mask = (numbers.view(np.uint16)[: values.numel()] >= dropped).astype(np.float32)
        mask *= _LEVELS / (_LEVELS - dropped)
        return values * torch.from_numpy(mask).view(values.shape)


def quicken_dropout(model: nn.Module) -> None:
    for name, child in model.named_children():
        if type(child) is nn.Dropout:
            setattr(model, name, QuickDropout(child.p).train(child.training))
        quicken_dropout(child)
