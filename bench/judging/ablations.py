"""Find the rows of one method that differ in one setting."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench.judging.summary import RowSummary

_NO_ABLATION = "bias"  # rows with different bias models are about different shortcuts


@dataclass(frozen=True)
class Ablation:
    method: str
    title: str
    setting: str
    values: list[str]  # as row names show them, with numbers in rising order
    is_numeric: bool
    curves: dict[str, dict[str, RowSummary]]  # by the name that the other settings give, then by value


def ablations(rows: Sequence[RowSummary]) -> Iterator[Ablation]:
    by_method = defaultdict(list)
    for row in rows:
        if not (row.is_reference or row.method.imported):
            by_method[row.method.method].append(row)
    for own in by_method.values():
        for setting in dict.fromkeys(name for row in own for name in row.method.changes if name != _NO_ABLATION):
            if found := _ablation([row for row in own if setting in row.method.settings], setting):
                yield found


def _ablation(rows: Sequence[RowSummary], setting: str) -> Ablation | None:
    curves: dict[str, dict[str, RowSummary]] = defaultdict(dict)
    for row in rows:
        others = ",".join(change for name, change in row.method.changes.items() if name != setting)
        curves[row.method.method + (others and f"[{others}]")][_shown(row.method.settings[setting])] = row
    if not (curves := {name: curve for name, curve in curves.items() if len(curve) > 1}):
        return None
    values = {shown: row.method.settings[setting] for curve in curves.values() for shown, row in curve.items()}
    numbers = sorted((shown for shown, value in values.items() if type(value) in (int, float)), key=float)
    ordered = [*numbers, *sorted(values.keys() - numbers)]
    first = rows[0].method
    return Ablation(first.method, first.title.partition("[")[0], setting, ordered, len(numbers) > 1, curves)


def _shown(value: object) -> str:
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")
