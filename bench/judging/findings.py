"""What the tests support: who beats the baseline, which gains remain under the controls, and whom to recommend."""

from dataclasses import dataclass
from functools import cached_property

from bench.judging.stats import FEWEST_SEEDS
from bench.judging.summary import Measure, Summary, main_measures
from bench.names import CLEAN, MAJORITY, PRIOR_SHIFT


def gain(measure: Measure, method: str) -> float | None:
    result = measure.results.get(method)
    return result.difference.mean if result and result.difference else None


def is_clear(measure: Measure, method: str) -> bool:
    """Whether its difference is significant after Holm's correction, with enough seeds."""
    result = measure.results.get(method)
    return bool(result and result.is_significant) and measure.compared_seeds(method) >= FEWEST_SEEDS


def winners(measure: Measure) -> list[str]:
    """The largest gain first. A method that has collapsed is none."""
    gains = {name: gain(measure, name) or 0 for name in measure.family if is_clear(measure, name)}
    found = [name for name in gains if gains[name] > 0 and not measure.results[name].collapsed_runs]
    return sorted(found, key=lambda name: -gains[name])


def is_above_majority(measure: Measure, method: str) -> bool:
    """Where the shortcut misleads, a model that has learnt nothing beats the baseline too."""
    results = measure.results
    return MAJORITY not in results or results[method].mean > results[MAJORITY].mean


def losers(measure: Measure) -> list[str]:
    return [name for name in measure.family if is_clear(measure, name) and (gain(measure, name) or 0) < 0]


@dataclass(frozen=True)
class Target:
    """A measure on which a shortcut should hurt."""

    measure: Measure
    winners: list[str]
    # PRIOR_SHIFT and "auroc", where they apply: for each winner that could be tested there, whether it wins there too.
    controls: dict[str, dict[str, bool]]

    @property
    def failed(self) -> list[str]:
        return [name for name in self.winners if not all(passed.get(name, True) for passed in self.controls.values())]

    @property
    def confirmed(self) -> list[str]:
        """AUROC must have been tested where it applies, since prior-shift is only one of many thresholds."""
        return [name for name in self.controls.get("auroc", self.winners) if name not in self.failed]


class Findings:
    def __init__(self, summary: Summary) -> None:
        self.summary, stored = summary, summary.stored
        dev, measures = stored.protocol.in_distribution, main_measures(summary)
        hard = [measure for measure in measures if stored.is_hard_set(measure.test_set)]
        plain = (measure for measure in measures if measure not in hard)
        fair = [measure for measure in plain if measure.test_set != dev or measure.metric == "worst_group"]
        fair.sort(key=lambda measure: measure.metric != summary.options.metric)
        self.is_fair = bool(fair)  # or else there are only hard sets, or only the in-distribution one
        self.targets = [self._target(measure) for measure in fair or hard or measures]
        self.hard_sets = [measure.test_set for measure in hard]
        metric = "accuracy" if summary.options.metric == "worst_group" else summary.options.metric
        # Where a planted cue helps, a method that ignores it must fall behind the baseline. That is no cost.
        basis = CLEAN if stored.protocol.planted and CLEAN in stored.methods else summary.options.against
        self.cost = summary.measure(dev, metric=metric, against=basis) if dev else None

    def _target(self, measure: Measure) -> Target:
        found, summary, controls = winners(measure), measure.summary, {}
        if found and measure.metric not in ("auroc", "matched_accuracy") and summary.options.against != PRIOR_SHIFT:
            controls[PRIOR_SHIFT] = summary.measure(measure.test_set, against=PRIOR_SHIFT)
        if found and measure.metric not in ("auroc", "worst_group"):
            controls["auroc"] = summary.measure(measure.test_set, metric="auroc")
        passed = {
            kind: {name: name in winners(control) for name in found if name in control.family}
            for kind, control in controls.items()
        }
        return Target(measure, found, passed)

    @cached_property
    def ranked(self) -> list[str]:
        """All winners, by their mean tested gain over the targets less any loss in distribution."""

        def worth(method: str) -> float:
            loss = min(gain(self.cost, method) or 0, 0) if self.cost else 0
            tested = (target.measure for target in self.targets if method in target.measure.family)
            return sum(gain(measure, method) or 0 for measure in tested) / len(self.targets) + loss

        found = dict.fromkeys(name for target in self.targets for name in target.winners)
        return sorted(found, key=worth, reverse=True)

    @property
    def confirmed(self) -> list[str]:
        """The methods with a gain that remains under the controls, in the order of `ranked`."""
        return [name for name in self.ranked if any(name in target.confirmed for target in self.targets)]

    def against(self, method: str) -> list[Measure]:
        """The targets and then the cost, with every other method tested against this one."""
        measures = [target.measure for target in self.targets]
        measures += [self.cost] if self.cost and not self.summary.stored.protocol.planted else []
        return [measure.summary.measure(measure.test_set, measure.title, against=method) for measure in measures]
