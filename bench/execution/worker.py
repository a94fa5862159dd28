"""Runs stages one after another. All that it needs comes with the job, and all that it makes goes back."""

import gc
import traceback
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Literal

from bench.models.devices import OTHER_GPUS, TRY_PLAIN, is_cuda_error, means_full, prepare_process
from bench.models.model import KnownEncodings
from bench.planning.stages import Experiment, Stage
from bench.request import Machine
from bench.stages import fit, generate
from bench.stages.job import Job, Report
from bench.stages.train import TrainingRunner
from bench.store.results import StageResult
from bench.training.fast.encoder import Packing, inspect_encoder
from bench.training.fast.graphs import BrokenCapture
from methods.plugins import explain, fresh
from tasks.errors import first_line

LESS_MEMORY = "Lower --batch-size, --runs-per-gpu or --max-length, or choose a smaller --model"


@dataclass(frozen=True)
class Failure:
    cause: str
    log: str
    lost: bool = False  # its worker died, so another may succeed
    broke_capture: bool = False  # its worker is unsound, and another may succeed without graphs
    gpu_fault: Literal["memory", "error"] | None = None  # another GPU may succeed
    moves: bool = False  # there is another GPU to try


Result = StageResult | Failure


@dataclass(frozen=True)
class Worker:
    experiment: Experiment
    packing: Packing | None
    machine: Machine

    def run(self, job: Job, report: Report = lambda progress: None) -> Result:
        prepare_process(self.machine.threads)
        try:
            result = self._run(fresh(job.stage.work), job, report)
            return replace(result, remark="It was scored from its kept weights.") if job.only_score else result
        except (Exception, SystemExit) as error:  # a plug-in may call sys.exit
            return failure_of(error, plain=self.machine.plain)
        finally:
            gc.collect()  # the next stage needs the memory that this one's model holds
            _spare_libraries_from_collection()

    @cached_property
    def runner(self) -> TrainingRunner:
        return TrainingRunner(self.experiment, self.packing, self.machine, self._known)

    @cached_property
    def _known(self) -> KnownEncodings:
        return {}

    def _run(self, work: Any, job: Job, report: Report) -> StageResult:
        experiment = self.experiment
        splits = [split for split in (experiment.train, *experiment.scored_sets) if split.text_digest in job.sets]
        match job.stage.kind:
            case "train":
                return self._runner_for(job.stage).run(work, job, splits, report)
            case "fit":
                return fit.run(work, job, experiment, splits)
            case "generate":
                return generate.run(work, job, experiment, report)

    def _runner_for(self, stage: Stage) -> TrainingRunner:
        """A runner for another encoder or other rows is not kept, as the main trainings need its memory."""
        experiment, packing = self.experiment.for_work(stage.work), self.packing
        if stage.encoder:  # a weak learner, which is small enough to train whole
            experiment = replace(experiment, encoder=stage.encoder, recipe=replace(experiment.recipe, lora=None))
            packing = inspect_encoder(stage.encoder, experiment.recipe.max_length).packing
        if experiment is self.experiment:
            return self.runner
        return TrainingRunner(experiment, packing, self.machine, self._known)


def failure_of(error: BaseException, *, plain: bool) -> Failure:
    """Name the cause and the fix of the error that is being handled."""
    log, no_memory = traceback.format_exc(), f"It ran out of memory ({first_line(error, 160)}). {LESS_MEMORY}"
    if isinstance(error, BrokenCapture):
        return Failure(f"Capturing a CUDA graph failed ({error}). {TRY_PLAIN}", log, broke_capture=True)
    if isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error):
        return Failure(no_memory, log)
    if not is_cuda_error(error):
        return Failure(explain(error), log)
    if means_full(str(error)):
        return Failure(f"{no_memory}. If other programs fill the GPU, {OTHER_GPUS}", log, gpu_fault="memory")
    fix = f"If the GPU is faulty, {OTHER_GPUS}" if plain else TRY_PLAIN
    return Failure(f"{explain(error)}. {fix}", log, gpu_fault="error")


@cache
def _spare_libraries_from_collection() -> None:
    """Once: walking the objects of torch and transformers after every stage takes longer than a small training."""
    gc.freeze()
