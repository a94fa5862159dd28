"""Figures from the trainings' own records: loss curves, and how well the bias model is calibrated."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.report.figures.canvas import BLUE, GREY, ORANGE, band, finish, grid, look
from bench.report.figures.drawing import Drawing
from bench.report.summary import Summary
from bench.store.scores import StoredTraining

_CURVES_PER_PANEL = 5


def _own_trainings(summary: Summary) -> dict[str, list[StoredTraining]]:
    """By title. A training that several rows share appears under the first."""
    found, seen = {}, set()
    for name, method in summary.stored.methods.items():
        trainings = [roles["own"] for roles in summary.stored.trainings(name).values() if "own" in roles]
        if trainings := [training for training in trainings if training not in seen]:
            found[method.title] = trainings
            seen.update(trainings)
    return found


def loss(summary: Summary) -> Drawing | None:
    if not (methods := list(_own_trainings(summary).items())):
        return None
    figure, panels = grid([""] * -(-len(methods) // _CURVES_PER_PANEL), 2, 2.1)
    for panel, share in zip(panels, np.array_split(range(len(methods)), len(panels)), strict=True):
        lines = []
        for place, index in enumerate(share):
            curves = [training.record["loss_curve"] for training in methods[index][1]]
            points = min(len(curve["loss"]) for curve in curves)  # generated rows may differ in number by seed
            by_seed = np.array([curve["loss"][:points] for curve in curves])
            lines.append(band(panel, curves[0]["steps_per_point"] * np.arange(1, points + 1), by_seed, look(place)[0]))
        panel.set_xlim(left=0)
        titles = [methods[index][0] for index in share]
        panel.legend(
            lines, titles, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, columnspacing=1, handlelength=1
        )
    figure.supxlabel("Step")
    figure.supylabel("Training loss")
    caption = (
        "The mean over seeds, and their range. Each method minimises a loss of its own, so compare shapes and not "
        "levels. A method that only combines other trainings has no curve."
    )
    return finish(figure, "Loss curves", caption)


def pooled_bins(by_seed: list[NDArray[Any]]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The filled bins' share of the rows, mean confidence and accuracy, over all seeds."""
    stacked = np.nan_to_num(np.stack(by_seed))
    rows = stacked[..., 0].sum(axis=0)
    confidence, accuracy = (stacked[..., :1] * stacked[..., 1:]).sum(axis=0)[rows > 0].T / rows[rows > 0]
    return rows[rows > 0] / rows.sum(), confidence, accuracy


def reliability(summary: Summary) -> Drawing | None:
    by_title = {
        title: fitted
        for title, trainings in _own_trainings(summary).items()
        if (fitted := [arrays for training in trainings if "reliability_after" in (arrays := training.arrays)])
    }
    if not by_title:
        return None
    figure, panels = grid(list(by_title), 3, 2.3)
    for panel, fitted in zip(panels, by_title.values(), strict=True):
        panel.axline((0.5, 0.5), (1, 1), color=GREY, linewidth=0.6, linestyle=":")
        for moment, colour, marker in (("before", ORANGE, "s"), ("after", BLUE, "o")):
            share, confidence, accuracy = pooled_bins([arrays[f"reliability_{moment}"] for arrays in fitted])
            label = f"{moment}, error {100 * share @ abs(confidence - accuracy):.1f}"
            panel.plot(confidence, accuracy, color=colour, linewidth=0.8, label=label)
            panel.scatter(confidence, accuracy, s=4 + 90 * share, color=colour, marker=marker, linewidths=0)
        panel.set_box_aspect(1)
        panel.legend(loc="upper left", handlelength=1)
    figure.supxlabel("Confidence of the claim-only model")
    figure.supylabel("Its accuracy")
    caption = (
        "The claim-only model of each two-stage method before and after calibration, on the out-of-fold training rows "
        "that the calibrator was fitted to, over all seeds. A calibrated model lies on the dotted line. A marker's "
        "area grows with its bin's rows, and error is the expected calibration error in points."
    )
    return finish(figure, "Reliability of the bias model", caption)
