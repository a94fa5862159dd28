"""A known attribute, such as the genre or the annotator (logit adjustment by group)."""

from collections.abc import Sequence

import numpy as np

from methods.base import Array, Unavailable
from methods.bias.base import register_bias
from methods.bias.fitted import FittedBias, Parameters, text_array, texts_of
from tasks import Row, Task
from tasks.features import log_label_shares
from tasks.reading.numbers import refuse_scores


@register_bias("attribute", title="Attribute-only")
class Attribute(FittedBias):
    """The shares of the labels among the training rows that have the same value in one column."""

    argument = "column"
    column: str = ""  # by default, it reads the task's attribute

    @property
    def group_labels(self) -> str:  # type: ignore[override]
        return "" if self.column else "training"

    @property
    def columns(self) -> Sequence[str]:
        return [self.column] if self.column else []

    def check(self, task: Task, rows: Sequence[Row]) -> None:
        if not self.column and task.attribute is None:
            raise Unavailable("Name a column of the data, as in --bias attribute:genre.")
        super().check(task, rows)
        values = sorted(set(self.inputs(rows)))
        refuse_scores(values, task.name, "bias", self.column, "attribute:")
        if len(values) in (1, len(rows)):
            how = "the same value" if len(values) == 1 else "another value"
            what = f"The column {self.column!r}" if self.column else "The attribute"
            raise Unavailable(f"{what} has {how} in every training row, so it predicts nothing.")

    def inputs(self, rows: Sequence[Row]) -> Array:
        return np.array([row.columns[self.column] if self.column else row.attribute for row in rows], dtype=object)

    def fit(self, inputs: Array, labels: Array, classes: int) -> Parameters:
        values, group = np.unique(inputs, return_inverse=True)
        shares = log_label_shares(group, len(values) + 1, labels, classes)  # the last for a value that training lacks
        return {"values": text_array(values), "log_shares": shares}

    def logits(self, fitted: Parameters, inputs: Array) -> Array:
        group = {value: index for index, value in enumerate(texts_of(fitted["values"]))}
        return fitted["log_shares"][[group.get(value, -1) for value in inputs]]
