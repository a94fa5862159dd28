"""What every kind of stage is given."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from bench.planning.stages import Experiment, Kind, Schedule
from bench.training.fast.encoder import Packing, inspect_encoder
from bench.training.loop import Curves
from bench.training.run import TrainingRunner
from methods import BiasModel, Generation, Method, Needed
from methods.plugins.objects import pickled, unpickled
from methods.pretrained.checkpoints import Checkpoint
from tasks.data import Split


@dataclass(frozen=True)
class Job:
    """One stage, with all that it reads of earlier ones."""

    key: str
    kind: Kind
    work: Method | Generation
    seed: int
    needed: Needed
    sets: frozenset[str]  # the text digests of those to score
    uses_gpu: bool = False
    keep_weights: bool = False
    graphs: bool = True  # whether its steps may be captured as CUDA graphs
    encoder: Checkpoint | None = None  # if it is not the experiment's
    bias: BiasModel | None = None  # the one that the work names, whose file a worker lacks
    schedule: Schedule | None = None  # by default the recipe's
    needed_on_validation: Needed = field(default_factory=Needed)
    weights: bytes | None = None  # those that it starts from
    only_score: bool = False  # from its `weights`, with no training
    log: bool = False  # whether its curves are wanted

    def __reduce__(self) -> tuple[Callable[[bytes], "Job"], tuple[bytes]]:
        """Its method may be a class from a notebook, which no other process can import."""
        return _unpickled_job, (pickled(vars(self)),)


def _unpickled_job(fields: bytes) -> Job:
    return Job(**unpickled(fields))


class Progress(NamedTuple):
    share: float
    curves: Curves


Report = Callable[[Progress], None]


@dataclass(frozen=True)
class Workplace:
    """What a worker keeps from one job to the next."""

    experiment: Experiment
    packing: Packing | None
    precision: str = "fp32"
    threads: int = 1  # sums come out differently on different numbers of them
    plain: bool = False  # whether to do without the fast path

    @cached_property
    def runner(self) -> TrainingRunner:
        return self._new_runner(self.experiment, self.packing)

    def _new_runner(self, experiment: Experiment, packing: Packing | None) -> TrainingRunner:
        return TrainingRunner(experiment, None) if self.plain else TrainingRunner(experiment, packing, self.precision)

    def runner_for(self, job: Job) -> TrainingRunner:
        """A runner for another encoder or other rows is not kept, as the main trainings need its memory."""
        experiment, packing = self.experiment.for_work(job.work), self.packing
        if job.encoder:  # a weak learner, which is small enough to train whole
            experiment = replace(experiment, encoder=job.encoder, recipe=replace(experiment.recipe, lora=None))
            packing = inspect_encoder(job.encoder, experiment.recipe.max_length).packing
        return self.runner if experiment is self.experiment else self._new_runner(experiment, packing)

    def splits(self, job: Job) -> list[Split]:
        """The sets that the job scores."""
        return [one for one in (self.experiment.train, *self.experiment.scored_sets) if one.text_digest in job.sets]
