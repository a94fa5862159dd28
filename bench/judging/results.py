"""A protocol's stored scores in memory, and the comparison of any two of its methods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import PurePath
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from bench.judging import metrics, stats
from bench.judging.bias_heads import BiasHead, Skill
from bench.judging.matching import Matching
from bench.judging.metrics import Terms
from bench.judging.predictions import Scores, predicted_labels, without_prior
from bench.judging.stats import Difference, Metrics
from bench.names import BASELINE, CLAIM_ONLY, FINE_TUNED, MAJORITY, PRIOR_SHIFT, Metric, SetKind, Test
from bench.store.scales import BIAS_HEAD, SCALE, Scale
from bench.store.scores import Indices, MethodRecord, Protocol, ScoreStore, StoredTraining
from tasks.errors import InputError, unknown
from tasks.slices import Breakdown

Sides = tuple[NDArray[Any], NDArray[Any]]
COLLAPSED_FROM, COLLAPSED_UNDER = 0.9, 0.7  # a label's share of a run's answers, and of the gold labels


@dataclass(frozen=True)
class Options:
    against: str = BASELINE
    test: Test = "crossed"
    examples: bool = True  # rows of the data, which may not be the user's to publish
    metric: Metric = "accuracy"


class Results:
    def __init__(self, store: ScoreStore, protocol: Protocol) -> None:
        self.store, self.protocol = store, protocol
        rule = protocol.coarse_rule
        self.sets = {name: store.gold_set(described["digest"], rule) for name, described in protocol.test_sets.items()}
        self.entries = store.entries(protocol)
        records = sorted(self.entries.shown, key=lambda entry: (entry.name != CLAIM_ONLY, not entry.reference))
        self._arrays = {method.name: store.scores_by_seed(protocol, method) for method in records}
        self.methods = {
            method.name: method for method in records if any(self.scores(method.name, name) for name in self.sets)
        }
        if BASELINE in self.methods and not protocol.is_repair:  # a given model has its own title, and another prior
            if not protocol.is_bert_base:
                self.methods[BASELINE] = replace(self.methods[BASELINE], title=PurePath(protocol.encoder).name)
            if PRIOR_SHIFT not in self.methods and protocol.train_label_counts:
                self._add_prior_shift()
        self._groups = {name: store.breakdowns(protocol, name, "groups") for name in self.sets}
        asked_often = "predictions", "metrics", "difference", "collapses", "bias_head"
        for name in (*asked_often, "_auroc", "_matchings", "movable_scores"):
            setattr(self, name, cache(getattr(self, name)))
        self.terms = lru_cache(maxsize=4)(self.terms)  # type: ignore[method-assign]  # the baseline's, above all

    def _add_prior_shift(self) -> None:
        """Add it as the last reference entry. Nothing is stored for it."""
        baseline, counts = self.methods[BASELINE], self.protocol.train_label_counts
        caveat = "The baseline, minus the log of each label's share in training. Only its threshold has moved."
        inherited = {name: getattr(baseline, name) for name in ("planned_seeds", "contaminated", "group_labels")}
        entry = MethodRecord(PRIOR_SHIFT, "Prior shift", {}, 0, "", "", caveat, reference=True, **inherited)
        self._arrays[PRIOR_SHIFT] = {
            seed: {
                key: np.array("logits") if key.startswith(SCALE) else without_prior(logits, counts)
                for key, logits in arrays.items()
            }
            for seed, arrays in self._arrays[BASELINE].items()
        }
        references = {name: method for name, method in self.methods.items() if method.reference}
        self.methods = references | {PRIOR_SHIFT: entry} | self.methods

    def require(self, method: str) -> None:
        if method not in self.methods:
            raise unknown(f"stored {self.protocol.task} method", method, self.methods)

    def require_baseline(self, method: str) -> None:
        """The default one may be absent, as after an interrupted run. The table then has no differences."""
        if method != BASELINE:
            self.require(method)
            if self.methods[method].oracle:
                raise InputError(f"{method} has seen the test data, so nothing can be tested against it.")

    def title(self, method: str) -> str:
        return self.methods[method].title if method in self.methods else method

    def labels(self, test_set: str) -> Sequence[str]:
        """What the set's gold labels, and the predictions on it, are positions in."""
        return coarse.names if (coarse := self.sets[test_set].coarse) else self.protocol.labels

    def groups(self, test_set: str) -> Breakdown | None:
        """The set's rows by label and attribute, if it has the attribute."""
        return next(iter(self._groups[test_set]), None)

    def scores(self, method: str, test_set: str) -> dict[int, NDArray[Any]]:
        """Rows by labels, for each seed that has them."""
        gold = self.sets[test_set]
        return {seed: gold.pick(run) for seed, run in self._arrays.get(method, {}).items() if gold.is_scored_in(run)}

    def predictions(self, method: str, test_set: str) -> dict[int, Indices]:
        """Positions in `labels(test_set)`, for each seed."""
        runs, gold = self.scores(method, test_set).items(), self.sets[test_set]
        if method == MAJORITY:  # a model that gives every row the labels' shares in training
            counts, label = np.array([self.protocol.train_label_counts]), self.protocol.majority_label
            label = predicted_labels(counts / counts.sum(), gold, "probabilities")[0] if gold.coarse else label
            return {1: np.full_like(gold.gold, label)}
        return {seed: predicted_labels(run, gold, self._scale(method, test_set, seed)) for seed, run in runs}

    def _scale(self, method: str, test_set: str, seed: int) -> Scale:
        return self.sets[test_set].scale_in(self._arrays[method][seed])

    def collapses(self, method: str) -> dict[int, tuple[str, float]]:
        """The seeds that give nearly all in-distribution rows one label, with that label and its share."""
        if not (dev := self.protocol.in_distribution):
            return {}
        found = {}
        for seed, predicted in self.predictions(method, dev).items():
            label = int(np.bincount(predicted).argmax())
            share, gold_share = (float(np.mean(labels == label)) for labels in (predicted, self.sets[dev].gold))
            if share >= COLLAPSED_FROM and gold_share < COLLAPSED_UNDER:
                found[seed] = self.labels(dev)[label], share
        return found

    def bias_head(self, method: str) -> BiasHead | None:
        """Measure a joint method's on the in-distribution set. None for any other method."""
        dev, counts = self.protocol.in_distribution, self.protocol.train_label_counts
        if not (dev and method in self.methods and (model := self.methods[method].bias_head.get("model"))):
            return None
        gold = self.sets[dev]
        runs = (run[key] for run in self._arrays[method].values() if (key := BIAS_HEAD + gold.digest) in run)
        alone, baseline = (Skill.of(self.scores(name, dev).values(), gold, counts) for name in (model, BASELINE))
        return BiasHead(skill, model, alone, baseline) if (skill := Skill.of(runs, gold, counts)) else None

    def has_idle_head(self, method: str) -> bool:
        """Whether it has a bias head that has learned nothing."""
        return (head := self.bias_head(method)) is not None and not head.has_learned

    def metrics(self, method: str, test_set: str) -> dict[int, Metrics]:
        """Compute every metric of each seed."""
        gold, matched = self.sets[test_set], self._matched(method, test_set).items()
        right = {seed: matching.answers(scores, gold.coarse) == gold.gold for seed, (matching, scores) in matched}
        worst = self.terms(method, test_set, "worst_group")
        others = {"auroc": self._auroc(method, test_set), "matched_accuracy": right, "worst_group": worst}
        found = {}
        for seed, predicted in self.predictions(method, test_set).items():
            means = {metric: float(runs[seed].mean()) for metric, runs in others.items() if seed in runs}
            found[seed] = replace(stats.metrics(predicted, gold.gold), **means)
            if self._lacks_f1(method, test_set):
                found[seed] = replace(found[seed], macro_f1=None)
        return found

    def terms(self, method: str, test_set: str, metric: Metric) -> dict[int, Terms]:
        """Return, for each seed that has the metric, values whose mean is the metric."""
        gold, runs = self.sets[test_set], self.predictions(method, test_set).items()
        if metric == "macro_f1" and self._lacks_f1(method, test_set):
            return {}
        if metric == "auroc":
            return self._auroc(method, test_set)
        if metric == "matched_accuracy":
            matched = self._matched(method, test_set).items()
            return {seed: matching.terms(scores, gold.gold, gold.coarse) for seed, (matching, scores) in matched}
        if metric == "worst_group" and not self.groups(test_set):
            return {}
        return {seed: self.terms_of(predicted, test_set, metric) for seed, predicted in runs}

    def terms_of(self, answers: Indices, test_set: str, metric: Metric) -> Terms:
        gold = self.sets[test_set].gold
        if metric == "worst_group" and (groups := self.groups(test_set)):
            return metrics.worst_group(answers == gold, np.asarray(groups.slice_of_row))
        return metrics.OF_ANSWERS[metric](answers, gold)

    def _lacks_f1(self, method: str, test_set: str) -> bool:
        """Whether F1 would depend on which wrong label stands for an unusable imported answer."""
        entry = self.methods.get(method)
        return bool(entry and entry.imported and entry.settings.get("unusable")) and len(self.labels(test_set)) > 2

    def movable_scores(self, method: str, test_set: str) -> dict[int, Scores]:
        runs = self.scores(method, test_set).items()
        return {seed: read for seed, run in runs if (read := Scores.read(run, self._scale(method, test_set, seed)))}

    def _auroc(self, method: str, test_set: str) -> dict[int, Terms]:
        gold = self.sets[test_set]
        runs = self.movable_scores(method, test_set) if np.ptp(gold.gold) else {}
        return {seed: metrics.auroc(run.merged(gold.coarse).margins(), gold.gold) for seed, run in runs.items()}

    def _matchings(self, method: str) -> dict[int, Matching]:
        """An oracle has none: it is another classifier on each test set."""
        dev = self.protocol.in_distribution
        if not dev or self.methods[method].oracle or not np.ptp((gold := self.sets[dev]).gold):
            return {}
        return {seed: Matching(run, gold.gold, gold.coarse) for seed, run in self.movable_scores(method, dev).items()}

    def _matched(self, method: str, test_set: str) -> dict[int, tuple[Matching, Scores]]:
        matchings = self._matchings(method) if method in self.methods else {}
        return {
            seed: (matchings[seed], scores)
            for seed, scores in self.movable_scores(method, test_set).items()
            if seed in matchings and matchings[seed].dev.are_logits == scores.are_logits
        }

    def trainings(self, method: str) -> dict[int, dict[str, StoredTraining]]:
        """Find the method's trainings, by seed and role."""
        return {seed: self.store.trainings(self.protocol, self.methods[method], seed) for seed in self._arrays[method]}

    def kind(self, test_set: str) -> SetKind:
        return cast(SetKind, self.protocol.test_sets[test_set]["kind"])

    def has_seen(self, method: str, test_set: str) -> bool:
        """Whether one of its settings was chosen on rows of the test set."""
        entry, whole = self.methods[method], self.sets[test_set].scored_as
        # A subset, such as a neutral set, may have been added after the tuning.
        parents = [name for name, gold in self.sets.items() if self.sets[test_set].is_subset and gold.digest == whole]
        return entry.oracle or not {test_set, *parents}.isdisjoint(entry.contaminated)

    def _lacks_tuning(self, method: str) -> bool:
        """Whether it has the protocol's rate and epochs, while tuning has given the baseline others."""
        entry, baseline = self.methods[method], self.methods.get(BASELINE)
        is_untuned = not (entry.selection or entry.recipe or entry.reference or entry.imported)
        return is_untuned and bool(baseline and baseline.recipe)

    def why_unfair(self, method: str, other: str, test_set: str) -> str:
        """Say why a difference between the two need not be due to the methods. Empty if it must be."""
        if self.has_seen(method, test_set) or self.has_seen(other, test_set):
            return f"tuning saw {test_set}"
        return self.why_unlike(method, other)

    def why_unlike(self, method: str, other: str) -> str:
        """Say what makes the comparison unfair on every test set, if anything does."""
        if not (ours := self.methods.get(method)) or not (theirs := self.methods.get(other)):
            return ""
        for untuned, rival in ((ours, theirs), (theirs, ours)):
            if self._lacks_tuning(untuned.name) and (rival.recipe or rival.name == PRIOR_SHIFT):
                return "only one side was tuned"
        is_exempt = ours.imported or theirs.imported or {method, other} == {BASELINE, FINE_TUNED}
        if ours.trains_further != theirs.trains_further and not is_exempt:
            like = FINE_TUNED if ours.trains_further else BASELINE
            return f"only one side trains the model further: use report --against {like}"
        return ""

    def is_paired(self, method: str, other: str, test: Test) -> bool:
        return test != "welch" and not (self.methods[method].imported or self.methods[other].imported)

    def sides(self, method: str, other: str, test_set: str, test: Test, metric: Metric = "accuracy") -> Sides | None:
        """Stack each side's terms as seeds x rows, on the seeds that the test compares. None if there are none."""
        ours, theirs = self.terms(method, test_set, metric), self.terms(other, test_set, metric)
        if ours and theirs and self.is_paired(method, other, test):
            shared = [seed for seed in ours if seed in theirs]
            ours, theirs = ({seed: side[seed] for seed in shared} for side in (ours, theirs))
        return (np.stack([*ours.values()]), np.stack([*theirs.values()])) if ours and theirs else None

    def has_too_few_rows(self, test_set: str, test: Test, metric: Metric) -> bool:
        """Whether the metric rests on a label or a group so small that the test would not hold its level."""
        if test != "crossed" or metric in ("accuracy", "matched_accuracy"):
            return False
        groups = self.groups(test_set) if metric == "worst_group" else None
        sizes = np.bincount(groups.slice_of_row if groups else self.sets[test_set].gold)
        return bool(sizes[sizes > 0].min() < stats.FEWEST_ROWS)

    def difference(
        self, method: str, other: str, test_set: str, test: Test, metric: Metric = "accuracy"
    ) -> Difference | None:
        sides = self.sides(method, other, test_set, test, metric)
        return sides and self.tested(method, other, test_set, sides, test, metric)

    def tested(self, method: str, other: str, test_set: str, sides: Sides, test: Test, metric: Metric) -> Difference:
        """Test the difference of the sides, unless the comparison is unfair or has too few rows."""
        if self.why_unfair(method, other, test_set) or self.has_too_few_rows(test_set, test, metric):
            return Difference(float(sides[0].mean() - sides[1].mean()))
        return self.test_sides(test_set, sides, test, metric, paired=self.is_paired(method, other, test))

    def test_sides(self, test_set: str, sides: Sides, test: Test, metric: Metric, *, paired: bool) -> Difference:
        ours, theirs = sides
        if test != "crossed":
            by_seed = ours.mean(axis=1), theirs.mean(axis=1)
            return stats.paired_test(by_seed[0] - by_seed[1]) if paired else stats.welch_test(*by_seed)
        clusters = self._clusters(test_set, ours.shape[1])
        found = stats.crossed_test(ours - theirs, clusters) if paired else stats.unpaired_crossed_test(*sides, clusters)
        groups = self.groups(test_set) if metric == "worst_group" else None
        return found.chosen_among(len(groups.slices)) if groups else found

    def _clusters(self, test_set: str, terms: int) -> Indices:
        """Give each term's cluster. Matched accuracy and a lead have terms for the in-distribution rows too."""
        gold = self.sets[test_set]
        if terms == len(gold.gold) or not self.protocol.in_distribution:
            return gold.clusters
        dev = self.sets[self.protocol.in_distribution]
        first = 0 if dev.scored_as == gold.scored_as else gold.clusters.max() + 1
        return np.concatenate([gold.clusters, first + dev.clusters])
