"""Is this machine ready, and how long would the FEVER table take on it?"""

import math
import platform
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, requires, version
from itertools import cycle, islice
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import torch
from packaging.requirements import Requirement

from bench.execution.forecast import Forecast, Hardware, duration, measure_hardware, slowdown, tokens_in
from bench.execution.worker import failure_of
from bench.models.cost import BERT_BASE, TRAINING_FLOPS, weights_per_token
from bench.models.devices import GPU_FIX, device_name, gpu_fix, has_bf16, prepare_process, require_plain_precision
from bench.planning.entries import choose_methods
from bench.planning.pending import pending
from bench.planning.presets import laptop_flags
from bench.planning.stages import Experiment, plan_trials
from bench.request import SEEDS, Machine
from bench.stages.train import TrainingRunner
from bench.training.fast.encoder import inspect_encoder
from bench.training.path import PlainPath
from methods import Method, TrainingSet
from methods.pretrained.checkpoints import Checkpoint, find_checkpoint
from methods.pretrained.devices import best_device, gpu_problem
from tasks import InputError, Row, Task
from tasks.loading import load_task
from tasks.splits import Split, TaskData

_SHOWN = ("torch", "transformers", "ray")
_FEVER_LOG_LENGTH = NormalDist(3.93, 0.38)  # of a row in tokens, which are 54 on average
# The rows of the copy that users download. We have not counted the first two.
_FEVER_TRAIN_ROWS, _FEVER_DEV_ROWS, _FEVER_SMALL_TEST_ROWS = 140_000, 16_000, 3_400


class CheckLine(NamedTuple):
    verdict: Literal["ok", "note", "FAILED"]
    text: str


def findings(model: str | None, machine: Machine) -> Iterator[CheckLine]:
    """One by one, as some take a while. By default it tries FEVER's encoder on a GPU, and the laptop's on a CPU."""
    require_plain_precision(machine.precision, plain=machine.plain)
    prepare_process(machine.threads)
    yield from _versions()
    yield from _devices()
    try:
        yield from _training(model, machine)
    except InputError as error:
        yield CheckLine("FAILED", str(error))
    except Exception as error:
        yield CheckLine("FAILED", f"A step failed. {failure_of(error, plain=machine.plain).cause}.")


def _versions() -> Iterator[CheckLine]:
    shown = ", ".join(f"{name} {found}" for name in _SHOWN if (found := _installed(name)))
    yield CheckLine("ok", f"Python {platform.python_version()}, {shown}.")
    needed = []
    with suppress(PackageNotFoundError):  # a checkout that was not installed
        needed = [Requirement(text) for text in requires("debias-bench") or []]
    for need in (need for need in needed if not need.marker):
        if not (found := _installed(need.name)):
            yield CheckLine("note", f"{need.name} is missing, which some commands need. Run: pip install '{need}'")
        elif not need.specifier.contains(found, prereleases=True):
            yield CheckLine("FAILED", f"{need.name} {found} is not supported. Run: pip install '{need}'")
    if not _installed("ray"):
        yield CheckLine("note", "Without Ray, add --executor inline to each run.")


def _installed(package: str) -> str | None:
    with suppress(PackageNotFoundError):
        return version(package)
    return None


def _devices() -> Iterator[CheckLine]:
    def described(device: torch.device) -> str:
        return f"{device_name(device)}, {'with' if has_bf16(device) else 'without'} native bf16"

    yield CheckLine("ok", f"CPU: {described(torch.device('cpu'))}.")
    for index in range(torch.cuda.device_count()):
        if problem := gpu_problem(index):
            yield CheckLine("FAILED", f"GPU {index}: torch cannot use it ({problem}). {gpu_fix(problem)}.")
        else:
            with torch.cuda.device(index):  # torch answers about bf16 for the current GPU
                line = CheckLine("ok", f"GPU {index}: {described(torch.device('cuda', index))}.")
            yield line
    if not torch.cuda.device_count():
        has_driver = shutil.which("nvidia-smi") and not torch.backends.cuda.is_built()
        fix = f" There is an NVIDIA driver, but this torch is a CPU build. {GPU_FIX}." if has_driver else ""
        yield CheckLine("note", f"No GPU, so training runs on the CPU.{fix}")


def _training(model: str | None, machine: Machine) -> Iterator[CheckLine]:
    device, recipe, laptop = best_device(), (task := load_task("fever")).recipe, laptop_flags(task)
    stands_in = model is None and device.type == "cpu"
    checkpoint = find_checkpoint(model or (laptop["model"] if stands_in else recipe.model))
    whole = _like_fever(task, checkpoint, _FEVER_TRAIN_ROWS, _FEVER_DEV_ROWS)
    runner = TrainingRunner(whole, inspect_encoder(checkpoint, recipe.max_length).packing, machine)
    path, rows = runner.plain, whole.train.rows[: recipe.batch_size]
    if (fast := runner.fast) and (fault := fast.fault(rows)):
        fix = "Try --precision fp32" if fast.bf16 else "Install the versions in constraints.txt"
        yield CheckLine("FAILED", f"The fast path is unfit for {checkpoint.name}: {fault}. {fix}, or add --plain.")
    elif fast:
        path, within = fast, f"loss and gradients within {fast.difference:.0e}"
        yield CheckLine("ok", f"Fast against plain, {checkpoint.name}: {within}.")
    seconds, record = _step_seconds(path, rows)
    yield from (CheckLine("note", note) for note in record["notes"])
    how = f"in {record['precision']} on the {record['path']} path"
    yield CheckLine("ok", f"A step of {recipe.batch_size} rows takes {1000 * seconds:,.0f} ms {how}.")

    # The rate at which the model of `run`'s estimates gives that step's time.
    flops = TRAINING_FLOPS * weights_per_token(checkpoint.config) * tokens_in(rows, recipe.max_length)["pair"]
    rate = flops * slowdown(checkpoint.config, device.type, used := record["precision"]) / seconds
    hardware = measure_hardware(device)
    hardware = replace(hardware, rates={"fp32": hardware.rates["fp32"], used: rate})
    whole = replace(whole, encoder=replace(checkpoint, config=BERT_BASE)) if stands_in else whole
    times = f"{_table_time(whole, hardware)} with {'BERT-base' if stands_in else checkpoint.name} and all rows"
    if device.type == "cpu":
        task = replace(task, recipe=replace(recipe, epochs=laptop["epochs"]))
        small = _like_fever(task, checkpoint, laptop["max_train"], laptop["max_test"])
        times = f"{_table_time(small, hardware)} with --preset laptop, or {times}"
    worker = "GPU" if device.type == "cuda" else "worker"
    yield CheckLine("ok", f"The FEVER table (--methods all, {SEEDS} seeds) would take one {worker} about {times}.")


def _like_fever(task: Task, encoder: Checkpoint, train_rows: int, dev_rows: int) -> Experiment:
    """An experiment on made-up rows, so that no data is needed. Each batch of them has FEVER's lengths."""
    words = cycle(["the", "old", "city", "was", "built", "in", "stone", "by", "a", "river", "of", "north", "england"])
    size = task.recipe.batch_size
    lengths = (round(math.exp(_FEVER_LOG_LENGTH.inv_cdf((index + 0.5) / size))) for index in range(size))
    rows = [
        Row("", " ".join(islice(words, 9)), (" ".join(islice(words, length - 12)),), int(index % 3 == 0))
        for index, length in enumerate(lengths)
    ]
    train, dev, others = (
        Split(list(islice(cycle(rows), count)), str(count), "")
        for count in (train_rows, dev_rows, _FEVER_SMALL_TEST_ROWS)
    )
    return Experiment(TaskData(task, train, train.rows, {"dev": dev, "others": others}, {}, []), task.recipe, encoder)


def _step_seconds(path: PlainPath, rows: Sequence[Row]) -> tuple[float, dict[str, Any]]:
    warm_up, timed = (10, 100) if path.device.type == "cuda" else (1, 3)
    with path.started(Method(), 1, data := TrainingSet(rows)) as (loop, batcher):
        loop.fit(batcher.training(data, len(rows), warm_up, 1), warm_up, lambda share: None)
        started = time.perf_counter()
        loop.fit(batcher.training(data, len(rows), timed, 1), timed, lambda share: None)
        return (time.perf_counter() - started) / timed, path.record(loop)


def _table_time(experiment: Experiment, hardware: Hardware) -> str:
    """The time of the plan that `run` would make."""
    trials = plan_trials(experiment, [entry.method for entry in choose_methods(["all"], experiment.data.task)], SEEDS)
    work = pending(experiment, trials, is_stored=lambda stage, sets: False)
    return duration(sum(Forecast(experiment, work, Machine()).seconds(hardware).values()))
