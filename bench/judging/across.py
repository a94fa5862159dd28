"""One method over several tables, such as tasks or encoders. Each table counts once, by its first target."""

from collections.abc import Mapping
from dataclasses import dataclass

from bench.judging.stats import Difference, mean_of
from bench.judging.verdict import Line, Verdict


@dataclass(frozen=True)
class Overall:
    title: str
    lines: dict[str, Line]  # by the table's name
    gain: Difference
    lead: Difference | None


def overall(tables: Mapping[str, Verdict]) -> dict[str, Overall]:
    """Average each method that was judged anywhere, the largest mean gain first."""
    lines: dict[str, dict[str, Line]] = {}
    for name, verdict in tables.items():
        for line in (line for line in verdict.lines if line.target is verdict.targets[0] and line.is_judged):
            lines.setdefault(line.method, {})[name] = line

    def mean(differences: Mapping[str, Difference]) -> Difference:
        by_task: dict[str, list[Difference]] = {}
        for name, difference in differences.items():
            by_task.setdefault(tables[name].summary.stored.protocol.tuned_task, []).append(difference)
        return mean_of(list(by_task.values()))

    found = {}
    for method, own in lines.items():
        leads = {name: line.lead for name, line in own.items() if line.lead}
        title, gain = tables[next(iter(own))].summary.title(method), mean({name: own[name].gain for name in own})
        found[method] = Overall(title, own, gain, mean(leads) if len(leads) == len(own) else None)
    return dict(sorted(found.items(), key=lambda item: -item[1].gain.mean))
