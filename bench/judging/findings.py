"""What the tests support: who beats the baseline, which gains remain under the controls, and whom to recommend."""

from dataclasses import dataclass
from functools import cached_property

from bench.judging.stats import FEWEST_SEEDS
from bench.judging.summary import Measure, Summary, compared_seeds, main_measures
from bench.names import CLEAN, MAJORITY, PRIOR_SHIFT


def gain(measure: Measure, method: str) -> float | None:
    result = measure.results.get(method)
    return result.difference.mean if result and result.difference else None


def is_clear(measure: Measure, method: str) -> bool:
    """Whether its difference is beyond doubt: significant after Holm's correction, with enough seeds."""
    summary, result = measure.summary, measure.results.get(method)
    if not (result and result.is_significant):
        return False
    return compared_seeds(summary.stored, method, measure.test_set, summary.options) >= FEWEST_SEEDS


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
        return [name for name in self.winners if not all(one.get(name, True) for one in self.controls.values())]

    @property
    def confirmed(self) -> list[str]:
        """AUROC must have been tested where it applies, since prior-shift is only one of many thresholds."""
        return [name for name in self.controls.get("auroc", self.winners) if name not in self.failed]


class Findings:
    def __init__(self, summary: Summary) -> None:
        self.summary, stored = summary, summary.stored
        dev, measures = stored.protocol.in_distribution, main_measures(summary)
        hard = [one for one in measures if stored.is_hard_set(one.test_set)]
        fair = [one for one in measures if one not in hard and (one.test_set != dev or one.metric == "worst_group")]
        fair.sort(key=lambda one: one.metric != summary.options.metric)
        self.is_fair = bool(fair)  # or else there are only hard sets, or only the in-distribution one
        self.targets = [self._target(one) for one in fair or hard or measures]
        self.hard_sets = [one.test_set for one in hard]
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
            kind: {name: name in winners(one) for name in found if name in one.family} for kind, one in controls.items()
        }
        return Target(measure, found, passed)

    @cached_property
    def ranked(self) -> list[str]:
        """All winners, by their mean tested gain over the targets less any loss in distribution."""

        def worth(method: str) -> float:
            loss = min(gain(self.cost, method) or 0, 0) if self.cost else 0
            tested = (target.measure for target in self.targets if method in target.measure.family)
            return sum(gain(one, method) or 0 for one in tested) / len(self.targets) + loss

        return sorted(dict.fromkeys(name for one in self.targets for name in one.winners), key=worth, reverse=True)

    @property
    def confirmed(self) -> list[str]:
        """Those with a gain that remains under the controls, in the order of `ranked`."""
        return [name for name in self.ranked if any(name in target.confirmed for target in self.targets)]

    def against(self, method: str) -> list[Measure]:
        """The targets and then the cost, with every other method tested against this one."""
        measures = [target.measure for target in self.targets]
        measures += [self.cost] if self.cost and not self.summary.stored.protocol.planted else []
        return [one.summary.measure(one.test_set, one.title, against=method) for one in measures]
