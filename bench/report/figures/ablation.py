"""A method's score against one of its settings."""

import math

import numpy as np

from bench.judging.ablations import Ablation
from bench.judging.summary import Result, Summary
from bench.report.figures.canvas import INK, capitalised, finish, grid, short, with_intervals
from bench.report.figures.drawing import Drawing
from bench.report.table import Mark

_MOST_TICKS = 6


def ablation(summary: Summary, varied: Ablation) -> Drawing:
    figure, panels = grid(summary.test_sets, 4, 1.7, least_height=0.5 + 0.16 * len(varied.curves))
    baseline, places = summary.stored.title(summary.options.against), np.arange(len(varied.values))
    shifts = 0.2 * np.linspace(-1, 1, len(varied.curves) + 2)[1:-1]  # so that intervals do not hide each other
    ticks = places[:: math.ceil(len(places) / _MOST_TICKS)]
    keys = {}
    for panel, test_set in zip(panels, summary.test_sets, strict=True):
        for index, (name, curve) in enumerate(varied.curves.items()):
            points = {varied.values.index(value): entry.results for value, entry in curve.items()}
            results = {place: points[place][test_set] for place in sorted(points) if test_set in points[place]}
            means, intervals = [result.mean for result in results.values()], list(map(_interval, results.values()))
            line = with_intervals(panel, np.array([*results]) + shifts[index], means, intervals, index)
            line.set(linestyle="-" if varied.is_numeric else "")
            for place, result in results.items():
                if result.collapsed_runs:
                    point = place + shifts[index], 100 * result.mean
                    panel.annotate(Mark.COLLAPSED, point, (3, 3), textcoords="offset points")
            keys[varied.title + name.removeprefix(varied.method)] = line
        if against := summary.result(summary.options.against, test_set):
            keys[f"{baseline} (baseline)"] = panel.axhline(100 * against.mean, color=INK, linewidth=0.8, linestyle="--")
        panel.set_xticks(ticks, [short(varied.values[place], 40 // len(ticks)) for place in ticks])
        panel.set_xlim(-0.4, len(places) - 0.6)
    figure.supxlabel(short(varied.setting))
    figure.supylabel(f"{capitalised(summary.metric_title)} (%)")
    figure.legend(keys.values(), map(short, keys), loc="outside upper right", ncols=min(len(keys), 3))
    caption = (
        f"The mean over seeds, with the values of {varied.setting} evenly spaced. A bar is the uncorrected 95% "
        f"interval of the difference from {baseline}. Do not choose a value by these test sets: use tune."
    )
    if any(panel.texts for panel in panels):
        caption += f" {Mark.COLLAPSED} marks a collapsed run."
    return finish(figure, f"{varied.title} against {varied.setting}", caption)


def _interval(result: Result) -> tuple[float, float] | None:
    """Place the difference's interval around the score. It meets the baseline's line if it includes 0."""
    if not (result.difference and result.difference.interval):
        return None
    low, high = (result.mean + end - result.difference.mean for end in result.difference.interval)
    return low, high
