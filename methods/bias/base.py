"""What a bias model is, and how a method names one."""

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

import numpy as np
from torch import Tensor
from torch.nn.functional import cross_entropy

from methods.base import Array, Batch, Method, Needed, Outputs, TrainingSet
from methods.heads import PAIR, Head, Heads, View, linear_head
from methods.registry import method_class, register, registered
from methods.settings import tunable
from tasks import InputError, Row
from tasks.errors import unknown
from tasks.rows import folds_of

DEFAULT_BIAS = "claim"
_ALONE = "-only"  # a bias model is also a method, whose entry shows what it scores alone


class BiasModel(Method):
    """A model that can learn a shortcut and little else. This one is an encoder that reads `view`."""

    score_kind = "logits"
    view: ClassVar[View] = PAIR
    head: ClassVar[str] = "bias"  # what its logits are stored under
    joint: ClassVar[bool] = False  # whether a head on the main model's encoder can take its place
    argument: ClassVar[str] = ""  # the setting that `--bias NAME:VALUE` gives

    @property
    def encoder(self) -> str | None:
        """The pretrained model that it starts from, if that is not the task's."""
        return None

    @property
    def columns(self) -> Sequence[str]:
        """The columns of the data that it reads from `row.columns`."""
        return ()

    def network(self) -> dict[str, Head]:
        return {self.head: Head(self.view, linear_head)}

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        return cross_entropy(heads[self.head], batch.label, reduction="none")

    def decide(self, own: Outputs, needed: Needed) -> Array:
        return own.logits[self.head]

    def frozen(self, folds: int) -> dict[str, Method]:
        """The stages that `training_logits` reads."""
        return {"bias": self}

    def training_logits(self, rows: Sequence[Row], needed: Needed, folds: int, seed: int) -> Array:
        return needed.outputs["bias"].logits[self.head]


class FoldedBias(BiasModel):
    """It would be overconfident on its own training rows, so each row gets the logits of a copy that lacked it."""

    splits_by: ClassVar[str] = "claim"  # the text that stays in one fold, besides related rows

    def without_fold(self, fold: int, folds: int) -> "WithoutFold":
        raise NotImplementedError

    def fold_of_row(self, rows: Sequence[Row], folds: int, seed: int) -> Array:
        return folds_of(rows, folds, seed, self.splits_by)

    def frozen(self, folds: int) -> dict[str, Method]:
        return {f"fold {fold}": self.without_fold(fold, folds) for fold in range(folds)}

    def training_logits(self, rows: Sequence[Row], needed: Needed, folds: int, seed: int) -> Array:
        by_fold = np.stack([needed.outputs[f"fold {fold}"].logits[self.head] for fold in range(folds)])
        return by_fold[self.fold_of_row(rows, folds, seed), np.arange(len(rows))]


class WithoutFold(FoldedBias):
    fold: int
    folds: int = 2

    def prepare(self, rows: Sequence[Row], needed: Needed, seed: int) -> TrainingSet:
        fold_of_row = self.fold_of_row(rows, self.folds, seed)
        return TrainingSet([row for row, fold in zip(rows, fold_of_row, strict=True) if fold != self.fold])


class MethodWithBias(Method):
    """A method whose formula has a bias model. `--bias` says which."""

    bias: str = tunable(DEFAULT_BIAS, added_later=True)

    @property
    def bias_model(self) -> BiasModel:
        return find_bias(self.bias if isinstance(self.bias, str) else DEFAULT_BIAS)  # an export's may be a number

    @property
    def group_labels(self) -> str:  # type: ignore[override]
        return self.bias_model.group_labels

    def check_bias(self) -> None:
        """Raise `Unavailable` if the method cannot work with this bias model."""


def name_with_bias(method: Method) -> str:
    """An entry's name without its other settings."""
    changed = isinstance(method, MethodWithBias) and method.bias != type(method).bias
    return f"{method.name}[{method.describe(['bias'])}]" if changed else method.name


def bias_of(work: object) -> BiasModel | None:
    """The bias model that a method uses, or is."""
    if isinstance(work, MethodWithBias):
        return work.bias_model
    return work if isinstance(work, BiasModel) else None


B = TypeVar("B", bound=type[BiasModel])


def register_bias(name: str, *, title: str | None = None) -> Callable[[B], B]:
    """Offer a bias model to `--bias` under `name`. Alone in a table, it is called NAME-only, and shows the `title`."""
    if not isinstance(name, str):
        raise TypeError('@register_bias needs a name, as in @register_bias("mine").')

    def add(cls: B) -> B:
        if not (isinstance(cls, type) and issubclass(cls, BiasModel)):
            raise TypeError(f"@register_bias({name!r}) must stand above a subclass of FeatureBias.")
        return register(reference_name(name), title=title)(cls)

    return add


def reference_name(bias: str) -> str:
    return bias + _ALONE


def bias_models() -> dict[str, type[BiasModel]]:
    return {
        name.removesuffix(_ALONE): cls
        for name, cls in registered().items()
        if issubclass(cls, BiasModel) and name.endswith(_ALONE)
    }


def find_bias(typed: str) -> BiasModel:
    """From NAME or NAME:VALUE."""
    name, colon, value = (part.strip() for part in typed.partition(":"))
    cls = method_class(reference_name(name.lower()))
    if not (cls and issubclass(cls, BiasModel)):
        raise unknown("bias model", name, [*bias_models(), "the path of a .py file"])
    if colon and not cls.argument:
        raise InputError(f"The bias model {name} takes nothing after a colon, as {typed!r} has.")
    return cls().with_settings({cls.argument: value}) if colon else cls()


def bias_name(model: BiasModel) -> str:
    """The one spelling that `find_bias` turns into this model."""
    name = model.name.removesuffix(_ALONE)
    return f"{name}:{getattr(model, model.argument)}" if model.changes() else name
