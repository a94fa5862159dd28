"""Time the contenders' steps in alternation, so that a machine's changing load falls on all alike."""

import gc
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate
from statistics import median
from typing import NamedTuple

import torch

from bench.speed.contenders import Contender, Field
from bench.training.encoder import load_model
from bench.training.model import has_bf16

_ADAMW_BYTES = 28  # for each weight: itself, its gradient and two moments are read, and three of them written
_CPU_WARM_UP = 2


class Seconds(NamedTuple):
    wall: float
    cpu: float  # of this process


class Timing(NamedTuple):
    step: Seconds  # the median over the rounds
    setup: float | None = None  # in the first round: loading, compiling, capturing and the warm-up's steps
    peak_bytes: int | None = None


def now(device: torch.device) -> Seconds:
    if device.type == "cuda":
        torch.cuda.synchronize()
    return Seconds(time.perf_counter(), time.process_time())


def time_steps(contenders: dict[str, Contender], device: torch.device, steps: int, rounds: int) -> dict[str, Timing]:
    # A shape's first batch warms up and its second is captured, so on a card the timed batches go by twice before.
    passes = [steps, steps, steps] if device.type == "cuda" else [min(_CPU_WARM_UP, steps), steps]
    marks = defaultdict(list)
    for _ in range(rounds):
        for name, contender in contenders.items():
            marks[name].append(_marks(contender, passes, device))
    timings = {}
    for name, contender in contenders.items():
        step = (median((ended[clock] - warm[clock]) / steps for _, warm, ended in marks[name]) for clock in (0, 1))
        started, warm, _ = marks[name][0]
        timings[name] = Timing(Seconds(*step), warm.wall - started.wall, _peak_bytes(contender, passes[:-1], device))
    return timings


def _marks(contender: Contender, passes: list[int], device: torch.device) -> list[Seconds]:
    """The clocks at the start, after the warm-up and at the end."""
    gc.collect()
    marks, done = [now(device)], 0

    def tick() -> None:
        nonlocal done
        done += 1
        if done in (sum(passes[:-1]), sum(passes)):
            marks.append(now(device))

    contender(passes, tick)
    return marks


def _peak_bytes(contender: Contender, passes: list[int], device: torch.device) -> int:
    """The most memory that torch holds for a contender. It takes a run of its own, as the CPU's profiler is slow."""
    gc.collect()
    if device.type == "cuda":
        torch.compiler.reset()  # which frees the graphs of the compiled Trainer
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_reserved()
        contender(passes, lambda: None)
        return torch.cuda.max_memory_reserved() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        contender(passes, lambda: None)
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate(event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())))


def floor(field: Field, steps: int) -> tuple[Timing, str]:
    """The matrix products of all layers but the last on real tokens, and AdamW's memory traffic, at measured rates."""
    device, model = field.device, load_model(field.experiment.encoder)
    size, dtype = (8192, 1024)[device.type == "cpu"], torch.bfloat16 if has_bf16(device) else torch.float32
    matrix, block = torch.randn(size, size, device=device, dtype=dtype), torch.zeros(size * 2**14, device=device)
    flops = 2 * size**3 / _quickest(lambda: matrix @ matrix, device)
    bandwidth = 2 * block.nbytes / _quickest(lambda: block.add_(1), device)

    examples = field.examples[: steps * field.experiment.recipe.batch_size]
    tokens = sum(example.shape[1] for example, _ in examples) / steps
    width, inner = model.config.hidden_size, getattr(model.config, "intermediate_size", 4 * model.config.hidden_size)
    weights = (model.config.num_hidden_layers - 1) * (4 * width**2 + 2 * width * inner)
    seconds = 6 * weights * tokens / flops + _ADAMW_BYTES * model.num_parameters() / bandwidth
    rates = f"{flops / 1e9:,.0f} GFLOP/s, {bandwidth / 1e9:,.0f} GB/s and {tokens:,.0f} tokens a batch"
    return Timing(Seconds(seconds, seconds)), rates


def _quickest(work: Callable[[], object], device: torch.device) -> float:
    """On a CPU by the process's clock, which other processes disturb less."""
    times = []
    for _ in range(10):
        started = now(device)
        work()
        ended = now(device)
        times.append(ended.cpu - started.cpu if device.type == "cpu" else ended.wall - started.wall)
    return min(times)
