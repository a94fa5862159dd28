"""Run a plan's pending stages on the executor that the user chose."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from itertools import groupby

import torch
from rich.console import Console

from bench.console import plain_console
from bench.execution.command import command_scope, kept
from bench.execution.executor import Executor, InlineExecutor
from bench.execution.forecast import Forecast, local_hardware
from bench.execution.progress import Display
from bench.execution.ray.executor import ray_executor
from bench.execution.ray.jobs import cluster_address, require_lasting
from bench.execution.scheduler import Outcome, Scheduler
from bench.execution.worker import Worker
from bench.models.devices import cpu_fallback_note, driver_works, require_plain_precision, uses_bf16
from bench.planning.pending import PendingStages, count_stages
from bench.planning.plan import Plan
from bench.request import Machine
from bench.store.stages import file_name
from bench.store.sweeps import StageState, journal
from bench.training.fast.encoder import Inspection
from bench.training.inspection import inspect_experiment, inspect_on_rows
from methods.pretrained.devices import gpu_problem
from tasks.network import NotFetched, downloads_off


@contextmanager
def working(machine: Machine) -> Iterator[Console]:
    """The frame of a command that trains. A dry run fetches nothing, and ends by listing what it would have fetched."""
    machine.require_here()
    require_plain_precision(machine.precision, plain=machine.plain)
    if machine.precision == "bf16" and not (cluster_address(machine.address) or torch.cuda.is_available()):
        uses_bf16(machine.precision, torch.device("cpu"))  # refuse now what every worker would refuse
    console = plain_console()
    with command_scope(), downloads_off() if machine.dry_run else nullcontext(list[str]()) as wanted:
        try:
            yield console
        except NotFetched:
            console.print("The stages can be listed once the task is fetched.")
        finally:
            if wanted:
                console.print("\n  ".join(["Would fetch:", *wanted]))


def describe(plan: Plan, machine: Machine) -> None:
    """Print the stages and the estimated time on this machine. It starts no worker."""
    work, console = plan.pending(keep_weights=machine.keep_weights), plan.console
    parts = {f"Would run: {work.count()}": work.todo, f"Already stored: {count_stages(work.stored)}": work.stored}
    for heading, stages in parts.items():
        console.print(heading)
        for label, group in groupby(sorted(stages, key=lambda stage: stage.label), key=lambda stage: stage.label):
            seeds = " ".join(str(stage.seed) for stage in group if stage.seed)
            console.print(f"  {label}: {f'seeds {seeds}' if seeds else 'once for all seeds'}")
    if not work.todo:
        return
    words = Forecast(plan.experiment, work, machine).in_words(local_hardware(machine))
    console.print(words + (" That is this machine, not the cluster." if cluster_address(machine.address) else ""))


def prepare(plan: Plan, machine: Machine) -> Outcome:
    """Fetch the encoder and generate rows, so that training needs no network and no augmentation library."""
    work = plan.pending()
    inspection, generations = _inspect(plan, work), [stage for stage in work.todo if not stage.trains]
    return _launch(plan, replace(work, todo=generations), inspection, machine) if generations else Outcome()


def execute(
    plan: Plan,
    work: PendingStages,
    machine: Machine,
    on_start: Callable[[], None] = lambda: None,
    on_stored: Callable[[set[str]], None] = lambda keys: None,
) -> Outcome:
    """Run what is pending. Calls within one command share Ray and its workers.

    `on_start` is called once the encoder is accepted. `on_stored` is told the keys that are unfinished: at the start,
    and after each stage.
    """
    inspection = _inspect(plan, work) if work.todo else None
    on_start()
    _note_retrainings(plan, work)
    on_stored({stage.key for stage in work.todo})
    if inspection:
        return _launch(plan, work, inspection, machine, on_stored)
    plan.console.print(f"Nothing to train. Already stored: {count_stages(work.stored)}.")
    return Outcome()


def note_time_limit(outcomes: Sequence[Outcome], console: Console) -> None:
    if not_started := sum(outcome.not_started for outcome in outcomes):
        console.print(f"Time limit reached. Stages not started: {not_started}. The same command runs the rest.")


def _launch(
    plan: Plan,
    work: PendingStages,
    inspection: Inspection,
    machine: Machine,
    on_stored: Callable[[set[str]], None] = lambda keys: None,
) -> Outcome:
    experiment, store, console, note = plan.experiment, plan.store, plan.console, plan.note
    with ExitStack() as stack:
        opened = None
        if any(stage.trains for stage in work.todo):  # else nothing goes into the results folder
            if warning := require_lasting(store.runs.parent):
                note(warning)
            opened = stack.enter_context(journal(store.runs, experiment.data.task.name, _states(work)))
        worker = Worker(experiment, inspection.packing, machine)
        inline, address = machine.executor == "inline", cluster_address(machine.address)
        # Ray's workers try their own GPUs, if the driver lets them have any.
        if torch.cuda.device_count() and (inline or not driver_works()) and (problem := gpu_problem()):
            note(cpu_fallback_note(problem))
        executor: Executor
        if inline:
            executor = InlineExecutor(worker)
        else:
            executor = stack.enter_context(kept(("ray", address), lambda: ray_executor(address)))
            executor.take_on(worker, work.todo, inspection.parameters, note)
        console.print(f"Running {work.count()} {executor.description}.")
        curves = store.runs / "tensorboard" if machine.log and opened else None
        if curves:
            console.print(f"To see the curves: tensorboard --logdir {shlex.quote(str(curves))}")
        display = Display(Forecast(plan.experiment, work, machine), executor, console)
        with display.bars:
            return Scheduler(plan, work, executor, display, opened, on_stored, curves).run(machine.deadline)


def _inspect(plan: Plan, work: PendingStages) -> Inspection:
    """Fetch and try the encoder, and any that a bias model has of its own."""
    for encoder in {stage.encoder.revision: stage.encoder for stage in work.todo if stage.encoder}.values():
        inspect_on_rows(encoder, plan.experiment, "--bias weak:")
    return inspect_experiment(plan.experiment, plan.note)


def _note_retrainings(plan: Plan, work: PendingStages) -> None:
    trainings = [stage for stage in work.from_the_start if stage.trains]
    again = [stage for stage in trainings if plan.store.folder(stage).is_dir() and not plan.store.is_damaged(stage)]
    for stage in again:
        lacking = "its weights" if stage.key in work.keep_weights else "logits on a set now wanted"
        plan.note(f"{stage} trains again, as it was stored without {lacking}.")
    if any(stage.key not in work.keep_weights for stage in again):
        plan.note("With --keep-weights, a test set that comes later is scored with no training.")


def _states(work: PendingStages) -> dict[str, StageState]:
    done = {file_name(stage): StageState(str(stage), "done") for stage in work.stored}
    return done | {file_name(stage): StageState(str(stage), "waiting") for stage in work.todo}
