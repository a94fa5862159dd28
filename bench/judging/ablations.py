"""Find the entries of one method that differ in one setting."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench.judging.summary import EntrySummary

_NO_ABLATION = "bias"  # entries with different bias models are about different shortcuts


@dataclass(frozen=True)
class Ablation:
    method: str
    title: str
    setting: str
    values: list[str]  # as the entries' names show them, with numbers in rising order
    is_numeric: bool
    curves: dict[str, dict[str, EntrySummary]]  # by the name that the other settings give, then by value


def ablations(entries: Sequence[EntrySummary]) -> Iterator[Ablation]:
    by_method = defaultdict(list)
    for entry in entries:
        if not (entry.method.reference or entry.method.imported):
            by_method[entry.method.method].append(entry)
    for own in by_method.values():
        for setting in dict.fromkeys(name for entry in own for name in entry.method.changes if name != _NO_ABLATION):
            if found := _ablation([entry for entry in own if setting in entry.method.settings], setting):
                yield found


def _ablation(entries: Sequence[EntrySummary], setting: str) -> Ablation | None:
    curves: dict[str, dict[str, EntrySummary]] = defaultdict(dict)
    for entry in entries:
        others = ",".join(change for name, change in entry.method.changes.items() if name != setting)
        curves[entry.method.method + (others and f"[{others}]")][_shown(entry.method.settings[setting])] = entry
    if not (curves := {name: curve for name, curve in curves.items() if len(curve) > 1}):
        return None
    values = {shown: entry.method.settings[setting] for curve in curves.values() for shown, entry in curve.items()}
    numbers = sorted((shown for shown, value in values.items() if type(value) in (int, float)), key=float)
    ordered = [*numbers, *sorted(values.keys() - numbers)]
    first = entries[0].method
    return Ablation(first.method, first.title.partition("[")[0], setting, ordered, len(numbers) > 1, curves)


def _shown(value: object) -> str:
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")
