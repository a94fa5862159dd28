"""The report's figures. One whose data is not stored is left out."""

import gc

from bench.judging.ablations import ablations
from bench.judging.summary import Summary
from bench.report.figures.drawing import Drawing
from bench.store.formats import slug

NAMES = ("differences", "trade-off", "alpha", "loss", "reliability")  # those that any task may get


def draw(summary: Summary) -> dict[str, Drawing]:
    """Draw the figures, by name."""
    gc.disable()  # Matplotlib makes so many small objects that searching them for cycles takes a tenth of the time
    try:
        from bench.report.figures import accuracy, canvas, training
        from bench.report.figures.ablation import ablation
        from bench.report.figures.recovery import recovery

        painters = (accuracy.differences, accuracy.trade_off, accuracy.alpha, training.loss, training.reliability)
        with canvas.house_style():
            drawings = {"recovery": recovery(summary)}
            for varied in ablations(summary.entries):
                drawings[slug(f"ablation-{varied.method}-{varied.setting}")] = ablation(summary, varied)
            drawings |= {name: paint(summary) for name, paint in zip(NAMES, painters, strict=True)}
        return {name: drawing for name, drawing in drawings.items() if drawing}
    finally:
        gc.enable()
