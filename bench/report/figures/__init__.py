"""The report's figures. One whose data is not stored is left out."""

from bench.report.figures.drawing import Drawing
from bench.report.summary import Summary

NAMES = ("differences", "trade-off", "alpha", "loss", "reliability")


def draw(summary: Summary) -> dict[str, Drawing]:
    """By name."""
    from bench.report.figures import accuracy, canvas, training

    painters = (accuracy.differences, accuracy.trade_off, accuracy.alpha, training.loss, training.reliability)
    with canvas.house_style():
        return {name: drawing for name, paint in zip(NAMES, painters, strict=True) if (drawing := paint(summary))}
