"""Run an agenda on the executor that the user chose."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib.util import find_spec

from rich.console import Console

from bench.execution.executor import Executor, InlineExecutor
from bench.execution.progress import Display
from bench.execution.scheduler import Outcome, Scheduler
from bench.execution.worker import Worker
from bench.plan import Agenda, Experiment, count_stages
from bench.store.stages import StageStore
from bench.training.encoder import Inspection
from tasks import InputError


@dataclass(frozen=True)
class Execution:
    executor: str
    deadline: float  # on the monotonic clock
    address: str | None = None  # of a running cluster
    runs_per_gpu: int = 1


def execute(
    experiment: Experiment,
    work: Agenda,
    inspection: Inspection,
    execution: Execution,
    store: StageStore,
    console: Console,
    on_stored: Callable[[set[str]], None],
) -> Outcome:
    """`on_stored` is told the keys that are still unfinished."""
    if not work.todo:
        return Outcome()
    worker = Worker(experiment, inspection.packing)
    with _executor(execution.executor, worker, len(work.todo), inspection.parameters) as executor:
        console.print(f"Running {count_stages(work.todo)} {executor.description}.")
        display = Display(work.todo, executor.slots, console)
        scheduler = Scheduler(work, store, experiment.data.train.text_digest, execution.deadline)
        with display.bars:
            return scheduler.run(executor, display, on_stored)


def _executor(name: str, worker: Worker, stages: int, parameters: int) -> AbstractContextManager[Executor]:
    if name == "inline":
        return nullcontext(InlineExecutor(worker))
    if not find_spec("ray"):
        raise InputError("Ray is not installed. Install it, or pass --executor inline.")
    from bench.execution.ray_pool import ray_executor

    return ray_executor(worker, stages, parameters)
