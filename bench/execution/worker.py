"""Runs stages one after another. All that it needs comes with the job, and all that it makes goes back."""

import gc
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import torch

from bench.plan import Experiment
from bench.store.stages import Training
from bench.training.encoder import Packing
from bench.training.run import Trainings
from methods import Generated, Generation, Method, Needed
from methods.plugins import explain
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


@dataclass(frozen=True)
class Failure:
    cause: str
    log: str
    lost: bool = False  # its worker died, so another may succeed


Result = Training | Generated | Failure


class Worker:
    def __init__(self, experiment: Experiment, packing: Packing | None) -> None:
        self.experiment, self.packing = experiment, packing

    @cached_property
    def trainings(self) -> Trainings:
        return Trainings(self.experiment, self.packing)

    def run(self, job: Job, report: Callable[[float], None]) -> Result:
        # Sums come out differently on different numbers of threads, and a seed must mean the same logits.
        torch.set_num_threads(1)
        try:
            if isinstance(job.work, Generation):
                return job.work.generate(self.experiment.data.train.rows, self.experiment.data.task, job.seed)
            return self.trainings.run(
                job.work,
                job.seed,
                job.needed,
                report,
                on_training_rows=job.on_training_rows,
                keep_weights=job.keep_weights,
            )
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
