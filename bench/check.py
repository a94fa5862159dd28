"""Is this machine ready, and how long would the FEVER table take on it?"""

import math
import platform
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, requires, version
from itertools import cycle, islice
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import torch
from packaging.requirements import Requirement

from bench.execution.forecast import Forecast, Hardware, duration, measure_hardware, slowdown, tokens_in
from bench.models.cost import TRAINING_FLOPS, weights_per_token
from bench.models.devices import (
    GPU_FIX,
    OTHER_GPUS,
    TRY_PLAIN,
    device_name,
    gpu_fix,
    has_bf16,
    is_cuda_error,
    means_full,
    prepare_process,
    require_plain_precision,
    uses_bf16,
)
from bench.models.tokens import TokenCache
from bench.planning.entries import choose_methods
from bench.planning.pending import pending
from bench.planning.presets import laptop_flags
from bench.planning.stages import Experiment, plan_trials
from bench.training.fast.encoder import inspect_encoder
from bench.training.fast.graphs import BrokenCapture
from bench.training.fast.path import FastPath
from bench.training.path import PlainPath
from methods import Method, TrainingSet
from methods.pretrained.checkpoints import Checkpoint, find_checkpoint
from methods.pretrained.devices import best_device, gpu_problem
from tasks import InputError, Row, Task
from tasks.data import Split, TaskData
from tasks.errors import first_line
from tasks.loading import load_task
from tasks.spec import Recipe

_SHOWN = ("torch", "transformers", "ray")
_BERT_BASE = {"hidden_size": 768, "num_hidden_layers": 12}
_FEVER_LOG_LENGTH = NormalDist(3.93, 0.38)  # of a row in tokens, which are 54 on average
# The rows of the copy that users download. We have not counted the first two.
_FEVER_TRAIN_ROWS, _FEVER_DEV_ROWS, _FEVER_SMALL_TEST_ROWS = 140_000, 16_000, 3_400
_SEEDS = 5


class CheckLine(NamedTuple):
    verdict: Literal["ok", "note", "FAILED"]
    text: str


def findings(model: str | None, precision: str, threads: int, *, plain: bool = False) -> Iterator[CheckLine]:
    """One by one, as some take a while. By default it tries FEVER's encoder on a GPU, and the laptop's on a CPU."""
    require_plain_precision(precision, plain=plain)
    prepare_process(threads)
    yield from _versions()
    yield from _devices()
    try:
        yield from _training(model, precision, plain=plain)
    except InputError as error:
        yield CheckLine("FAILED", str(error))
    except BrokenCapture as error:
        yield CheckLine("FAILED", f"Capturing a CUDA graph failed ({error}). {TRY_PLAIN}.")
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or means_full(str(error)):
            fix = f"Stop other programs, {OTHER_GPUS}, or choose a smaller --model"
            yield CheckLine("FAILED", f"A batch does not fit in memory. {fix}.")
        elif is_cuda_error(error):
            yield CheckLine("FAILED", f"A step failed ({first_line(error)}). {GPU_FIX if plain else TRY_PLAIN}.")
        else:
            raise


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


def _training(model: str | None, precision: str, *, plain: bool) -> Iterator[CheckLine]:
    device, recipe, laptop = best_device(), (task := load_task("fever")).recipe, laptop_flags(task)
    stands_in = model is None and device.type == "cpu"
    checkpoint = find_checkpoint(model or (laptop["model"] if stands_in else recipe.model))
    bf16, packing = uses_bf16(precision, device), inspect_encoder(checkpoint, recipe.max_length).packing
    tokens, rows = TokenCache(checkpoint.tokenizer(), recipe.max_length, "claim"), _rows_like_fevers(recipe.batch_size)
    steps = recipe.epochs * math.ceil(_FEVER_TRAIN_ROWS / recipe.batch_size)
    path = PlainPath(checkpoint, recipe, 2, tokens, device)
    if not plain:
        fast = FastPath(path, packing, steps, bf16=bf16)
        if fault := fast.fault(rows):
            fix = "Try --precision fp32" if fast.bf16 else "Install the versions in constraints.txt"
            yield CheckLine("FAILED", f"The fast path is unfit for {checkpoint.name}: {fault}. {fix}, or add --plain.")
        else:
            path, within = fast, f"loss and gradients within {fast.difference:.0e}"
            yield CheckLine("ok", f"Fast against plain, {checkpoint.name}: {within}.")
    seconds, record = _step_seconds(path, rows, recipe)
    yield from (CheckLine("note", note) for note in record["notes"])
    how = f"in {record['precision']} on the {record['path']} path"
    yield CheckLine("ok", f"A step of {recipe.batch_size} rows takes {1000 * seconds:,.0f} ms {how}.")

    # The rate at which the model of `run`'s estimates gives that step's time.
    flops = TRAINING_FLOPS * weights_per_token(checkpoint.config) * tokens_in(rows, recipe.max_length)["pair"]
    rate = flops * slowdown(checkpoint.config, device.type, used := record["precision"]) / seconds
    hardware = measure_hardware(device)
    hardware = replace(hardware, rates={"fp32": hardware.rates["fp32"], used: rate})
    large = replace(checkpoint, config=_BERT_BASE) if stands_in else checkpoint
    whole = _table_seconds(hardware, task, large, _FEVER_TRAIN_ROWS, _FEVER_DEV_ROWS)
    worker = "GPU" if device.type == "cuda" else "worker"
    times = f"{duration(whole)} with {'BERT-base' if stands_in else checkpoint.name} and all rows"
    if device.type == "cpu":
        task = replace(task, recipe=replace(recipe, epochs=laptop["epochs"]))
        small = _table_seconds(hardware, task, checkpoint, laptop["max_train"], laptop["max_test"])
        times = f"{duration(small)} with --preset laptop, or {times}"
    yield CheckLine("ok", f"The FEVER table (--methods all, {_SEEDS} seeds) would take one {worker} about {times}.")


def _rows_like_fevers(count: int) -> list[Row]:
    """Made up, so that no data is needed, but of the same lengths."""
    words = cycle(["the", "old", "city", "was", "built", "in", "stone", "by", "a", "river", "of", "north", "england"])
    lengths = (round(math.exp(_FEVER_LOG_LENGTH.inv_cdf((index + 0.5) / count))) for index in range(count))
    return [
        Row("", " ".join(islice(words, 9)), (" ".join(islice(words, length - 12)),), int(index % 3 == 0))
        for index, length in enumerate(lengths)
    ]


def _step_seconds(path: PlainPath, rows: list[Row], recipe: Recipe) -> tuple[float, dict[str, Any]]:
    warm_up, timed = (10, 100) if path.device.type == "cuda" else (1, 3)
    with path.started(Method(), 1, data := TrainingSet(rows)) as (loop, batcher):
        loop.fit(batcher.training(data, recipe.batch_size, warm_up, 1), warm_up, lambda share: None)
        started = time.perf_counter()
        loop.fit(batcher.training(data, recipe.batch_size, timed, 1), timed, lambda share: None)
        return (time.perf_counter() - started) / timed, path.record(loop)


def _table_seconds(hardware: Hardware, task: Task, encoder: Checkpoint, train_rows: int, dev_rows: int) -> float:
    """The time of the plan that `run` would make for so many made-up rows."""
    rows = _rows_like_fevers(task.recipe.batch_size)
    train, dev, others = (
        Split(list(islice(cycle(rows), count)), str(count), "")
        for count in (train_rows, dev_rows, _FEVER_SMALL_TEST_ROWS)
    )
    data = TaskData(task, train, train.rows, {"dev": dev, "others": others}, {}, [])
    experiment = Experiment(data, task.recipe, encoder)
    trials = plan_trials(experiment, [choice.method for choice in choose_methods(["all"], task)], _SEEDS)
    work = pending(experiment, trials, is_stored=lambda stage, sets: False)
    return sum(Forecast(experiment, work).seconds(hardware).values())
