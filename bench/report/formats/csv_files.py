"""The numbers behind a table, as CSV. Scores are in percent; what cannot be computed is blank."""

from collections.abc import Iterable

from bench.judging.slices import SlicedSet
from bench.judging.summary import Summary
from bench.report import records
from bench.store.spreadsheets import as_text, render


def scores(results: Summary) -> str:
    return _of_records(records.scores(results))


def summary(results: Summary) -> str:
    return _of_records(records.summary(results))


def slices(sliced_sets: Iterable[SlicedSet]) -> str:
    return _of_records(records.slices(sliced_sets))


def _of_records(found: records.Records) -> str:
    def text(column: str, value: object) -> object:
        if isinstance(value, float):
            return f"{value:.6g}" if column in ("p", "p_holm") else f"{value:z.4f}"
        return as_text(value) if isinstance(value, str) else value

    return render(found.columns, (list(map(text, found.columns, row)) for row in found.rows))
