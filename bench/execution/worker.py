"""Runs stages one after another. All that it needs comes with the job, and all that it makes goes back."""

import gc
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import torch

from bench.models.devices import prepare_process
from bench.planning.plan import Experiment, Schedule
from bench.store.stages import TrainingResult
from bench.training.fast.encoder import Packing, inspect_encoder
from bench.training.fast.graphs import BrokenCapture
from bench.training.fitting import fit_bias
from bench.training.run import TrainingRunner
from methods import BiasModel, Generated, Generation, Method, Needed, hooks
from methods.bias.fitted import FittedBias
from methods.plugins import explain
from methods.pretrained.checkpoints import Checkpoint
from methods.registry import adopt
from tasks.errors import first_line

LESS_MEMORY = "Lower --batch-size, --runs-per-gpu or the task's max_length, or choose a smaller --model"


@dataclass(frozen=True)
class Job:
    key: str
    work: Method | Generation
    seed: int
    needed: Needed
    on_training_rows: bool
    keep_weights: bool = False
    graphs: bool = True  # whether its steps may be captured as CUDA graphs
    encoder: Checkpoint | None = None  # if it is not the experiment's
    bias: BiasModel | None = None  # the one that the work names, whose file a worker lacks
    schedule: Schedule | None = None  # by default the recipe's


@dataclass(frozen=True)
class Failure:
    cause: str
    log: str
    lost: bool = False  # its worker died, so another may succeed
    broke_capture: bool = False  # its worker is unsound, and another may succeed without graphs


Result = TrainingResult | Generated | Failure


@dataclass(frozen=True)
class Worker:
    experiment: Experiment
    packing: Packing | None
    precision: str = "fp32"
    threads: int = 1  # sums come out differently on different numbers of them

    @cached_property
    def runner(self) -> TrainingRunner:
        return TrainingRunner(self.experiment, self.packing, self.precision)

    def _runner_for(self, encoder: Checkpoint | None) -> TrainingRunner:
        """One for another encoder is not kept, as it would hold memory that the main trainings need."""
        if encoder is None:
            return self.runner
        packing = inspect_encoder(encoder, self.experiment.recipe.max_length).packing
        return TrainingRunner(replace(self.experiment, encoder=encoder), packing, self.precision)

    def run(self, job: Job, report: Callable[[float], None] = lambda share: None) -> Result:
        prepare_process(self.threads)
        try:
            if job.bias:
                adopt(type(job.bias))
            work, data = hooks.fresh(job.work), self.experiment.data
            if isinstance(work, Generation):
                return hooks.generate(work, data.train.rows, data.task, job.seed)
            if isinstance(work, FittedBias):
                return fit_bias(work, data, keep_weights=job.keep_weights)
            return self._runner_for(job.encoder).run(
                work,
                job.seed,
                job.needed,
                report,
                on_training_rows=job.on_training_rows,
                keep_weights=job.keep_weights,
                graphs=job.graphs,
                schedule=job.schedule,
            )
        except BrokenCapture as error:
            return Failure(f"Capturing a CUDA graph failed ({error})", traceback.format_exc(), broke_capture=True)
        except (Exception, SystemExit) as error:  # a plug-in may call sys.exit
            return Failure(_cause(error), traceback.format_exc())
        finally:
            gc.collect()  # the next stage needs the memory that this one's model holds
            _spare_libraries_from_collection()


@cache
def _spare_libraries_from_collection() -> None:
    """Once: walking the objects of torch and transformers after every stage takes longer than a small training."""
    gc.freeze()


def _cause(error: BaseException) -> str:
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error):
        return f"It ran out of memory ({first_line(error, 160)}). {LESS_MEMORY}"
    return explain(error)
