"""The stage graph. A stage is named by a hash of what determines it, so nothing is trained twice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from bench.names import DEFAULT_TERMS, OWN
from bench.planning.keys import Key, Keys, fingerprint
from methods import Generation, Method
from methods.baselines import AsGiven, Baseline
from methods.bias.base import BiasModel
from methods.bias.claim import HardSetFilter
from methods.bias.fitted import FittedBias
from methods.bias.no_evidence import NoEvidence
from methods.clean import Clean
from methods.last_layer import LastLayerMethod
from methods.pretrained.checkpoints import Checkpoint, find_checkpoint
from tasks.errors import InputError
from tasks.planted import Planted
from tasks.recipe import Recipe
from tasks.rows import hold_out, training_digest
from tasks.splits import Split, TaskData

VALIDATION_SHARE = 0.1  # of the training rows, where the best epoch is chosen
RecipeChanges = Mapping[str, Any]
"""Other values for the fields of a `Schedule`."""
Kind = Literal["train", "fit", "generate"]
"""What a stage does: train an encoder, fit a bias model that has none, or make rows. See `bench.stages`."""


class Schedule(NamedTuple):
    """The part of the recipe that may differ between the trainings of one table."""

    epochs: int
    lr: float
    head_lr: float
    warmup: float
    weight_decay: float

    @classmethod
    def of(cls, recipe: Recipe, changes: RecipeChanges | None = None) -> "Schedule":
        values = {name: getattr(recipe, name) for name in cls._fields} | dict(changes or {})
        if others := sorted(values.keys() - cls._fields):
            raise TypeError(f"A training can have its own {', '.join(cls._fields)}, but not its own {others[0]}")
        if not (isinstance(values["epochs"], int) and values["epochs"] >= 0):
            raise TypeError(f"A training's epochs must be a whole number of 0 or more, not {values['epochs']!r}")
        Recipe(warmup=values["warmup"], weight_decay=values["weight_decay"])  # checks their ranges
        return cls(**values | ({"head_lr": values["lr"]} if values["head_lr"] is None else {}))

    @property
    def terms(self) -> dict[str, Any]:
        """What keys and records hold of it."""
        return {name: value for name, value in self._asdict().items() if value != DEFAULT_TERMS.get(name)}


@dataclass(frozen=True)
class Experiment:
    """What every entry of one table shares."""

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
    def keys(self) -> Keys:
        return Keys(self.data, self.recipe, self.encoder, self.train, self.validation, self.scored_sets)

    @property
    def training_terms(self) -> dict[str, Any]:
        return self.keys.training_terms

    @property
    def protocol_id(self) -> str:
        return self.keys.protocol_id

    @cached_property
    def hard_set_filter(self) -> "Stage | None":
        """The training whose errors make the task's `missed_by_encoder` sets. Methods' seeds start at 1."""
        wanted = any(split.missed_by_encoder for split in self.data.task.test.values())
        return _stage(self, HardSetFilter(), 0) if wanted and not self.encoder.kept_outputs else None


@dataclass(frozen=True)
class Stage:
    kind: Kind
    named: Key
    work: Method | Generation
    seed: int  # 0 for a stage that serves every seed
    needs: Mapping[str, "Stage"]
    encoder: Checkpoint | None = None  # if it is not the experiment's
    schedule: Schedule | None = None  # of a stage that trains an encoder
    recipe_changes: RecipeChanges = field(default_factory=dict)  # its entry's

    @property
    def key(self) -> str:
        return self.named.key

    @property
    def trains(self) -> bool:
        """Whether it gives logits, and so is stored with the results and not in the cache."""
        return self.kind != "generate"

    @property
    def uses_gpu(self) -> bool:
        return getattr(self.work, "uses_gpu", False) if self.kind == "generate" else self.kind == "train"

    @property
    def start(self) -> "Stage | None":
        """The training whose weights it starts from."""
        return self.needs.get(getattr(self.work, "starts_from", None) or "")

    @property
    def label(self) -> str:
        recipe = ",".join(f"{name}={value:g}" for name, value in self.recipe_changes.items() if value is not None)
        return self.work.name + self.work.changes(training_only=True) + (f" at {recipe}" if recipe else "")

    @cached_property
    def identity(self) -> dict[str, Any]:
        work, needs = self.work, {name: need.key for name, need in self.needs.items()}
        described = {"name": work.name, "version": work.version, "settings": work.training_settings()}
        return {"key": self.key, **described, "seed": self.seed, "needs": needs}

    def __str__(self) -> str:
        return f"{self.label} seed {self.seed}" if self.seed else self.label


@dataclass(frozen=True)
class Trial:
    """One method with one seed, and the trainings whose logits it decides from."""

    method: Method
    seed: int
    own: Stage | None
    needs: Mapping[str, Stage]
    fingerprint: str  # alike for all seeds; keeps two versions of a method from being pooled
    recipe_changes: RecipeChanges = field(default_factory=dict)
    inputs: Mapping[str, str] = field(default_factory=dict)  # of all stages behind it

    @property
    def trainings(self) -> list[Stage]:
        return [*self.needs.values(), *([self.own] if self.own else [])]

    @property
    def roles(self) -> dict[str, Stage]:
        return {**self.needs, **({OWN: self.own} if self.own else {})}

    @property
    def deciding_trainings(self) -> list[Stage]:
        """The trainings that a prediction needs. The inherited `decide` reads the method's own alone."""
        return [self.own] if self.own and type(self.method).decide is Method.decide else self.trainings


def plan_trials(
    experiment: Experiment, methods: Sequence[Method], seeds: int, recipes: Sequence[RecipeChanges] = ()
) -> list[Trial]:
    """Seed 1 of every method comes first, so that a sweep that is cut short still fills a table.

    `recipes` holds each method's changes to the recipe, which the trainings that it needs inherit.
    """
    trials, fingerprints = [], dict[int, str]()
    for seed in range(1, seeds + 1):
        for index, (method, changes) in enumerate(zip(methods, recipes or [{}] * len(methods), strict=True)):
            stage = _stage(experiment, method, seed, changes)
            needs = {name: need for name, need in stage.needs.items() if need.trains}
            trial = Trial(method, seed, stage if method.trains else None, needs, "", changes, stage.named.inputs)
            own = fingerprint(method, stage.named, [deciding.named for deciding in trial.deciding_trainings])
            trials.append(replace(trial, fingerprint=fingerprints.setdefault(index, own)))
    return trials


def _stage(experiment: Experiment, work: Method | Generation, seed: int, changes: RecipeChanges | None = None) -> Stage:
    keys, recipe = experiment.for_work(work).keys, experiment.recipe
    if isinstance(work, Generation):
        seed = seed if work.per_seed else 0
        return Stage("generate", keys.generation(work, seed), work, seed, {})
    if isinstance(work, FittedBias):
        return Stage("fit", keys.fit(work), work, 0, {})
    work = work.for_task(experiment.data.task) if isinstance(work, Baseline) else work
    refits_given = recipe.head == "kept" and isinstance(work, LastLayerMethod)  # so it needs no first training
    if refits_given or isinstance(work, AsGiven | NoEvidence):
        seed, changes = seed if getattr(work, "refit_reads_seed", False) else 0, None
    changes = {name: value for name, value in (changes or {}).items() if value != getattr(recipe, name)}
    needs = (
        {} if refits_given else {name: _stage(experiment, need, seed, changes) for name, need in work.needs().items()}
    )
    if idle := [need.work.name for need in needs.values() if isinstance(need.work, Method) and not need.work.trains]:
        raise TypeError(f"needs() names {idle[0]}, which trains nothing. Name the methods that it combines")
    start = needs.get(work.starts_from)
    if work.starts_from and not (refits_given or (start and start.kind == "train")):
        raise TypeError(f"starts_from is {work.starts_from!r}, and needs() gives no encoder's training that name")
    encoder = find_checkpoint(work.encoder) if isinstance(work, BiasModel) and work.encoder is not None else None
    # Its own changes follow from its name and settings, so only the entry's enter the key.
    in_key = Schedule.of(replace(recipe, **changes), changes).terms
    named = keys.training(work, seed, in_key, {name: need.named for name, need in needs.items()}, encoder)
    return Stage(
        "train", named, work, seed, needs, encoder, Schedule.of(recipe, {**changes, **work.recipe_changes()}), changes
    )
