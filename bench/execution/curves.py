"""Write each stage's curves for TensorBoard while it trains. Only the driver does, as with all results."""

from pathlib import Path

import numpy as np

from bench.training.loop import Curves


class CurveWriter:
    """For one attempt at one stage. It takes the place of an earlier attempt's curves."""

    def __init__(self, folder: Path) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self.writer, self.written = SummaryWriter(str(folder), purge_step=1), 0

    def write(self, curves: Curves) -> None:
        """They start at the first step each time, so a report that was lost on its way leaves no gap."""
        if (steps := len(curves["loss"])) > self.written:
            for name, values in curves.items():
                for step in self.written + np.flatnonzero(~np.isnan(values[self.written :])):
                    self.writer.add_scalar(name, values[step], step + 1)
            self.written = steps
            self.writer.flush()

    def close(self) -> None:
        self.writer.close()
