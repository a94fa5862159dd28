"""A method's lead: its score on a challenge set, less the baseline's own curve at the same score in distribution."""

from functools import cache

import numpy as np

from bench.judging.curves import Curve, Run
from bench.judging.metrics import with_noise_of
from bench.judging.predictions import without_prior
from bench.judging.results import Options, Results
from bench.judging.stats import Difference
from bench.names import Metric
from tasks.linear import Array

THRESHOLD_FREE = ("auroc", "matched_accuracy")  # no offset changes them, so there a lead is the gain


def metric_inside(metric: Metric) -> Metric:
    """The metric of the cost in distribution."""
    return "accuracy" if metric == "worst_group" else metric


class Leads:
    """The leads on one test set, in the options' metric."""

    def __init__(self, stored: Results, test_set: str, options: Options) -> None:
        self.stored, self.test_set, self.options = stored, test_set, options
        self._curve = cache(self._curve)  # type: ignore[method-assign]
        self._challenge, self._inside = self._runs(test_set, options.metric), dict[int, Run]()
        if self._challenge and (dev := stored.protocol.in_distribution):
            self._inside = self._runs(dev, metric_inside(options.metric))

    @property
    def curve(self) -> Curve | None:
        """The curve over all seeds, if the baseline has scores on both sets."""
        seeds = tuple(seed for seed in self._challenge if seed in self._inside)
        return self._curve(seeds, seeds) if seeds and self.options.metric not in THRESHOLD_FREE else None

    def of(self, method: str) -> Difference | None:
        """Test the method's lead. Without its score in distribution, the baseline may take any offset."""
        stored, options, dev = self.stored, self.options, self.stored.protocol.in_distribution or ""
        if options.metric in THRESHOLD_FREE:
            return stored.difference(method, options.against, self.test_set, options.test, options.metric)
        ours = stored.terms(method, self.test_set, options.metric)
        paired = stored.is_paired(method, options.against, options.test)
        if not (ours and (seeds := tuple(seed for seed in self._challenge if seed in ours or not paired))):
            return None
        own_seeds = seeds if paired else tuple(ours)
        inside = stored.terms(method, dev, metric_inside(options.metric)) if self._inside else {}
        is_bound = inside.keys() >= {*own_seeds} and self._inside.keys() >= {*seeds}
        curve = self._curve(seeds, seeds if is_bound else ())
        level = min(np.mean([inside[seed].mean() for seed in own_seeds]), curve.inside[-1]) if is_bound else 0
        offsets = curve.offsets[curve.best(level)]
        sides = (
            np.stack([ours[seed] for seed in own_seeds]),
            self._terms(self.test_set, self._challenge, seeds, offsets),
        )
        if not is_bound:
            return stored.tested(method, options.against, self.test_set, sides, options.test, options.metric)
        # Other rows or seeds would give another level, and so another point of the curve.
        on_dev = np.stack([inside[seed] for seed in own_seeds]), self._terms(dev, self._inside, seeds, offsets)
        noise = stored.test_sides(dev, on_dev, options.test, "accuracy", paired=paired).standard_error
        reach = max(2 * (noise or 0), 1 / on_dev[0].shape[1])
        ends = np.array([level - reach, min(level + reach, curve.inside[-1])])
        slope = -np.diff(curve.challenge[curve.best(ends)])[0] / np.diff(ends)[0]
        both = with_noise_of(sides[0], slope * on_dev[0]), with_noise_of(sides[1], slope * on_dev[1])
        return stored.tested(method, options.against, self.test_set, both, options.test, options.metric)

    def _runs(self, test_set: str, metric: Metric) -> dict[int, Run]:
        gold, groups = self.stored.sets[test_set], self.stored.groups(test_set)
        parts = (
            np.asarray(groups.slice_of_row)
            if groups and metric == "worst_group"
            else gold.gold * (metric != "accuracy")
        )
        runs = self.stored.movable_scores(self.options.against, test_set).items()
        return {seed: Run(scores, gold, metric, parts) for seed, scores in runs}

    def _curve(self, seeds: tuple[int, ...], seeds_inside: tuple[int, ...]) -> Curve:
        protocol = self.stored.protocol
        start = without_prior(np.zeros(len(protocol.labels)), protocol.train_label_counts or [1])
        return Curve([self._challenge[seed] for seed in seeds], [self._inside[seed] for seed in seeds_inside], start)

    def _terms(self, test_set: str, runs: dict[int, Run], seeds: tuple[int, ...], offsets: Array) -> Array:
        return np.stack(
            [self.stored.terms_of(runs[seed].answers(offsets), test_set, runs[seed].metric) for seed in seeds]
        )
