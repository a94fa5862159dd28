"""A task's rows once they are loaded: its training set, its test sets, and the subsets of those."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tasks.coarse import CoarseLabels
from tasks.files import digest
from tasks.groups import group_rows
from tasks.linear import Array
from tasks.rows import Row
from tasks.slices import Breakdown, break_down
from tasks.spec import SetKind, Task

SAMPLED = "sampled from"  # starts the origin of a set that --max-test has cut


@dataclass(frozen=True)
class Split:
    rows: Sequence[Row]
    digest: str
    origin: str
    coarse: CoarseLabels | None = None  # what the rows' labels are positions in, if not the training labels

    @cached_property
    def text_digest(self) -> str:
        """What logits are filed under, so that correcting an id, label or cluster of a test set trains nothing."""
        return digest([(row.claim, row.evidence) for row in self.rows])

    @property
    def gold(self) -> list[int]:
        return [row.label for row in self.rows]

    def by_own_labels(self, logits: Array) -> Array:
        """Give each coarse label the highest logit of the training labels that it stands for."""
        if not (coarse := self.coarse):
            return logits
        return np.column_stack([logits[:, coarse.members(label)].max(axis=1) for label in range(len(coarse.names))])


@dataclass(frozen=True)
class Subset:
    """A test set cut out of another one, whose logits it shares."""

    parent: str
    positions: list[int]
    digest: str
    origin: str
    bias_model: str = ""  # the line of the table whose scores made this neutral set; the probe has none


@dataclass(frozen=True)
class TaskData:
    task: Task
    train: Split
    whole_train: Sequence[Row]  # before --max-train
    tests: dict[str, Split]
    subsets: dict[str, Subset]  # those that `task.test` lacks are the neutral sets
    notes: list[str]
    max_test: int | None = None
    validation: Split | None = None
    scores_groups: bool = True

    def rows_of(self, name: str) -> Sequence[Row]:
        """The rows of a test set, or of a subset."""
        subset = self.subsets.get(name)
        return [self.tests[subset.parent].rows[row] for row in subset.positions] if subset else self.tests[name].rows

    def kind_of(self, name: str) -> SetKind:
        return self.task.kind_of(name) if name in self.task.test else "neutral"

    def breakdowns(self, name: str) -> list[Breakdown]:
        spec = self.task.test[name]
        return [break_down(self.rows_of(name), columns, self.task.labels_of(spec)) for columns in spec.breakdowns]

    def groups(self, name: str) -> Breakdown | None:
        """Label by attribute. None for a neutral set, one that lacks the attribute, or one with coarse labels."""
        whole = self.tests[self.subsets[name].parent if name in self.subsets else name]
        if whole.coarse or not self.scores_groups or name not in self.task.test:
            return None
        return group_rows(self.rows_of(name), self.task) if all(row.attribute for row in whole.rows) else None
