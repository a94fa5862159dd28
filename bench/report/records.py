"""Stored results as plain rows, for the CSV files and for data frames. Scores are in percent."""

from collections.abc import Iterable
from dataclasses import astuple, fields
from typing import NamedTuple

from bench.judging.results import Results
from bench.judging.slices import BETWEEN_VALUES, SlicedSet
from bench.judging.stats import Metrics
from bench.judging.summary import Result, Summary
from bench.store.spreadsheets import as_text, render
from bench.wording import in_percent


class Records(NamedTuple):
    """What cannot be computed is None."""

    columns: list[str]
    rows: list[tuple[object, ...]]

    def as_csv(self) -> str:
        return render(self.columns, (list(map(_in_csv, self.columns, row)) for row in self.rows))


def scores(results: Summary) -> Records:
    """Every metric of each method, test set and seed."""
    return Records(
        ["method", "test_set", "seed", *(field.name for field in fields(Metrics))],
        [
            (entry.name, test_set, seed, *map(_percent, astuple(metrics)))
            for entry in results.entries
            for test_set, result in entry.results.items()
            for seed, metrics in result.by_seed.items()
        ],
    )


def summary(results: Summary) -> Records:
    """Means over seeds, and tests. A last column names the metric, unless that is accuracy."""
    named = {} if results.options.metric == "accuracy" else {"metric": results.options.metric}
    return Records(
        ["method", "test_set", "n_seeds", "mean", "std", "delta", "ci_low", "ci_high", "p", "p_holm", *named],
        [
            (entry.name, test_set, len(result.by_seed), *_figures(result), *named.values())
            for entry in results.entries
            for test_set, result in entry.results.items()
        ],
    )


def slices(sliced_sets: Iterable[SlicedSet]) -> Records:
    """Accuracy on each slice or group."""
    return Records(
        ["method", "test_set", "by", "slice", "n_rows", "n_seeds", "mean", "std"],
        [
            (
                *(method, sliced.test_set, *map(BETWEEN_VALUES.join, (sliced.columns, part.values))),
                *(part.size, len(result.by_seed), _percent(result.mean), _percent(result.std)),
            )
            for sliced in sliced_sets
            for part in sliced.slices
            for method, result in part.results.items()
        ],
    )


def predictions(stored: Results, method: str, test_set: str) -> Records:
    """List the gold label, the answer and the score for each training label, by seed and test row."""
    gold, names, answers = stored.sets[test_set], stored.labels(test_set), stored.predictions(method, test_set)
    columns = ["method", "test_set", "seed", "id", "gold", "prediction", "correct"]
    return Records(
        [*columns, *(f"score_{label}" for label in stored.protocol.labels)],
        [
            (method, test_set, seed, row_id, names[label], names[answer], label == answer, *values)
            for seed, by_row in stored.scores(method, test_set).items()
            for row_id, label, answer, values in zip(
                gold.ids, gold.gold.tolist(), answers[seed].tolist(), by_row.tolist(), strict=True
            )
        ],
    )


def _in_csv(column: str, value: object) -> object:
    if isinstance(value, float):
        return f"{value:.6g}" if column in ("p", "p_holm") else f"{value:z.4f}"
    return as_text(value) if isinstance(value, str) else value


def _figures(result: Result) -> list[float | None]:
    difference = result.difference
    delta, p = (difference.mean, difference.p) if difference else (None, None)
    low, high = (difference and difference.interval) or (None, None)
    return [*map(_percent, (result.mean, result.std, delta, low, high)), p, result.p_holm]


def _percent(share: float | None) -> float | None:
    return None if share is None else in_percent(share)
