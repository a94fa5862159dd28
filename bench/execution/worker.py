"""Runs stages one after another. All that it needs comes with the job, and all that it makes goes back."""

import gc
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch

from bench.plan import Experiment
from bench.store.stages import Training
from bench.training.encoder import Packing
from bench.training.run import Trainings
from methods import Generated, Generation, Method, Needed
from tasks.errors import InputError, first_line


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
            return self.trainings.run(job.work, job.seed, job.needed, report, on_training_rows=job.on_training_rows)
        except Exception as error:
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            return Failure(kind + first_line(error, 400), traceback.format_exc())
        finally:
            gc.collect()  # the next stage needs the memory that this one's model holds
