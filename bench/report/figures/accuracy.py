"""Figures from final scores: differences from the baseline, and CLEVER's alpha."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bench.judging.predictions import is_right
from bench.judging.results import Results
from bench.judging.summary import EntrySummary, Result, Summary
from bench.names import BASELINE, CLAIM_ONLY, PRIOR_SHIFT
from bench.report.captions import LEVELS
from bench.report.figures.canvas import BLUE, GREY, INK, ORANGE, band, capitalised, finish, grid, look, short
from bench.report.figures.drawing import Drawing
from bench.report.table import Mark
from bench.report.tables import marked_title
from tasks.features import subtract_bias

ALPHAS = np.arange(16) / 10
_KINDS = {  # colour and marker
    "significant gain": (BLUE, "o"),
    "significant loss": (ORANGE, "s"),
    "not significant": (GREY, "o"),
    "not tested": (INK, "x"),
}


def differences(summary: Summary) -> Drawing | None:
    entries = [entry for entry in summary.methods if any(result.difference for result in entry.results.values())]
    if not entries:
        return None
    figure, panels = grid(summary.test_sets, 4, 0.55 + 0.135 * len(entries), least_height=1.5)
    keys = {
        kind: Line2D([], [], color=colour, marker=marker, linestyle="") for kind, (colour, marker) in _KINDS.items()
    }
    for panel, test_set in zip(panels, summary.test_sets, strict=True):
        panel.axvline(0, color=INK, linewidth=0.6)
        panel.hlines(
            range(0, len(entries), 2), 0, 1, "#f3f4f6", linewidth=9, zorder=0, transform=panel.get_yaxis_transform()
        )
        _plot_differences(panel, [entry.results.get(test_set) for entry in entries])
        shifted = summary.result(PRIOR_SHIFT, test_set)
        if shifted and shifted.difference and summary.options.against == BASELINE:
            line = panel.axvline(100 * shifted.difference.mean, color=INK, linewidth=0.6, linestyle=":")
            keys[summary.title(PRIOR_SHIFT).lower()] = line
        titles = [label(entry) for entry in entries if (place := panel.get_subplotspec()) and place.is_first_col()]
        panel.set_yticks(range(len(titles)), titles)
        panel.set_ylim(len(entries) - 0.4, -0.6)
        panel.tick_params(axis="y", length=0)
        panel.spines.left.set_visible(False)
    baseline = summary.stored.title(summary.options.against)
    figure.supxlabel(f"{capitalised(summary.metric_title)} minus that of {baseline}, in points")
    figure.legend(keys.values(), keys, loc="outside upper right", ncols=len(keys), handletextpad=0.3)
    caption = (
        f"Each method's difference from {baseline}, with its uncorrected 95% interval. Significant means "
        f"p < {LEVELS[0]} in the table's test, after Holm's correction."
        + (" The dotted line is what a moved threshold gains." if len(keys) > len(_KINDS) else "")
        + marks_explained(entries)
    )
    return finish(figure, "Differences from the baseline", caption)


def label(entry: EntrySummary) -> str:
    return short(marked_title(entry) + (Mark.COLLAPSED if entry.has_collapsed else ""))


def marks_explained(entries: list[EntrySummary]) -> str:
    if any(entry.has_collapsed for entry in entries):
        return f" {Mark.COLLAPSED} marks a collapsed run, as in the table."
    return " Marks are as in the table." if any(marked_title(entry) != entry.method.title for entry in entries) else ""


def _plot_differences(panel: Axes, results: list[Result | None]) -> None:
    """Plot one line of each kind, broken between its entries."""
    points: dict[str, list[tuple[float, int]]] = {}
    for place, result in enumerate(results):
        if result and (difference := result.difference):
            if result.p_holm is None:
                kind = "not tested"
            elif not result.is_significant:
                kind = "not significant"
            else:
                kind = "significant gain" if difference.mean > 0 else "significant loss"
            low, high = difference.interval or (difference.mean, difference.mean)
            points.setdefault(kind, []).extend((100 * x, place) for x in (low, difference.mean, high, np.nan))
    for kind, line in points.items():
        colour, marker = _KINDS[kind]
        panel.plot(*np.transpose(line), color=colour, marker=marker, markevery=(1, 4))


def alpha_curve(stored: Results, test_set: str) -> np.ndarray:
    """CLEVER's accuracy, seeds by ALPHAS, from the two models that it combines."""
    pair, claim = stored.scores(BASELINE, test_set), stored.scores(CLAIM_ONLY, test_set)
    curves = []
    for seed in sorted(pair.keys() & claim.keys()):
        logits = pair[seed].astype(float), claim[seed].astype(float)
        gold = stored.sets[test_set]
        curves.append([is_right(subtract_bias(*logits, alpha), gold, "differences").mean() for alpha in ALPHAS])
    return np.array(curves)


def alpha(summary: Summary) -> Drawing | None:
    curves = {name: 100 * curve for name in summary.stored.sets if len(curve := alpha_curve(summary.stored, name))}
    if not curves:
        return None
    figure, (panel,) = grid([""], 1, 2.6)
    lines = []
    for index, by_seed in enumerate(curves.values()):
        colour, marker = look(index)
        lines.append(band(panel, ALPHAS, by_seed, colour))
        lines[-1].set(marker=marker, markersize=5, markevery=[int(by_seed.mean(axis=0).argmax())])
    panel.axvline(1, color=GREY, linewidth=0.6, linestyle=":")
    panel.set(xticks=ALPHAS, xlim=(-0.02, 1.52))
    figure.supxlabel("Alpha")
    figure.supylabel("Accuracy (%)")
    panel.locator_params(axis="y", nbins=8)
    figure.legend(lines, list(map(short, curves)), loc="outside right upper")
    caption = (
        "Accuracy when alpha times the claim-only model's probabilities is subtracted from the baseline's: the mean "
        "over seeds, and their range. Alpha 0 is the baseline, and 1 is CLEVER's default. A marker shows the best "
        "alpha on a test set, which is known only after seeing its labels."
    )
    return finish(figure, "CLEVER's accuracy against alpha", caption)
