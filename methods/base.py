"""The interface that every method is written against."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from methods.heads import PAIR, Head, Heads, linear_head
from methods.settings import Configured
from tasks import InputError, Row, Task

Array = NDArray[Any]
ScoreKind = Literal["logits", "probabilities", "other"]
Source = Literal["authors' code", "authors' code, in part", "paper", "abstract", "ours", ""]


class Unavailable(InputError):
    """A method does not apply to the task, or lacks something. The message gives the fix."""


@dataclass(frozen=True)
class Batch:
    label: Tensor
    columns: Mapping[str, Tensor] = field(default_factory=dict)  # the batch's rows of `TrainingSet.columns`
    # Each row's weight in the loss. A short batch is filled up with repeated rows, whose weight is 0.
    weight: Tensor = field(default_factory=lambda: torch.ones(()))
    progress: Tensor = field(default_factory=lambda: torch.zeros(()))  # the share of the steps that are done
    epoch: Tensor = field(default_factory=lambda: torch.tensor(0))  # counted from 0
    state: Mapping[str, Tensor] = field(default_factory=dict)  # what `initial_state` began. Change it in place
    logged: dict[str, Tensor | float] = field(default_factory=dict)

    def log(self, name: str, value: Tensor | float) -> None:
        """Add this step's point to a curve of `--log`. Of several values, it is the mean."""
        self.logged[name] = value


@dataclass(frozen=True)
class TrainingSet:
    rows: Sequence[Row]
    weights: Array | None = None  # the loop takes sum(w l) / sum(w) over each batch
    columns: Mapping[str, Array] = field(default_factory=dict)  # one entry per row, handed to `loss`
    arrays: Mapping[str, Array] = field(default_factory=dict)  # fitted on the way, and stored with the run
    sampling: Array | None = None  # each epoch then draws its rows with replacement, in proportion to this
    variants: Mapping[str, Sequence[Row]] = field(default_factory=dict)  # other texts for each row, for `View.of`


@dataclass(frozen=True)
class Generated:
    rows: Sequence[Row] = ()
    arrays: Mapping[str, Array] = field(default_factory=dict)
    note: str = ""


@dataclass(frozen=True)
class Outputs:
    """A finished training as `decide` sees it, on one set of rows."""

    logits: Mapping[str, Array] = field(default_factory=dict)
    arrays: Mapping[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class Needed:
    """The stages that `needs` named, by the same names."""

    outputs: Mapping[str, Outputs] = field(default_factory=dict)
    generated: Mapping[str, Generated] = field(default_factory=dict)


def _no_features() -> Array:
    raise ValueError("This training has no encoder to give features")


@dataclass(frozen=True)
class Trained:
    """A training that has just ended, as `finish` sees it."""

    heads: nn.ModuleDict
    training_logits: Callable[[], Mapping[str, Array]]  # costs a pass over the training rows
    features: Callable[[], Array] = _no_features  # the pair's pooled encoding for each of `rows`; costs a pass too
    rows: Sequence[Row] = ()  # those that `prepare` gave
    state: Mapping[str, Array] = field(default_factory=dict)  # as the last step left it
    seed: int = 0


class Generation(Configured):
    """A stage that makes rows or arrays from the training rows. It needs no encoder, and lives in the cache."""

    per_seed: ClassVar[bool] = False
    uses_gpu: ClassVar[bool] = False  # otherwise it runs on a CPU core, and leaves the GPUs to the trainings
    packages: ClassVar[tuple[str, ...]] = ()  # what it imports, if a machine that only trains may lack it
    flops_per_row: ClassVar[float] = 1e7  # for estimates of time, as is `added_rows`

    def added_rows(self) -> float:
        """About how many rows it makes for each training row."""
        return 0

    def fingerprint(self, task: Task) -> object:
        """Whatever determines the result besides the rows, the settings and the seed, as JSON-like content."""
        return None

    def check(self, task: Task) -> None:
        """Raise `Unavailable` if `generate` would lack something. Not asked when the result is cached."""

    def generate(self, rows: Sequence[Row], task: Task, seed: int) -> Generated:
        """`seed` is 0 unless the class is `per_seed`."""
        raise NotImplementedError


class Method(Configured):
    """Plain fine-tuning. A subclass declares its settings as fields and overrides the hooks it needs."""

    title: ClassVar[str]
    source: ClassVar[Source] = ""  # where a built-in method's formula comes from
    trains: ClassVar[bool] = True  # False for a method that only combines the stages it needs
    score_kind: ClassVar[ScoreKind] = "logits"  # what `decide` gives; one that overrides it must say so anew
    caveat: ClassVar[str] = ""  # a sentence for the caption of every table with this method
    shortcut: ClassVar[str] = ""  # if its definition fixes the shortcut: which, for the note that it ignores --bias
    group_labels: ClassVar[str] = ""  # if it reads `row.attribute`: of "training" rows, or only of "validation" rows
    needs_pair: ClassVar[bool] = False  # implied by a head that reads the claim or the evidence alone
    cuda_graph: ClassVar[bool]  # True lets a GPU replay its steps without running their Python. Not inherited
    starts_from: ClassVar[str] = ""  # a name in `needs`: it takes that training's encoder, and heads of the same name
    trains_on_validation: ClassVar[bool] = False  # its `rows` are then the task's validation rows

    def for_task(self, task: Task) -> "Method":
        """The form of the method that runs on this task."""
        return self

    def check(self, task: Task, rows: Sequence[Row]) -> None:
        """Raise `Unavailable` if the method does not apply to the task or its training rows."""

    def needs(self) -> Mapping[str, "Method | Generation"]:
        """The stages that must finish first, with the same seed."""
        return {}

    def recipe_changes(self) -> Mapping[str, float]:
        """Its own `epochs`, `lr`, `head_lr`, `warmup` or `weight_decay`. Needed stages do not inherit them."""
        return {}

    def prepare(self, rows: Sequence[Row], needed: Needed, seed: int) -> TrainingSet:
        """What to train on: by default the task's rows and all generated ones. `needed.outputs` are on `rows`."""
        return TrainingSet([*rows, *(row for generated in needed.generated.values() for row in generated.rows)])

    def initial_state(self, data: TrainingSet, epochs: int) -> Mapping[str, Array]:
        """Values that last from step to step, as `batch.state`. `data` is what `prepare` gave."""
        return {}

    def network(self) -> dict[str, Head]:
        return {"pair": Head(PAIR, linear_head)}

    def loss(self, heads: Heads, batch: Batch) -> Tensor:
        """One value per row. It may run inside a CUDA graph, so it must not read a tensor's values in Python."""
        return cross_entropy(heads["pair"], batch.label, reduction="none")

    def finish(self, trained: Trained) -> Mapping[str, Array]:
        """Small arrays to store for `decide`. It may also change the heads, which are scored afterwards."""
        return {}

    def decide(self, own: Outputs, needed: Needed) -> Array:
        """Final scores, rows by classes, on one test set. The largest is the prediction."""
        return own.logits["pair"]

    def alternatives(self) -> Sequence["Method"]:
        """Makes it an oracle: on each test set, whichever of these decides best from this method's trainings."""
        return ()
