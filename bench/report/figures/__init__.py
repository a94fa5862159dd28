"""The report's figures. One whose data is not stored is left out."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from bench.judging.summary import Summary
from bench.report.figures.drawing import Drawing

NAMES = ("differences", "trade-off", "alpha", "loss", "reliability")


def draw(summary: Summary) -> dict[str, Drawing]:
    """By name."""
    with _collecting_no_garbage():
        from bench.report.figures import accuracy, canvas, training

        painters = (accuracy.differences, accuracy.trade_off, accuracy.alpha, training.loss, training.reliability)
        with canvas.house_style():
            return {name: drawing for name, paint in zip(NAMES, painters, strict=True) if (drawing := paint(summary))}


@contextmanager
def _collecting_no_garbage() -> Iterator[None]:
    """Matplotlib makes so many small objects that searching them for cycles takes a tenth of a report's time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
