"""How far each value of the attribute gives the label away.

A rare value adds little to a model's accuracy, and still makes its worst group, so each value is graded by itself.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import betaincinv

from bench.audit.probes import GRADES, Grade, grade, strength
from bench.wording import in_percent
from tasks import Row

_FALSE_ALARMS = 0.05  # the chance that labels drawn at random have any value graded
_SMALLEST_SHARE = 0.01  # of the rows, for a value to be graded


@dataclass(frozen=True)
class Value:
    value: str
    groups: dict[str, int]  # its rows, by label
    label: str  # the one that it points to
    share: float  # of that label among its rows, in percent
    overall_share: float
    strength: float
    grade: Grade


@dataclass(frozen=True)
class Attribute:
    name: str
    values: list[Value]  # the most telling first


def examine_attribute(name: str, rows: Sequence[Row], labels: Sequence[str]) -> Attribute:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        counts[row.attribute][labels[row.label]] += 1
    overall = {label: sum(by_label[label] for by_label in counts.values()) / len(rows) for label in labels}
    claims = Counter(value for value, _ in {(row.attribute, row.claim) for row in rows})
    level = _FALSE_ALARMS / (len(counts) * len(labels))

    def examined(value: str, label: str) -> Value:
        share = counts[value][label] / counts[value].total()
        right = share * claims[value]  # rows that share a claim count as one
        lowest = betaincinv(right, claims[value] - right + 1, level) if right else 0  # Clopper and Pearson's bound
        measured = strength(share, overall[label])
        is_rare = counts[value].total() < _SMALLEST_SHARE * len(rows)
        graded = "none" if is_rare else grade(measured, strength(lowest, overall[label]))
        groups = {name: counts[value][name] for name in labels}
        return Value(value, groups, label, in_percent(share), in_percent(overall[label]), measured, graded)

    values = [max((examined(value, label) for label in labels), key=_how_telling) for value in sorted(counts)]
    return Attribute(name, sorted(values, key=_how_telling, reverse=True))


def _how_telling(value: Value) -> tuple[int, float]:
    return GRADES.index(value.grade), value.strength
