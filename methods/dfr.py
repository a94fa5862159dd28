"""Deep feature reweighting (Kirichenko et al. 2023)."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from methods.base import Array, Method, Unavailable
from methods.baselines import Baseline
from methods.groups import group_of_row, worst_group_accuracy
from methods.last_layer import LastLayerMethod
from methods.registry import register
from tasks import Row, Task
from tasks.linear import linear_logits

_INVERSE_PENALTIES = (1, 0.7, 0.3, 0.1, 0.07, 0.03, 0.01)
_FITS = 20


@register("dfr", title="DFR")
class DeepFeatureReweighting(LastLayerMethod):
    """Fit the last layer again on validation rows or held-out ones, with equally many from each group."""

    source = "authors' code"
    version = 2
    shortcut, group_labels = "the attribute", "validation"

    def for_task(self, task: Task) -> Method:
        return DfrOnValidation() if task.validation and type(self) is DeepFeatureReweighting else self

    def check(self, task: Task, rows: Sequence[Row]) -> None:
        super().check(task, rows)
        fitted_on = Counter((row.label, row.attribute) for row in self.layer_rows(rows))
        if any(fitted_on[row.label, row.attribute] < 2 for row in rows):
            where = "the validation rows" if self.trains_on_validation else "a fifth of the training rows"
            raise Unavailable(f"It fits a layer on {where}, where a group has fewer than two. Add rows.")

    def refit(self, layer: Array, features: Array, rows: Sequence[Row], seed: int) -> Array:
        rng, groups, labels = np.random.RandomState(seed), group_of_row(rows), np.array([row.label for row in rows])
        mean, scale = features.mean(0), np.where(np.ptp(features, 0) > 0, features.std(0), 1)
        inputs = (features - mean) / scale
        members = [rng.permutation(np.flatnonzero(groups == group)) for group in range(groups.max() + 1)]

        def fit(among: list[Array], inverse_penalty: float) -> Array:
            chosen = np.concatenate([rng.permutation(group)[: min(map(len, among))] for group in among])
            targets = (labels[chosen] == label for label in range(len(layer)))
            return np.array([_sparse_regression(inputs[chosen], target, inverse_penalty) for target in targets])

        def score_on_other_half(inverse_penalty: float) -> float:
            fitted = fit([group[::2] for group in members], inverse_penalty)
            held = np.concatenate([group[1::2] for group in members])
            return worst_group_accuracy(linear_logits(fitted, inputs[held]).argmax(-1) == labels[held], groups[held])

        best = max(_INVERSE_PENALTIES, key=score_on_other_half)
        fitted = np.mean([fit(members, best) for _ in range(_FITS)], axis=0)
        fitted *= _softmax_scale(linear_logits(fitted, inputs))
        weights = fitted[:, :-1] / scale
        return np.column_stack([weights, fitted[:, -1] - weights @ mean])


class DfrOnValidation(DeepFeatureReweighting, name="dfr"):
    """As its authors do: the baseline's own training on all rows, and the layer on the validation rows."""

    trains_on_validation = True

    def needs(self) -> dict[str, Method]:
        return {"first": Baseline()}

    def layer_rows(self, rows: Sequence[Row]) -> Sequence[Row]:
        return rows


def _softmax_scale(log_odds: Array) -> float:
    """The factor under which a softmax comes closest to the regressions' own probabilities. For two labels it is 1/2.

    Each label's log-odds are against all the rest, so their differences count the same evidence again.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import log_expit, log_softmax, softmax

    own = softmax(log_expit(log_odds), axis=1)
    return float(
        minimize_scalar(lambda factor: -(own * log_softmax(factor * log_odds, axis=1)).sum(), bounds=(0.1, 1)).x
    )


def _sparse_regression(inputs: Array, target: Array, inverse_penalty: float) -> Array:
    """One label against the rest, with an L1 penalty: the weights, and last the intercept."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=inverse_penalty, l1_ratio=1, solver="liblinear", random_state=0).fit(inputs, target)
    return np.append(model.coef_, model.intercept_)
