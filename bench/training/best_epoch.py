"""Keep the epoch that does best on the validation rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from torch import Tensor

from bench.models.batches import Inputs
from bench.models.model import Model
from methods.base import Array
from methods.groups import group_of_row, worst_group_accuracy
from tasks import Row


class BestEpoch:
    def __init__(self, model: Model, rows: Sequence[Row], decide: Callable[[], Array], *, by_group: bool) -> None:
        """`decide` gives the method's scores on the `rows`, from the model as it is."""
        self.model, self.decide, self.by_group = model, decide, by_group
        self.labels = np.array([row.label for row in rows])
        self.groups = group_of_row(rows) if by_group else np.zeros(len(rows), int)
        self.scores: list[tuple[float, float]] = []  # accuracy breaks a tie of the worst groups
        self._weights: dict[str, Tensor] = {}

    def watch(self, batches: Iterable[Inputs], steps_per_epoch: int) -> Iterator[Inputs]:
        """The same batches. It scores the model whenever an epoch's last one has been trained on."""
        for done, inputs in enumerate(batches, 1):
            yield inputs
            if done % steps_per_epoch == 0:
                self._score()

    def restore(self) -> dict[str, Any]:
        """Give the model the best epoch's weights, and say which that is. Of equal ones, the first."""
        self.model.load_state_dict(self._weights)
        return {
            "by": "worst-group accuracy" if self.by_group else "accuracy",
            "epoch": self.scores.index(max(self.scores)) + 1,
            "scores": [round(score, 5) for score, _ in self.scores],
        }

    def _score(self) -> None:
        heads = deepcopy(self.model.network.state_dict())
        right = self.decide().argmax(-1) == self.labels
        self.model.network.load_state_dict(heads)  # a method's `finish` may have changed them
        self.model.train()
        score = worst_group_accuracy(right, self.groups), float(right.mean())
        if not self.scores or score > max(self.scores):
            self._weights = {name: value.to("cpu", copy=True) for name, value in self.model.state_dict().items()}
        self.scores.append(score)
