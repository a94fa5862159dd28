"""Runs stages one after another. All that it needs comes with the job, and all that it makes goes back."""

import gc
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Literal, NamedTuple

from bench.models.devices import OTHER_GPUS, TRY_PLAIN, is_cuda_error, means_full, prepare_process
from bench.planning.plan import Experiment, Schedule
from bench.store.stages import Scored, TrainingResult
from bench.training.fast.encoder import Packing, inspect_encoder
from bench.training.fast.graphs import BrokenCapture
from bench.training.fitting import fit_bias, score_bias
from bench.training.loop import Curves
from bench.training.run import TrainingRunner
from methods import BiasModel, Generated, Generation, Method, Needed, hooks
from methods.base import Array
from methods.bias.fitted import FittedBias
from methods.plugins import explain
from methods.plugins.objects import pickled, unpickled
from methods.pretrained.checkpoints import Checkpoint
from methods.registry import adopt
from methods.text.progress import listener
from tasks.data import Split
from tasks.errors import first_line

LESS_MEMORY = "Lower --batch-size, --runs-per-gpu or --max-length, or choose a smaller --model"


@dataclass(frozen=True)
class Job:
    key: str
    work: Method | Generation
    seed: int
    needed: Needed
    sets: frozenset[str]  # the text digests of those to score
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


@dataclass(frozen=True)
class Failure:
    cause: str
    log: str
    lost: bool = False  # its worker died, so another may succeed
    broke_capture: bool = False  # its worker is unsound, and another may succeed without graphs
    gpu_fault: Literal["memory", "error"] | None = None  # another GPU may succeed
    moves: bool = False  # there is another GPU to try


Result = TrainingResult | Scored | Generated | Failure


@dataclass(frozen=True)
class Worker:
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

    def _runner_for(self, job: Job) -> TrainingRunner:
        """One for another encoder or other rows is not kept, as it would hold memory that the main trainings need."""
        experiment, packing = self.experiment.for_work(job.work), self.packing
        if job.encoder:  # a weak learner, which is small enough to train whole
            experiment = replace(experiment, encoder=job.encoder, recipe=replace(experiment.recipe, lora=None))
            packing = inspect_encoder(job.encoder, experiment.recipe.max_length).packing
        return self.runner if experiment is self.experiment else self._new_runner(experiment, packing)

    def run(self, job: Job, report: Callable[[Progress], None] = lambda progress: None) -> Result:
        prepare_process(self.threads)
        try:
            if job.bias:
                adopt(type(job.bias))
            work, experiment = hooks.fresh(job.work), self.experiment
            if isinstance(work, Generation):
                listener.set(lambda share: report(Progress(share, {})))
                return hooks.generate(work, experiment.train.rows, experiment.data.task, job.seed)
            return self._score(work, job) if job.only_score else self._train(work, job, report)
        except BrokenCapture as error:
            cause = f"Capturing a CUDA graph failed ({error}). {TRY_PLAIN}"
            return Failure(cause, traceback.format_exc(), broke_capture=True)
        except (Exception, SystemExit) as error:  # a plug-in may call sys.exit
            return self._failure(error)
        finally:
            gc.collect()  # the next stage needs the memory that this one's model holds
            _spare_libraries_from_collection()

    def _failure(self, error: BaseException) -> Failure:
        log, no_memory = traceback.format_exc(), f"It ran out of memory ({first_line(error, 160)}). {LESS_MEMORY}"
        if isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error):
            return Failure(no_memory, log)
        if not is_cuda_error(error):
            return Failure(explain(error), log)
        if means_full(str(error)):
            return Failure(f"{no_memory}. If other programs fill the GPU, {OTHER_GPUS}", log, gpu_fault="memory")
        fix = f"If the GPU is faulty, {OTHER_GPUS}" if self.plain else TRY_PLAIN
        return Failure(f"{explain(error)}. {fix}", log, gpu_fault="error")

    def _train(self, method: Method, job: Job, report: Callable[[Progress], None]) -> TrainingResult:
        if isinstance(method, FittedBias):
            return fit_bias(method, self.experiment, keep_weights=job.keep_weights)
        curves: dict[str, Array] = {}
        result = self._runner_for(job).run(
            method,
            job.seed,
            job.needed,
            lambda share: report(Progress(share, dict(curves))),
            self._splits(job),
            keep_weights=job.keep_weights,
            graphs=job.graphs,
            schedule=job.schedule,
            weights=job.weights,
            needed_on_validation=job.needed_on_validation,
            log=curves.update if job.log else None,
        )
        return replace(result, curves=curves)

    def _score(self, method: Method, job: Job) -> Scored:
        assert job.weights is not None
        if isinstance(method, FittedBias):
            return score_bias(method, job.weights, self._splits(job), self.experiment.data.task.keep_columns)
        return self._runner_for(job).score(method, job.seed, job.weights, self._splits(job))

    def _splits(self, job: Job) -> list[Split]:
        return [
            split for split in (self.experiment.train, *self.experiment.scored_sets) if split.text_digest in job.sets
        ]


@cache
def _spare_libraries_from_collection() -> None:
    """Once: walking the objects of torch and transformers after every stage takes longer than a small training."""
    gc.freeze()
