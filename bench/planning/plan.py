"""The stage graph. A stage is named by a hash of what determines it, so nothing is trained twice."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from bench.models.bias_heads import bias_heads
from bench.names import OWN
from methods import Generation, Method, View
from methods.bias.base import BiasModel, MethodWithBias
from methods.bias.claim import HardSetFilter
from methods.bias.fitted import FittedBias
from methods.clean import Clean
from methods.plugins import source_digests
from methods.pretrained.checkpoints import Checkpoint, find_checkpoint
from tasks.data import Split, TaskData
from tasks.errors import InputError
from tasks.files import digest
from tasks.planted import Planted
from tasks.rows import hold_out, training_digest
from tasks.spec import Recipe

TRAINING_VERSION = 1  # raise it when a change to the loop makes every stored run stale
VALIDATION_SHARE = 0.1  # of the training rows, where the best epoch is chosen
RecipeChanges = Mapping[str, Any]
"""Other values for a recipe's `epochs`, `lr` or `head_lr`."""


class Schedule(NamedTuple):
    """The part of the recipe that may differ between the trainings of one table."""

    epochs: int
    lr: float
    head_lr: float

    @classmethod
    def of(cls, recipe: Recipe, changes: RecipeChanges | None = None) -> "Schedule":
        values = {name: getattr(recipe, name) for name in cls._fields} | dict(changes or {})
        if others := sorted(values.keys() - cls._fields):
            raise TypeError(f"A training can have its own {', '.join(cls._fields)}, but not its own {others[0]}")
        if not (isinstance(values["epochs"], int) and values["epochs"] >= 0):
            raise TypeError(f"A training's epochs must be a whole number of 0 or more, not {values['epochs']!r}")
        return cls(**values | ({"head_lr": values["lr"]} if values["head_lr"] is None else {}))


@dataclass(frozen=True)
class Experiment:
    """What every row of one table shares."""

    data: TaskData
    recipe: Recipe
    encoder: Checkpoint
    preset: str = ""  # as a caption names it
    planted: Planted | None = None

    def for_work(self, work: Method | Generation) -> "Experiment":
        """The experiment with the rows that this work learns from.

        `clean` gets the rows before planting, so one stage serves every strength.
        """
        if self.data.validation and isinstance(work, Method) and work.trains_on_validation:
            data = replace(self.data, train=self.data.validation, validation=None)
            return replace(self, data=data, recipe=replace(self.recipe, select="last-epoch"))
        if self.planted and isinstance(work, Clean):
            return replace(self, data=replace(self.data, train=self.planted.clean), planted=None)
        return self

    @property
    def train(self) -> Split:
        """The rows that stages learn from."""
        return self._train_and_validation[0]

    @property
    def validation(self) -> Split | None:
        """The rows that choose the best epoch: the task's validation rows, or else held-out training rows."""
        return self._train_and_validation[1]

    @property
    def scored_sets(self) -> list[Split]:
        """The sets on which a training's logits can be wanted, besides the training rows."""
        validation = self.data.validation or self.validation
        return [*self.data.tests.values(), *([validation] if validation else [])]

    @cached_property
    def _train_and_validation(self) -> tuple[Split, Split | None]:
        whole = self.data.train
        if self.recipe.select == "last-epoch":
            return whole, None
        if self.data.validation:
            return whole, self.data.validation
        rest, held = hold_out(whole.rows, VALIDATION_SHARE)
        if not held or len({row.label for row in rest}) < len(self.data.task.labels):
            raise InputError(
                f"--select best-epoch holds out validation rows, and these {len(whole.rows):,} training rows cannot "
                "be split so that every label is left. Add rows, or use --select last-epoch."
            )
        return Split(rest, training_digest(rest), whole.origin), Split(held, training_digest(held), whole.origin)

    @cached_property
    def attributes_digest(self) -> str:
        return digest([row.attribute for row in self.data.train.rows])

    @cached_property
    def training_terms(self) -> dict[str, Any]:
        """Everything that determines a training, other than the method and the seed."""
        recipe = self.recipe
        terms = {
            "training_version": TRAINING_VERSION,
            "train_digest": self.data.train.digest,
            "classes": len(self.data.task.labels),
            "first": self.data.task.first,
            "encoder_revision": self.encoder.revision,
            "architecture": recipe.architecture,
            "epochs": recipe.epochs,
            "lr": recipe.lr,
            "head_lr": recipe.head_rate,
            "batch_size": recipe.batch_size,
            "max_length": recipe.max_length,
        }
        if recipe.lora:
            terms["lora"] = recipe.lora
        if recipe.bias_head != Recipe.bias_head and not self.data.task.single_text:
            terms["bias_head"] = recipe.bias_head
        if self.validation:
            terms |= {"select": recipe.select, "validation_digest": self.validation.digest}
        return terms

    @property
    def protocol_id(self) -> str:
        return digest([self.training_terms, {name: split.digest for name, split in self.data.tests.items()}])[:8]

    @cached_property
    def hard_set_filter(self) -> "Stage | None":
        """The training whose errors make the task's `missed_by_encoder` sets. Methods' seeds start at 1."""
        wanted = any(split.missed_by_encoder for split in self.data.task.test.values())
        return _stage(self, HardSetFilter(), 0) if wanted else None


@dataclass(frozen=True)
class Stage:
    key: str
    work: Method | Generation
    seed: int  # 0 for a stage that serves every seed
    needs: Mapping[str, "Stage"]
    encoder: Checkpoint | None = None  # if it is not the experiment's
    schedule: Schedule | None = None  # of a stage that trains an encoder
    recipe_changes: RecipeChanges = field(default_factory=dict)  # its row's

    @property
    def trains(self) -> bool:
        return isinstance(self.work, Method)

    @property
    def start(self) -> "Stage | None":
        """The training whose weights it starts from."""
        return self.needs[self.work.starts_from] if isinstance(self.work, Method) and self.work.starts_from else None

    @property
    def kind(self) -> str:
        recipe = ",".join(f"{name}={value:g}" for name, value in self.recipe_changes.items() if value is not None)
        return self.work.name + self.work.changes(training_only=True) + (f" at {recipe}" if recipe else "")

    @cached_property
    def identity(self) -> dict[str, Any]:
        work, needs = self.work, {name: need.key for name, need in self.needs.items()}
        described = {"name": work.name, "version": work.version, "settings": work.training_settings()}
        return {"key": self.key, **described, "seed": self.seed, "needs": needs}

    def __str__(self) -> str:
        return f"{self.kind} seed {self.seed}" if self.seed else self.kind


@dataclass(frozen=True)
class Trial:
    """One method with one seed, and the trainings whose logits it decides from."""

    method: Method
    seed: int
    own: Stage | None
    needs: Mapping[str, Stage]
    fingerprint: str  # alike for all seeds; keeps two versions of a method from being pooled
    recipe_changes: RecipeChanges = field(default_factory=dict)

    @property
    def trainings(self) -> list[Stage]:
        return [*self.needs.values(), *([self.own] if self.own else [])]

    @property
    def roles(self) -> dict[str, Stage]:
        return {**self.needs, **({OWN: self.own} if self.own else {})}

    @property
    def deciding_trainings(self) -> list[Stage]:
        """Those that a prediction needs. The inherited `decide` reads the method's own alone."""
        return [self.own] if self.own and type(self.method).decide is Method.decide else self.trainings


def plan_trials(
    experiment: Experiment, methods: Sequence[Method], seeds: int, recipes: Sequence[RecipeChanges] = ()
) -> list[Trial]:
    """Seed 1 of every method comes first, so that a sweep that is cut short still fills a table.

    `recipes` holds each method's changes to the recipe, which the trainings that it needs inherit.
    """
    rows = list(zip(methods, recipes or [{}] * len(methods), strict=True))
    fingerprints = [row_fingerprint(experiment, *row) for row in rows]
    trials = []
    for seed in range(1, seeds + 1):
        for (method, changes), fingerprint in zip(rows, fingerprints, strict=True):
            stage = _stage(experiment, method, seed, changes)
            needs = {name: need for name, need in stage.needs.items() if need.trains}
            trials.append(Trial(method, seed, stage if method.trains else None, needs, fingerprint, changes))
    return trials


def row_fingerprint(experiment: Experiment, method: Method, changes: RecipeChanges | None = None) -> str:
    return digest([method.hashed_settings(), _stage(experiment, method, 1, changes).key])[:8]


def _stage(experiment: Experiment, work: Method | Generation, seed: int, changes: RecipeChanges | None = None) -> Stage:
    terms: object
    table, experiment, recipe = experiment, experiment.for_work(work), experiment.recipe
    changes = {name: value for name, value in (changes or {}).items() if value != getattr(recipe, name)}
    needs: dict[str, Stage] = {}
    encoder, schedule, sources = None, None, source_digests(work)
    if isinstance(work, Generation):
        seed = seed if work.per_seed else 0
        terms = experiment.train.digest, work.fingerprint(deepcopy(experiment.data.task))
    elif isinstance(work, FittedBias):
        seed, terms = 0, _fitting_terms(experiment, work)
    else:
        needs = {name: _stage(table, need, seed, changes) for name, need in work.needs().items()}
        if idle := [
            need.work.name for need in needs.values() if isinstance(need.work, Method) and not need.work.trains
        ]:
            raise TypeError(f"needs() names {idle[0]}, which trains nothing. Name the methods that it combines")
        if work.starts_from and not (work.starts_from in needs and uses_encoder(needs[work.starts_from].work)):
            raise TypeError(f"starts_from is {work.starts_from!r}, and needs() gives no encoder's training that name")
        # Its own changes follow from its name and settings, so only the row's enter the key.
        own: dict[str, object] = Schedule.of(replace(recipe, **changes), changes)._asdict()
        schedule = Schedule.of(recipe, {**changes, **work.recipe_changes()})
        if work.trains and _reads_claim_alone(work):
            own["architecture"] = "cls"
        if work.group_labels:
            own["attributes"] = experiment.attributes_digest
        if isinstance(work, BiasModel) and work.encoder is not None:
            encoder = find_checkpoint(work.encoder)
            own["encoder_revision"] = encoder.revision
        if isinstance(work, MethodWithBias):
            sources += source_digests(work.bias_model)
        own = experiment.training_terms | own
        if not (work.trains and bias_heads(work.network())):
            own.pop("bias_head", None)
        terms = own, {name: need.key for name, need in needs.items()}
    settings = work.hashed_settings(training_only=True)
    key = digest([work.name, work.version, settings, seed, terms, *sources])
    return Stage(key, work, seed, needs, encoder, schedule, changes if schedule else {})


def _fitting_terms(experiment: Experiment, model: FittedBias) -> object:
    """Logits are filed under a set's texts, so the columns of the test sets count here too."""
    splits = experiment.train, *experiment.scored_sets
    columns = [digest([row.columns[name] for row in split.rows]) for name in model.columns for split in splits]
    if model.group_labels:
        columns += [digest([row.attribute for row in split.rows]) for split in splits]
    return experiment.train.digest, len(experiment.data.task.labels), columns


def _reads_claim_alone(method: Method) -> bool:
    """Then the architecture, which is about the evidence, makes no difference to it."""
    return all(head.reads.text == "claim" for head in method.network().values() if isinstance(head.reads, View))


def uses_encoder(work: Method | Generation) -> bool:
    return isinstance(work, Method) and not isinstance(work, FittedBias)
