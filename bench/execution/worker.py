"""Runs stages one after another. All that it needs comes with the job, and all that it makes goes back."""

import gc
import traceback
from dataclasses import dataclass
from functools import cache
from typing import Literal

from bench.models.devices import OTHER_GPUS, TRY_PLAIN, is_cuda_error, means_full, prepare_process
from bench.stages import run_stage
from bench.stages.job import Job, Report, Workplace
from bench.store.results import StageResult
from bench.training.fast.graphs import BrokenCapture
from methods import hooks
from methods.plugins import explain
from methods.registry import adopt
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
class Worker(Workplace):
    def run(self, job: Job, report: Report = lambda progress: None) -> Result:
        prepare_process(self.threads)
        try:
            if job.bias:
                adopt(type(job.bias))
            return run_stage(hooks.fresh(job.work), job, self, report)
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


@cache
def _spare_libraries_from_collection() -> None:
    """Once: walking the objects of torch and transformers after every stage takes longer than a small training."""
    gc.freeze()
