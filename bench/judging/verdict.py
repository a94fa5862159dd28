"""What the tests support: each method's gain, cost, lead and outcome, and whom to recommend."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TypeVar

from bench.judging.leads import THRESHOLD_FREE, Leads, metric_inside
from bench.judging.stats import FEWEST_ROWS, FEWEST_SEEDS, LEVEL, Difference, holm
from bench.judging.summary import Measure, Summary, main_measures
from bench.names import CLEAN, MAJORITY

Key = TypeVar("Key")


class Outcome(StrEnum):
    LEADS = "better than any threshold"
    MAY_LEAD = "may lead, but that is not certain"
    RANKS = "ranks better, but its threshold wastes it"
    THRESHOLD = "only moves the threshold"
    BELOW_MAJORITY = "no better than the majority class"
    NO_GAIN = "no clear gain"
    WORSE = "worse"
    COLLAPSED = "collapsed to one label"
    FEW_SEEDS = "too few seeds"
    UNTESTED = "not tested"


DISQUALIFIED = (Outcome.COLLAPSED, Outcome.BELOW_MAJORITY)  # whatever the lead


@dataclass(frozen=True)
class Line:
    """One method on one target."""

    method: str
    target: Measure
    gain: Difference
    lead: Difference | None
    outcome: Outcome
    gains_significantly: bool  # by the main table's stars
    why_unjudged: str

    @property
    def is_judged(self) -> bool:
        return not self.why_unjudged


class Verdict:
    """To lead, a method's gain must be significant among all methods on all targets, and its lead among such gains."""

    def __init__(self, summary: Summary) -> None:
        self.summary, stored, options = summary, summary.stored, summary.options
        self.methods = [
            entry.name for entry in summary.methods if not entry.method.oracle and entry.name != options.against
        ]
        self.measures = main_measures(summary)
        targets = (m for m in self.measures if m.metric == "worst_group" or m.kind in ("challenge", "neutral"))
        self.targets = sorted(targets, key=lambda measure: measure.kind == "neutral")
        self.leads = [Leads(stored, measure.test_set, measure.summary.options) for measure in self.targets]
        # Where a planted cue helps, a method that ignores it must fall behind the baseline. That is no cost.
        basis = CLEAN if stored.protocol.planted and CLEAN in stored.methods else options.against
        dev = stored.protocol.in_distribution
        self.inside = summary.measure(dev, metric=metric_inside(options.metric), against=basis) if dev else None
        self.lines = self._judge()

    @property
    def recommended(self) -> list[str]:
        """The methods that lead on any target: by the first such target, and the largest lead first."""
        leading = [line for line in self.lines if line.outcome == Outcome.LEADS]
        leading.sort(key=lambda line: (self.targets.index(line.target), -(line.lead or line.gain).mean))
        return list(dict.fromkeys(line.method for line in leading))

    def on(self, target: Measure) -> list[Line]:
        return [line for line in self.lines if line.target is target]

    def cost(self, method: str) -> Difference | None:
        """The points that it loses in distribution."""
        result = self.inside.results.get(method) if self.inside else None
        if not (found := result and result.difference):
            return None
        return replace(found, mean=-found.mean, interval=found.interval and (-found.interval[1], -found.interval[0]))

    def losses(self, method: str) -> list[Measure]:
        """The cost, and every other column of the main table, where it is significantly worse."""
        columns = {(measure.test_set, measure.metric): measure for measure in self.measures}
        if self.inside:
            columns[self.inside.test_set, self.inside.metric] = self.inside
        return [measure for measure in columns.values() if _has_lost(measure, method)]

    def _judge(self) -> list[Line]:
        gains = {
            (method, index): result.difference
            for index, target in enumerate(self.targets)
            for method in self.methods
            if (result := target.results.get(method)) and result.difference
        }
        leads = {(method, index): self.leads[index].of(method) for method, index in gains}
        why_unjudged = {(method, index): _why_unjudged(self.targets[index], method) for method, index in gains}
        tested = [place for place in gains if not why_unjudged[place]]
        gained = significant_gains({place: gains[place] for place in tested})
        leading = significant_gains({place: leads[place] for place in gained})
        ranking = significant_gains({place: self._auroc_gain(*place) for place in tested})
        lines = []
        for place, gain in gains.items():
            method, target, lead = place[0], self.targets[place[1]], leads[place]
            result, majority = target.results[method], target.results.get(MAJORITY)
            is_gain = result.is_significant and gain.mean > 0
            rules = {
                Outcome.FEW_SEEDS: target.compared_seeds(method) < FEWEST_SEEDS,
                Outcome.UNTESTED: why_unjudged[place],
                Outcome.COLLAPSED: result.collapsed_runs,
                Outcome.WORSE: _has_lost(target, method),
                # Where the shortcut misleads, a model that has learned nothing beats the baseline too.
                Outcome.BELOW_MAJORITY: is_gain and majority and result.mean <= majority.mean,
                Outcome.LEADS: place in leading,
                Outcome.MAY_LEAD: (is_gain or place in ranking) and _is_promising(lead, gain),
                Outcome.RANKS: place in ranking,
                Outcome.THRESHOLD: is_gain,
                Outcome.NO_GAIN: True,
            }
            outcome = next(outcome for outcome, applies in rules.items() if applies)
            lines.append(Line(method, target, gain, lead, outcome, is_gain, why_unjudged[place]))
        return lines

    def _auroc_gain(self, method: str, index: int) -> Difference | None:
        target, options = self.targets[index], self.summary.options
        if target.metric in (*THRESHOLD_FREE, "worst_group"):
            return None
        return self.summary.stored.difference(method, options.against, target.test_set, options.test, "auroc")


def _why_unjudged(target: Measure, method: str) -> str:
    stored, options = target.summary.stored, target.summary.options
    if target.compared_seeds(method) < FEWEST_SEEDS:
        return f"a verdict takes {FEWEST_SEEDS} seeds"
    if stored.has_too_few_rows(target.test_set, options.test, target.metric):
        return f"a label or a group of {target.test_set} has fewer than {FEWEST_ROWS} rows"
    if unfair := stored.why_unfair(method, options.against, target.test_set):
        return unfair
    return "" if target.is_tested(method) else "the difference never varies, so this test gives no p"


def _has_lost(measure: Measure, method: str) -> bool:
    """By the main table's stars, which are easier to earn than a recommendation."""
    result = measure.results.get(method)
    return bool(result and result.is_significant and result.difference and result.difference.mean < 0)


def _is_promising(lead: Difference | None, gain: Difference) -> bool:
    """Whether it would be unfair to put the gain down to the threshold."""
    return gain.mean > 0 and (not lead or lead.mean > gain.mean / 2 or _is_positive(lead, lead.p))


def _is_positive(difference: Difference | None, p: float | None) -> bool:
    return bool(difference and difference.mean > 0 and p is not None and p < LEVEL)


def significant_gains(family: Mapping[Key, Difference | None]) -> list[Key]:
    """Name the differences that are significantly above 0 after Holm's correction."""
    p_values = holm(found.p if found else None for found in family.values())
    return [key for (key, found), p in zip(family.items(), p_values, strict=True) if _is_positive(found, p)]
