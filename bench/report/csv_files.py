"""The numbers behind a table, as CSV. Scores are in percent; what cannot be computed is blank."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import astuple

from bench.judging.slices import BETWEEN_VALUES, SlicedSet
from bench.judging.summary import Result, Summary


def scores(results: Summary) -> str:
    return render(
        ["method", "test_set", "seed", "accuracy", "balanced_accuracy", "macro_f1"],
        (
            [as_text(row.name), as_text(test_set), seed, *map(_percent, astuple(metrics))]
            for row in results.rows
            for test_set, result in row.results.items()
            for seed, metrics in result.by_seed.items()
        ),
    )


def summary(results: Summary) -> str:
    return render(
        ["method", "test_set", "n_seeds", "mean", "std", "delta", "ci_low", "ci_high", "p", "p_holm"],
        (
            [as_text(row.name), as_text(test_set), len(result.by_seed), *_figures(result)]
            for row in results.rows
            for test_set, result in row.results.items()
        ),
    )


def slices(sliced_sets: Iterable[SlicedSet]) -> str:
    return render(
        ["method", "test_set", "by", "slice", "n_rows", "n_seeds", "mean", "std"],
        (
            [
                *map(as_text, (method, sliced.test_set, *map(BETWEEN_VALUES.join, (sliced.columns, part.values)))),
                *(part.size, len(result.by_seed), _percent(result.mean), _percent(result.std)),
            ]
            for sliced in sliced_sets
            for part in sliced.slices
            for method, result in part.results.items()
        ),
    )


def _figures(result: Result) -> list[str]:
    difference = result.difference
    delta, p = (difference.mean, difference.p) if difference else (None, None)
    low, high = (difference and difference.interval) or (None, None)
    p_values = ("" if value is None else f"{value:.6g}" for value in (p, result.p_holm))
    return [*map(_percent, (result.mean, result.std, delta, low, high)), *p_values]


def _percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:z.4f}"


def as_text(text: str) -> str:
    """Keep a spreadsheet from running a cell as a formula. A label such as -1 is none."""
    risky = text.startswith(("=", "+", "-", "@", "\t", "\r")) and not re.fullmatch(r"[+-][0-9]+", text)
    return f"'{text}" if risky else text


def render(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue()
