"""Accuracy, and the share of it that is recovered, against the strength of a planted cue."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bench.judging.recovery import MISLEADING_SETS, AtStrength, by_strength
from bench.judging.summary import Summary
from bench.names import BASELINE, CLEAN
from bench.report.figures.canvas import INK, finish, grid, look, short, with_intervals
from bench.report.figures.drawing import Drawing
from bench.report.tables import marked_title

_ENDS = {BASELINE: (0, "-"), CLEAN: (100, "--")}  # the share that each stands for, and its line


def recovery(summary: Summary) -> Drawing | None:
    if len(strengths := by_strength(summary.stored)) < 2:
        return None
    across = np.array([at.strength for at in strengths])
    titles = {entry.name: marked_title(entry) for at in reversed(strengths) for entry in at.entries}
    headings = [f"{what}, {name}" for what in ("Accuracy", "Recovered") for name in MISLEADING_SETS]
    figure, panels = grid(headings, 2, 1.9, least_height=0.6 + 0.16 * len(titles))
    shifts = 0.03 * np.ptp(across) * np.linspace(-1, 1, len(titles) + 2)[1:-1]  # so that no bar hides another
    keys: dict[str, Line2D] = {}
    for name, above, below in zip(MISLEADING_SETS, panels[:2], panels[2:], strict=True):
        for method, (share, style) in _ENDS.items():
            line = _plot_accuracy(above, strengths, method, name)
            keys[strengths[-1].summary.stored.title(method)] = line
            for guide in (line, below.axhline(share)):
                guide.set(color=INK, linestyle=style, linewidth=0.8)
        for index, (method, title) in enumerate(titles.items()):
            colour, marker = look(index)
            _plot_accuracy(above, strengths, method, name).set(color=colour, marker=marker)
            found = [at.recovered[name].get(method) for at in strengths]
            shares = [recovered.share if recovered else np.nan for recovered in found]
            intervals = [recovered.interval if recovered else None for recovered in found]
            keys[title] = with_intervals(below, across + shifts[index], shares, intervals, index)
        shown = [100 * recovered.share for at in strengths for recovered in at.recovered[name].values()]
        low, high = min([0, *shown]), max([100, *shown])
        below.set_ylim(low - 0.2 * (high - low), high + 0.2 * (high - low))  # a small loss gives very long bars
    for panel in panels:
        panel.locator_params(axis="x", nbins=5)
        panel.set_xlim(across[0] - 0.05 * np.ptp(across), across[-1] + 0.05 * np.ptp(across))
    figure.supxlabel("Share of the training rows in which the cue agrees with the label")
    figure.supylabel("Percent")
    figure.legend(keys.values(), map(short, keys), loc="outside right upper")
    caption = (
        "Above: mean accuracy where the cue is neutral and where it is reversed. Below: the share of the lost accuracy "
        "that each method recovers, with its 95% interval. A long interval is cut at the panel's edge. A share is "
        "left out where the loss is not significant."
    )
    return finish(figure, "Recovery against the cue's strength", caption)


def _plot_accuracy(panel: Axes, strengths: Sequence[AtStrength], method: str, test_set: str) -> Line2D:
    results = [at.summary.result(method, test_set) for at in strengths]
    means = [100 * result.mean if result else np.nan for result in results]
    return panel.plot([at.strength for at in strengths], means)[0]
