"""A finished model's figures on a test set. The model is fixed, so the only noise is that of the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from bench.audit.probes import wilson_interval
from bench.evaluating.models import NO_LABEL
from bench.judging import metrics, stats
from bench.judging.predictions import Scores, predicted_labels
from bench.judging.protocols import kind_of
from bench.stages.score import Answers
from tasks import Row, Task
from tasks.coarse import CoarseLabels
from tasks.linear import Array
from tasks.rows import sample, shuffled
from tasks.slices import Breakdown
from tasks.splits import Split, TaskData
from tasks.words import name_key

_SWAPPED_ROWS = 300  # which give a share to within 6 points


class Sample(NamedTuple):
    """A term for each row, such as whether it is right, with the row's cluster."""

    terms: Array
    clusters: Array

    @property
    def size(self) -> int:
        return len(self.terms)

    @property
    def mean(self) -> float:
        return float(self.terms.mean())

    @property
    def interval(self) -> tuple[float, float]:
        """In percent, for terms that are true or false."""
        names, clusters = np.unique(self.clusters, return_inverse=True)
        return wilson_interval(self.terms, clusters, stdtrit(len(names) - 1, 0.975)) if len(names) > 1 else (0, 100)

    def where(self, rows: Array) -> "Sample":
        return Sample(self.terms[rows], self.clusters[rows])

    def minus(self, other: "Sample") -> stats.Difference:
        """A t test over clusters. Those that both have are paired, whether that is all of them, some or none."""
        _, clusters = np.unique(np.concatenate([self.clusters, other.clusters]), return_inverse=True)
        ours, theirs = ((side.terms - side.mean) / side.size for side in (self, other))
        influence = np.bincount(clusters, np.concatenate([ours, -theirs]))
        found = stats.paired_test(self.mean - other.mean + influence * len(influence))
        return replace(found, p=0.0) if found.p is None and found.standard_error == 0 else found


class Part(NamedTuple):
    """A slice or a group."""

    values: dict[str, str]  # by column
    rows: Array  # whether each row of the set is in it
    right: Sample


@dataclass(frozen=True)
class Tested:
    """One model on one test set."""

    name: str
    kind: str
    is_subset: bool
    rows: Sequence[Row]
    labels: Sequence[str]  # the set's, and last NO_LABEL
    answers: Array  # positions in `labels`
    margins: Array | None  # each label's log-odds, if the model gives scores
    positive: int  # of two labels, the one whose score gives the AUROC
    slices: Sequence[Breakdown]
    groups: Breakdown | None

    @cached_property
    def gold(self) -> Array:
        return np.array([row.label for row in self.rows])

    @cached_property
    def right(self) -> Sample:
        return Sample(self.answers == self.gold, np.array([row.cluster for row in self.rows], dtype=object))

    @property
    def balanced(self) -> Sample:
        return self.right._replace(terms=metrics.balanced_accuracy(self.answers, self.gold))

    @property
    def auroc(self) -> float | None:
        if self.margins is None or not np.ptp(self.gold):
            return None
        if len(self.labels[:-1]) > 2:
            return float(metrics.auroc(self.margins, self.gold).mean())
        return float(
            metrics.auroc(np.outer(self.margins[:, self.positive], [-1, 1]), self.gold == self.positive).mean()
        )

    def parts(self, breakdown: Breakdown | None) -> list[Part]:
        """The worst first."""
        if not breakdown:
            return []
        masks = np.arange(len(breakdown.slices))[:, None] == breakdown.slice_of_row
        values = (dict(zip(breakdown.columns, own, strict=True)) for own in breakdown.slices)
        return sorted(map(Part, values, masks, map(self.right.where, masks)), key=lambda part: part.right.mean)


def answers_on(split: Split, answers: Answers, matched: Mapping[str, str], task: Task) -> tuple[Array, Array | None]:
    """Each row's answer among the set's labels and NO_LABEL, and the log-odds of each of these."""
    coarse = split.coarse
    labels = [*(coarse.names if coarse else task.labels), NO_LABEL]
    position = dict(zip(task.labels, coarse.of_training_label, strict=True)) if coarse else {}
    position |= {label: index for index, label in enumerate(labels)}
    of_own = tuple(position.get(matched.get(name_key(own), ""), len(labels) - 1) for own in answers.labels)
    merge = CoarseLabels(tuple(labels), of_own, task.coarse_rule)
    predicted = predicted_labels(answers.scores, replace(split, coarse=merge), answers.scale)
    if not (scores := Scores.read(answers.scores, answers.scale)):
        return predicted, None
    given, of_own_given = np.unique(of_own, return_inverse=True)
    margins = np.zeros((len(predicted), len(labels)))  # a label that the model lacks ranks no row
    if len(given) > 1:
        margins[:, given] = scores.merged(CoarseLabels(tuple(given), tuple(of_own_given), "sum")).margins()
    return predicted, margins


def tested_on(name: str, data: TaskData, answers: Mapping[str, Answers], matched: Mapping[str, str]) -> Tested:
    """`answers` are by test set. A subset takes its rows of its parent's."""
    subset = data.subsets.get(name)
    parent, rows = (subset.parent, subset.positions) if subset else (name, slice(None))
    predicted, margins = answers_on(data.tests[parent], answers[parent], matched, data.task)
    labels = data.task.labels_of(data.task.test[parent])
    return Tested(
        name=name,
        kind=kind_of(data, name),
        is_subset=bool(subset),
        rows=data.rows_of(name),
        labels=[*labels, NO_LABEL],
        answers=predicted[rows],
        margins=None if margins is None else margins[rows],
        positive=labels.index(data.task.supports) if data.task.supports in labels else 1,
        slices=data.breakdowns(name) if name in data.task.test else [],
        groups=data.groups(name),
    )


def with_other_evidence(split: Split) -> tuple[list[int], Split]:
    """The positions of a fixed sample of rows, and these rows with the evidence of an unrelated one."""
    order = shuffled(len(split.rows), 0).tolist()
    swapped = [
        (position, row._replace(evidence=other.evidence))
        for position, donor in zip(order, order[1:] + order[:1], strict=True)
        if (row := split.rows[position]).cluster != (other := split.rows[donor]).cluster
        and row.evidence != other.evidence
    ]
    chosen = sample(swapped, _SWAPPED_ROWS)
    return [position for position, _ in chosen], replace(split, rows=[row for _, row in chosen])


@dataclass(frozen=True)
class Swap:
    test_set: str
    same: Sample  # whether each answer stays
    supported: Sample  # the same, where the answer was that the evidence supports the claim

    @classmethod
    def of(cls, before: Tested, positions: list[int], after: Array, supports: str | None) -> "Swap":
        same = Sample(before.answers[positions] == after, before.right.clusters[positions])
        return cls(before.name, same, same.where(np.array(before.labels)[before.answers[positions]] == supports))


@dataclass(frozen=True)
class Evaluated:
    """One model on every test set."""

    name: str
    sets: dict[str, Tested]
    usual: Tested | None  # the in-distribution set
    swap: Swap | None
    notes: list[str]

    def fall(self, tested: Tested) -> stats.Difference | None:
        is_compared = self.usual and tested.kind in ("neutral", "challenge")
        return self.usual.right.minus(tested.right) if self.usual and is_compared else None
