"""How a task's methods are trained. The fields are the keys of a task file's [recipe] and [laptop]."""

from dataclasses import dataclass
from typing import Literal, get_args

from tasks.errors import InputError, unknown

ArchitectureName = Literal["cls", "kernelgat"]
Selection = Literal["last-epoch", "best-epoch"]
BiasHead = Literal["pooled", "tokens"]
HeadOrigin = Literal["kept", "new"]
PresetName = Literal["laptop"]
_RECIPE_RANGES = {"epochs": (1, 1000), "batch_size": (1, 65536), "max_length": (8, 65536), "lora": (1, 1024)}
_RECIPE_RANGES |= {"claim_length": _RECIPE_RANGES["max_length"], "weight_decay": (0, 10)}
LORA_RATE = 2e-4  # at the rate of full fine-tuning, adapters learn almost nothing


@dataclass(frozen=True)
class Recipe:
    """How every method of a table is trained."""

    model: str = "google-bert/bert-base-uncased"
    epochs: int = 3
    lr: float = 2e-5
    head_lr: float | None = None  # None follows `lr`
    warmup: float = 0.0  # the share of the steps over which the rate rises from 0
    weight_decay: float = 0.0
    batch_size: int = 32
    max_length: int = 128
    claim_length: int | None = None  # of a pair's claim when it is read alone; None follows `max_length`
    architecture: ArchitectureName = "cls"
    lora: int | None = None  # the adapters' rank; None trains the whole encoder
    select: Selection = "last-epoch"
    bias_head: BiasHead = "pooled"  # what a joint method's claim or evidence head reads
    head: HeadOrigin | None = None  # None keeps the head of a classifier whose labels match the task's

    def __post_init__(self) -> None:
        for name, (low, high) in _RECIPE_RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(f"{name} must be from {low} to {high}, not {value}.")
        if not 0 <= self.warmup < 1:
            raise InputError(f"warmup is a share of the steps, from 0 to below 1, such as 0.1. Not {self.warmup:g}.")
        if self.select not in get_args(Selection):
            raise unknown("select", self.select, get_args(Selection))
        for name, rate in (("lr", self.lr), ("head_lr", self.head_lr)):
            if rate is not None and not 0 < rate <= 1:
                raise InputError(f"{name} must be above 0 and at most 1, not {rate}.")

    @property
    def head_rate(self) -> float:
        return self.lr if self.head_lr is None else self.head_lr


@dataclass(frozen=True)
class Preset:
    """The flags that a preset stands for. A task's own leaves None where the general one holds."""

    model: str | None = None
    epochs: int | None = None
    lr: float | None = None
    head_lr: float | None = None
    bias_head: BiasHead | None = None
    max_train: int | None = None
    max_test: int | None = None

    def __post_init__(self) -> None:
        if any(limit is not None and limit < 2 for limit in (self.max_train, self.max_test)):
            raise InputError("max_train and max_test must be at least 2.")
