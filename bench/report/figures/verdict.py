"""The verdict's figures: the baseline's own curve with each method as a point, and the means across tables."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bench.judging.across import overall
from bench.judging.curves import Curve
from bench.judging.leads import metric_inside
from bench.judging.summary import Measure
from bench.judging.verdict import Verdict
from bench.report.figures.accuracy import label, marks_explained
from bench.report.figures.canvas import GREY, INK, capitalised, finish, grid, look, short
from bench.report.figures.drawing import Drawing
from bench.report.papers.claims import obstacles_to
from bench.report.papers.published import experiments, literature

_POINT: dict[str, Any] = {"markersize": 6, "markeredgecolor": "white", "markeredgewidth": 0.4, "linestyle": ""}


def trade_off(verdict: Verdict) -> Drawing | None:
    summary, dev = verdict.summary, verdict.summary.stored.protocol.in_distribution
    if not (dev and verdict.targets):
        return None
    inside, against = summary.measure(dev, metric=metric_inside(summary.options.metric)), summary.options.against
    entries = [entry for entry in summary.entries if entry.name in {against, *verdict.methods} & inside.results.keys()]
    if not entries:
        return None
    figure, panels = grid([target.title for target in verdict.targets], 3, 1.9, max(2.8, 0.6 + 0.16 * len(entries)))
    keys: dict[str, Line2D] = {}
    for panel, target, leads in zip(panels, verdict.targets, verdict.leads, strict=True):
        panel.margins(0.12)
        for index, entry in enumerate(entries):
            colour, marker = (INK, "X") if entry.name == against else look(index)
            if entry.name in target.results:
                point = (100 * measure.results[entry.name].mean for measure in (inside, target))
                (keys[label(entry) + " (baseline)" * (entry.name == against)],) = panel.plot(
                    *point, color=colour, marker=marker, **_POINT
                )
            for x, y in _published(entry.name, inside, target):
                panel.plot(x, y, color=colour, marker=marker, markersize=6, markerfacecolor="none")
                keys["hollow: published"] = Line2D([], [], color=GREY, marker="o", markerfacecolor="none", linestyle="")
        if leads.curve:
            keys["a moved threshold"] = _plot_curve(panel, leads.curve)
    figure.supxlabel(f"{capitalised(inside.summary.metric_title)} on {dev} (%)")
    figure.supylabel("Score on the panel's test set (%)")
    figure.legend(keys.values(), keys, loc="outside right upper")
    heading = "Trade-off"
    caption = f"Each method's mean on {dev}, the in-distribution set, and where a shortcut should hurt."
    if any(leads.curve for leads in verdict.leads):
        heading = "The baseline's own curve"
        caption += (
            f" The line is the best that {summary.title(against)} reaches by a moved threshold alone, while at least "
            f"so accurate on {dev}. A method's lead is its height above the line."
        )
    return finish(figure, heading, caption + marks_explained(entries))


def _plot_curve(panel: Axes, curve: Curve) -> Line2D:
    """Plot it over the range of the points, which a far end of the curve would squeeze together."""
    x, y = 100 * curve.inside, 100 * curve.challenge
    left, right = min(panel.get_xlim()[0], x[-1] - 1), max(panel.get_xlim()[1], x[-1] + 0.2)
    first = curve.best(left / 100)
    panel.plot([x[-1], right], [y[-1]] * 2, color=INK, linewidth=0.8, linestyle=":", zorder=1)
    panel.set_xlim(left, right)
    return panel.step([left, *x[first:]], [y[first], *y[first:]], color=INK, linewidth=0.8, zorder=1)[0]


def _published(method: str, inside: Measure, target: Measure) -> Iterator[tuple[float, ...]]:
    """The method's figures in the papers whose set-up is this run's."""
    stored = target.summary.stored
    for paper in (*experiments(), *literature()):
        figures = [paper.figures.get((method, measure.test_set)) for measure in (inside, target)]
        is_alike = paper.metric == target.metric and paper.coarse_rule in (None, stored.protocol.coarse_rule)
        if all(figures) and is_alike and paper.is_run_by(stored.protocol) and not obstacles_to(paper, stored):
            yield tuple(float(figure[0]) for figure in figures if figure)


def across(tables: Mapping[str, Verdict]) -> Drawing | None:
    if not (methods := list(overall(tables).values())):
        return None
    figure, panels = grid(["Gain", "Lead"], 2, 0.6 + 0.2 * len(methods), least_height=1.5)
    keys = {}
    for panel, figure_name in zip(panels, ("gain", "lead"), strict=True):
        panel.axvline(0, color=INK, linewidth=0.6)
        for row, method in enumerate(methods):
            for name, line in method.lines.items():
                if own := getattr(line, figure_name):
                    colour, marker = look(list(tables).index(name))
                    (keys[short(name, 40)],) = panel.plot(
                        100 * own.mean, row + 0.25, marker, color=colour, markersize=3
                    )
            if mean := getattr(method, figure_name):
                low, high = mean.interval or (mean.mean, mean.mean)
                ends = 100 * np.array([low, mean.mean, high])
                (keys["mean"],) = panel.plot(ends, [row] * 3, "o-", color=INK, markevery=[1])
        titles = [short(method.title) for method in methods if panel is panels[0]]
        panel.set(yticks=range(len(titles)), yticklabels=titles, ylim=(len(methods) - 0.4, -0.6))
    figure.supxlabel("Points over the baseline")
    figure.legend(keys.values(), keys, loc="outside upper right", ncols=min(len(keys), 4))
    caption = "Each method's gain and lead in each table, and their means with uncorrected 95% intervals."
    return finish(figure, "Gain and lead across tables", caption)
