"""Run the pending stages on the executor that the user chose."""

import shlex
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.util import find_spec

import torch
from rich.console import Console

from bench.execution.command import kept
from bench.execution.executor import Executor, InlineExecutor
from bench.execution.forecast import Forecast, measure_hardware
from bench.execution.limits import usable_cores
from bench.execution.progress import Display
from bench.execution.ray_executor import ray_executor
from bench.execution.ray_jobs import cluster_address, require_lasting
from bench.execution.scheduler import Outcome, Scheduler
from bench.execution.worker import Worker
from bench.models.devices import cpu_fallback_note, driver_works, require_plain_precision, uses_bf16
from bench.planning.pending import PendingStages
from bench.planning.plan import Experiment
from bench.store.stages import StageStore, file_name
from bench.store.sweeps import Entry, journal
from bench.training.fast.encoder import Inspection
from methods.pretrained.devices import best_device, gpu_problem
from tasks import InputError
from tasks.errors import unknown


@dataclass(frozen=True)
class Execution:
    executor: str
    deadline: float  # on the monotonic clock
    address: str | None = None  # of a running cluster
    runs_per_gpu: int = 1
    precision: str = "auto"
    threads: int = 1
    log: str | None = None  # "tensorboard" writes each training's curves
    plain: bool = False  # whether to do without the fast path

    def __post_init__(self) -> None:
        if self.executor == "inline" and (self.address or self.runs_per_gpu > 1):
            flag = "--address" if self.address else "--runs-per-gpu"
            raise InputError(f"{flag} needs Ray, so it does not go with --executor inline.")
        if self.log not in (None, "tensorboard"):
            raise unknown("--log", str(self.log), ["tensorboard"])
        if self.log and not find_spec("tensorboard"):
            raise InputError("--log tensorboard needs TensorBoard: pip install tensorboard")
        require_plain_precision(self.precision, plain=self.plain)
        if self.precision == "bf16" and not (cluster_address(self.address) or torch.cuda.is_available()):
            uses_bf16(self.precision, torch.device("cpu"))  # refuse now what every worker would refuse

    def forecast(self, experiment: Experiment, work: PendingStages) -> Forecast:
        return Forecast(experiment, work, self.precision, self.threads, self.plain)


def local_forecast(experiment: Experiment, work: PendingStages, execution: Execution) -> str:
    """The estimated time on this machine, in words. It starts no worker."""
    hardware, inline = measure_hardware(best_device()), execution.executor == "inline"
    if hardware.kind == "cuda":
        count = 1 if inline else torch.cuda.device_count()
    else:
        count = execution.threads * (1 if inline else max(1, usable_cores() // execution.threads))
    words = execution.forecast(experiment, work).in_words(replace(hardware, count=count))
    return words + (" That is this machine, not the cluster." if cluster_address(execution.address) else "")


def execute(
    experiment: Experiment,
    work: PendingStages,
    inspection: Inspection,
    execution: Execution,
    store: StageStore,
    console: Console,
    on_stored: Callable[[set[str]], None] = lambda keys: None,
) -> Outcome:
    """`on_stored` is told the keys that are still unfinished. Calls within one command share Ray and its workers."""
    if not work.todo:
        return Outcome()

    def note(text: str) -> None:
        console.print(f"Note: {text}")

    with ExitStack() as stack:
        opened = None
        if any(stage.trains for stage in work.todo):  # else nothing goes into the results folder
            if warning := require_lasting(store.runs.parent):
                note(warning)
            opened = stack.enter_context(journal(store.runs, experiment.data.task.name, _entries(work)))
        worker = Worker(experiment, inspection.packing, execution.precision, execution.threads, execution.plain)
        inline, address = execution.executor == "inline", cluster_address(execution.address)
        # Ray's workers try their own GPUs, if the driver lets them have any.
        if torch.cuda.device_count() and (inline or not driver_works()) and (problem := gpu_problem()):
            note(cpu_fallback_note(problem))
        executor: Executor
        if inline:
            executor = InlineExecutor(worker)
        else:
            executor = stack.enter_context(kept(("ray", address), lambda: ray_executor(address)))
            executor.take_on(worker, work.todo, inspection.parameters, execution.runs_per_gpu, note)
        console.print(f"Running {work.count()} {executor.description}.")
        curves = store.runs / "tensorboard" if execution.log and opened else None
        if curves:
            console.print(f"To see the curves: tensorboard --logdir {shlex.quote(str(curves))}")
        display = Display(execution.forecast(experiment, work), executor, console)
        with display.bars:
            scheduler = Scheduler(work, experiment, store, executor, display, opened, on_stored, curves)
            return scheduler.run(execution.deadline)


def _entries(work: PendingStages) -> dict[str, Entry]:
    done = {file_name(stage): Entry(str(stage), "done") for stage in work.stored}
    return done | {file_name(stage): Entry(str(stage), "waiting") for stage in work.todo}
