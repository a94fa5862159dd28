"""Figures from the trainings' own records: loss curves, and how well the bias model is calibrated."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.judging.summary import Summary
from bench.names import OWN
from bench.report.figures.canvas import BLUE, GREY, ORANGE, band, finish, grid, look, short
from bench.report.figures.drawing import Drawing
from bench.store.scores import StoredTraining

_CURVES_PER_PANEL = 6
_POINTS = 25  # of a curve: more would show the noise of single batches
_ABOVE: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "columnspacing": 1, "handlelength": 1}


def _own_trainings(summary: Summary) -> dict[str, list[StoredTraining]]:
    """Find each title's trainings. A training that several entries share appears under the first."""
    found, seen = {}, set()
    for name, method in summary.stored.methods.items():
        trainings = [roles[OWN] for roles in summary.stored.trainings(name).values() if OWN in roles]
        if trainings := [
            training for training in trainings if training not in seen and "loss_curve" in training.record
        ]:
            found[method.title] = trainings
            seen.update(trainings)
    return found


def _loss_curves(trainings: list[StoredTraining]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The steps, and each seed's mean loss around them."""
    curves = [training.record["loss_curve"] for training in trainings]
    points = min(_POINTS, *(len(curve["loss"]) for curve in curves))  # generated rows may differ in number by seed
    steps = curves[0]["steps_per_point"] * np.arange(1, len(curves[0]["loss"]) + 1)
    series = [steps, *(curve["loss"] for curve in curves)]
    means = np.array([[part.mean() for part in np.array_split(values, points)] for values in series])
    return means[0], means[1:]


def loss(summary: Summary) -> Drawing | None:
    if not (methods := list(_own_trainings(summary).items())):
        return None
    figure, panels = grid([""] * -(-len(methods) // _CURVES_PER_PANEL), 2, 2.3)
    for panel, share in zip(panels, np.array_split(range(len(methods)), len(panels)), strict=True):
        lines = [band(panel, *_loss_curves(methods[index][1]), look(place)[0]) for place, index in enumerate(share)]
        panel.set_xlim(left=0)
        panel.locator_params(nbins=6)
        panel.legend(lines, [short(methods[index][0]) for index in share], ncols=2, **_ABOVE)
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
    figure, panels = grid([""] * len(by_title), 3, 2.4)
    for panel, (title, fitted) in zip(panels, by_title.items(), strict=True):
        panel.axline((0.5, 0.5), (1, 1), color=GREY, linewidth=0.6, linestyle=":")
        for moment, colour, marker in (("before", ORANGE, "s"), ("after", BLUE, "o")):
            share, confidence, accuracy = pooled_bins([arrays[f"reliability_{moment}"] for arrays in fitted])
            label = f"{moment}, error {100 * share @ abs(confidence - accuracy):.1f}"
            panel.plot(confidence, accuracy, color=colour, linewidth=0.8, label=label)
            panel.scatter(confidence, accuracy, s=4 + 90 * share, color=colour, marker=marker, linewidths=0)
        panel.legend(title=short(title), **_ABOVE)
    figure.supxlabel("Confidence of the bias model")
    figure.supylabel("Its accuracy")
    caption = (
        "The bias model of each two-stage method before and after calibration, on the out-of-fold training rows "
        "that the calibrator was fitted to, over all seeds. A calibrated model lies on the dotted line. A marker's "
        "area grows with its bin's rows, and error is the expected calibration error in points."
    )
    return finish(figure, "Reliability of the bias model", caption)
