"""Is this machine ready, and how long would the FEVER table take on it?"""

import math
import platform
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, requires, version
from itertools import cycle, islice
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import torch
from packaging.requirements import Requirement

from bench.execution.progress import duration
from bench.models.cost import weights_per_token
from bench.models.devices import GPU_FIX, best_device, device_name, gpu_problem, has_bf16, prepare_process, uses_bf16
from bench.models.tokens import TokenCache
from bench.planning.presets import laptop_flags
from bench.training.fast.encoder import inspect_encoder
from bench.training.fast.graphs import BrokenCapture
from bench.training.fast.path import FastPath
from bench.training.path import PlainPath
from methods import Method, TrainingSet
from methods.pretrained.checkpoints import find_checkpoint
from tasks import InputError, Row
from tasks.loading import load_task
from tasks.spec import Recipe

_SHOWN = ("torch", "transformers", "ray")
_BERT_BASE = {"hidden_size": 768, "num_hidden_layers": 12}
_FEVER_LOG_LENGTH = NormalDist(3.93, 0.38)  # of a row in tokens, which are 54 on average
_FEVER_TRAIN_ROWS, _FEVER_TEST_ROWS, _FEVER_SMALL_TEST_ROWS = 76_410, 13_100, 3_400
# For one seed of `all`, in passes of the baseline over the same rows. Augmentation and second views count too.
_TRAINING_PASSES, _TEST_PASSES, _TRAINING_ROW_EVALUATIONS = 15, 12, 5
_SEEDS = 5


class CheckLine(NamedTuple):
    verdict: Literal["ok", "note", "FAILED"]
    text: str


def findings(model: str | None, precision: str, threads: int) -> Iterator[CheckLine]:
    """One by one, as some take a while. By default it tries FEVER's encoder on a GPU, and the laptop's on a CPU."""
    prepare_process(threads)
    yield from _versions()
    yield from _devices()
    try:
        yield from _training(model, precision)
    except InputError as error:
        yield CheckLine("FAILED", str(error))
    except BrokenCapture as error:
        yield CheckLine(
            "FAILED", f"Capturing a CUDA graph failed ({error}). A run would do without, slowly. {GPU_FIX}."
        )
    except (MemoryError, torch.OutOfMemoryError):
        yield CheckLine("FAILED", "A batch does not fit in memory. Stop other programs, or choose a smaller --model.")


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
            yield CheckLine("FAILED", f"GPU {index}: torch cannot use it ({problem}). {GPU_FIX}.")
        else:
            with torch.cuda.device(index):  # torch answers about bf16 for the current GPU
                line = CheckLine("ok", f"GPU {index}: {described(torch.device('cuda', index))}.")
            yield line
    if not torch.cuda.device_count():
        has_driver = shutil.which("nvidia-smi") and not torch.backends.cuda.is_built()
        fix = f" There is an NVIDIA driver, but this torch is a CPU build. {GPU_FIX}." if has_driver else ""
        yield CheckLine("note", f"No GPU, so training runs on the CPU.{fix}")


def _training(model: str | None, precision: str) -> Iterator[CheckLine]:
    device, recipe, laptop = best_device(), (task := load_task("fever")).recipe, laptop_flags(task)
    stands_in = model is None and device.type == "cpu"
    checkpoint = find_checkpoint(model or (laptop["model"] if stands_in else recipe.model))
    bf16, packing = uses_bf16(precision, device), inspect_encoder(checkpoint, recipe.max_length).packing
    tokens, rows = TokenCache(checkpoint.tokenizer(), recipe.max_length, "claim"), _rows_like_fevers(recipe.batch_size)
    steps = recipe.epochs * math.ceil(_FEVER_TRAIN_ROWS / recipe.batch_size)
    path = plain = PlainPath(checkpoint, recipe, 2, tokens, device)
    fast = FastPath(plain, packing, steps, bf16=bf16)
    if fault := fast.fault(rows):
        fix = "Try --precision fp32" if fast.bf16 else "Install the versions in constraints.txt"
        yield CheckLine("FAILED", f"The fast path is unfit for {checkpoint.name}: {fault}. {fix}.")
    else:
        path = fast
        yield CheckLine(
            "ok", f"Fast against plain, {checkpoint.name}: loss and gradients within {fast.difference:.0e}."
        )
    seconds, record = _step_seconds(path, rows, recipe)
    yield from (CheckLine("note", note) for note in record["notes"])
    how = f"in {record['precision']} on the {record['path']} path"
    yield CheckLine("ok", f"A step of {recipe.batch_size} rows takes {1000 * seconds:,.0f} ms {how}.")

    small = _table_seconds(
        seconds / recipe.batch_size, laptop["max_train"], 1, laptop["max_test"] + _FEVER_SMALL_TEST_ROWS
    )
    whole = _table_seconds(seconds / recipe.batch_size, _FEVER_TRAIN_ROWS, recipe.epochs, _FEVER_TEST_ROWS)
    if stands_in:
        whole *= weights_per_token(_BERT_BASE) / weights_per_token(checkpoint.config)
    worker = "GPU" if device.type == "cuda" else "worker"
    times = f"{duration(whole)} with {'BERT-base' if stands_in else checkpoint.name} and all rows"
    if device.type == "cpu":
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


def _table_seconds(seconds_per_row: float, train_rows: int, epochs: int, test_rows: int) -> float:
    evaluated = _TEST_PASSES * test_rows + _TRAINING_ROW_EVALUATIONS * train_rows
    return _SEEDS * seconds_per_row * (_TRAINING_PASSES * epochs * train_rows + evaluated / 3)
