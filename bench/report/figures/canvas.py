"""What the figures share: style, a grid of panels, and saving that gives the same bytes every time."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from bench.report.figures.drawing import Drawing
from bench.wording import printable

WIDTH = 6.8  # inches: the text width of a two-column paper
INK, GREY, BLUE, ORANGE = "#1f2328", "#8c959f", "#0072b2", "#d55e00"
_COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6f4e9c")  # apart for colour-blind readers too
_MARKERS = "os^DvP"  # their number shares no factor with the colours', so that pairs repeat late
_STYLE = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "axes.titley": 1.0,
    "figure.labelsize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "legend.frameon": False,
    "text.parse_math": False,  # a $ in a name is text
    "text.hinting": "no_hinting",  # so that text is laid out at the width it has in a vector file
    "figure.constrained_layout.w_pad": 0.06,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "debias-bench",
}


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the page uses the browser's fonts
        yield


def short(name: str, most: int = 28) -> str:
    """Cut out a name's middle, if it would leave the panels no room."""
    name = printable(name)
    return name if len(name) <= most else f"{name[: (most - 1) // 2]}…{name[-(most // 2) :]}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def look(index: int) -> tuple[str, str]:
    """A colour and a marker."""
    return _COLOURS[index % len(_COLOURS)], _MARKERS[index % len(_MARKERS)]


def grid(titles: Sequence[str], most_columns: int, height: float, least_height: float = 0) -> tuple[Figure, list[Axes]]:
    """A panel for each title, in even rows of `height` inches."""
    rows = -(-len(titles) // most_columns)
    columns = -(-len(titles) // rows)
    figure = Figure(figsize=(WIDTH, max(rows * height + 0.3, least_height)), layout="constrained")
    places = figure.add_gridspec(rows, columns)
    panels = [figure.add_subplot(places[index], title=short(title)) for index, title in enumerate(titles)]
    for panel in panels:
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
            axis.set_label_coords(0, 0)  # the figure holds the labels, and placing empty ones is slow
    return figure, panels


def band(panel: Axes, across: NDArray[Any], by_seed: NDArray[Any], colour: str) -> Line2D:
    """The mean over seeds as a line, with their range behind it."""
    panel.fill_between(across, by_seed.min(axis=0), by_seed.max(axis=0), color=colour, alpha=0.13, linewidth=0)
    return panel.plot(across, by_seed.mean(axis=0), color=colour, linewidth=1)[0]


def with_intervals(
    panel: Axes,
    across: NDArray[Any],
    shares: Sequence[float],
    intervals: Sequence[tuple[float, float] | None],
    index: int,
) -> Line2D:
    """A curve in percent, in the `look` of that index, with a bar for each interval."""
    colour, marker = look(index)
    bars = [(x, 100 * y) for x, ends in zip(across, intervals, strict=True) if ends for y in (*ends, np.nan)]
    if bars:
        panel.plot(*np.transpose(bars), color=colour, linewidth=0.7)
    return panel.plot(across, 100 * np.array(shares), color=colour, marker=marker)[0]


def finish(figure: Figure, heading: str, caption: str) -> Drawing:
    svg, pdf = io.StringIO(), io.BytesIO()
    if engine := figure.get_layout_engine():  # once for both files: it is the slow part
        engine.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    figure.savefig(pdf, format="pdf", metadata=dict.fromkeys(["CreationDate", "Creator", "Producer"]))
    element = svg.getvalue()[svg.getvalue().index("<svg") :]
    element = re.sub(r'(?<=<g) id="[^"]*"|(?<=\n) +', "", element)  # the groups' ids would repeat within a page
    element = re.sub(r' d="[^"]*"', lambda path: re.sub(r"(\.\d\d)\d+|\n", r"\1", path[0]), element)  # half the size
    return Drawing(heading, caption, element, pdf.getvalue())
