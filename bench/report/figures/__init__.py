"""The report's figures. One whose data is not stored is left out."""

import gc
from collections.abc import Mapping

from bench.judging.ablations import ablations
from bench.judging.verdict import Verdict
from bench.report.figures.drawing import Drawing
from bench.store.formats import slug

NAMES = ("differences", "alpha", "loss", "reliability")  # with trade-off, those that any task may get


def draw(verdict: Verdict) -> dict[str, Drawing]:
    """Draw the figures, by name."""
    gc.disable()  # Matplotlib makes so many small objects that searching them for cycles takes a tenth of the time
    try:
        from bench.report.figures import accuracy, canvas, training
        from bench.report.figures.ablation import ablation
        from bench.report.figures.recovery import recovery
        from bench.report.figures.verdict import trade_off

        summary, painters = verdict.summary, (accuracy.differences, accuracy.alpha, training.loss, training.reliability)
        with canvas.house_style():
            drawings = {"trade-off": trade_off(verdict), "recovery": recovery(summary)}
            for varied in ablations(summary.entries):
                drawings[slug(f"ablation-{varied.method}-{varied.setting}")] = ablation(summary, varied)
            drawings |= {name: paint(summary) for name, paint in zip(NAMES, painters, strict=True)}
        return {name: drawing for name, drawing in drawings.items() if drawing}
    finally:
        gc.enable()


def draw_across(tables: Mapping[str, Verdict]) -> dict[str, Drawing]:
    from bench.report.figures import canvas, verdict

    with canvas.house_style():
        return {"across": drawing} if (drawing := verdict.across(tables)) else {}
