"""Bias models that are fitted in NumPy. They need no encoder and no GPU, and one fit serves every seed."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

import numpy as np

from methods.base import Array, Unavailable
from methods.bias.base import BiasModel
from methods.heads import Head
from tasks import Row, Task
from tasks.features import feature_logits, fit_features
from tasks.linear import FOLDS, out_of_fold
from tasks.rows import folds_of, sample

Parameters = Mapping[str, Array]
_CHECKED_ROWS = 200


def text_array(texts: Iterable[str]) -> Array:
    """Texts as bytes, since a file of weights holds only numbers."""
    return np.frombuffer(json.dumps(list(texts)).encode(), np.uint8)


def texts_of(array: Array) -> list[str]:
    return json.loads(array.tobytes())


class FittedBias(BiasModel):
    splits_by: ClassVar[str] = "claim"
    reads_words: ClassVar[bool] = False  # then a script without spaces changes what it sees

    def inputs(self, rows: Sequence[Row]) -> Array:
        """What it sees, with one entry for each row."""
        raise NotImplementedError

    def fit(self, inputs: Array, labels: Array, classes: int) -> Parameters:
        raise NotImplementedError

    def logits(self, fitted: Parameters, inputs: Array) -> Array:
        raise NotImplementedError

    def network(self) -> dict[str, Head]:
        return {}

    def check(self, task: Task, rows: Sequence[Row]) -> None:
        if len({row.claim.casefold() for row in rows}) < FOLDS:
            raise Unavailable(f"Its folds need at least {FOLDS} different training claims.")
        self.inputs(sample(rows, _CHECKED_ROWS))

    def fit_rows(self, rows: Sequence[Row], classes: int) -> tuple[Parameters, Array]:
        """The model of all rows, and each row's logits from a model that has seen no related row."""
        inputs, labels = self.inputs(rows), np.array([row.label for row in rows])

        def held_out_logits(seen: Array, held: Array) -> Array:
            return self.logits(self.fit(inputs[seen], labels[seen], classes), inputs[held])

        return self.fit(inputs, labels, classes), out_of_fold(folds_of(rows, FOLDS, 0), held_out_logits)

    def predict(self, fitted: Parameters, rows: Sequence[Row]) -> dict[str, Array]:
        return {self.head: self.logits(fitted, self.inputs(rows)).astype(np.float32)}


class FeatureBias(FittedBias):
    """A logistic regression over the numbers that `features` computes from a row."""

    def features(self, row: Row) -> Sequence[float]:
        """Equally many for every row. The row holds its texts and the `columns`, but not its label."""
        raise NotImplementedError("a FeatureBias needs a method features(self, row)")

    def inputs(self, rows: Sequence[Row]) -> Array:
        by_row = [np.asarray(self.features(self._visible(row)), dtype=float) for row in rows]
        for row, values in zip(rows, by_row, strict=True):
            if values.ndim != 1 or not values.size or values.shape != by_row[0].shape:
                raise ValueError(f"features() must give a list of equally many numbers, and does not for row {row.id}")
        inputs = np.stack(by_row)
        if len(broken := np.flatnonzero(~np.isfinite(inputs).all(axis=1))):
            raise ValueError(f"features() gave a value that is not a finite number for row {rows[broken[0]].id}")
        return inputs

    def fit(self, inputs: Array, labels: Array, classes: int) -> Parameters:
        return fit_features(inputs, labels, classes)

    def logits(self, fitted: Parameters, inputs: Array) -> Array:
        return feature_logits(fitted, inputs)

    def _visible(self, row: Row) -> Row:
        return row._replace(id="", label=-1, cluster="", weight=None)
