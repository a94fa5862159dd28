"""Time the contenders' steps in alternation, so that a machine's changing load falls on all alike."""

import gc
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import torch

from benchmarks.contenders import Contender, Contenders
from methods import Method, TrainingSet

_CPU_WARM_UP = 2


class Seconds(NamedTuple):
    wall: float
    cpu: float  # of this process


class Timing(NamedTuple):
    steps: list[Seconds]  # of each round
    setup: float  # in the first round: loading, compiling, capturing and the warm-up's steps
    peak_bytes: int


def now(device: torch.device) -> Seconds:
    if device.type == "cuda":
        torch.cuda.synchronize()
    return Seconds(time.perf_counter(), time.process_time())


def _between(started: Seconds, ended: Seconds, steps: int = 1) -> Seconds:
    return Seconds((ended.wall - started.wall) / steps, (ended.cpu - started.cpu) / steps)


def time_steps(
    contenders: dict[str, Contender], measure_rate: Callable[[], None], device: torch.device, steps: int, rounds: int
) -> dict[str, Timing]:
    # A shape's first batch warms up and its second is captured, so on a GPU the timed batches go by twice before.
    passes = [steps, steps, steps] if device.type == "cuda" else [min(_CPU_WARM_UP, steps), steps]
    marks = defaultdict(list)
    for _ in range(rounds):
        for name, contender in contenders.items():
            measure_rate()
            marks[name].append(_marks(contender, passes, device))
    timings = {}
    for name, contender in contenders.items():
        took = [_between(warm, ended, steps) for _, warm, ended in marks[name]]
        started, warm, _ = marks[name][0]
        timings[name] = Timing(took, warm.wall - started.wall, _peak_bytes(contender, passes[:-1], device))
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


def time_evaluation(contenders: Contenders, rows: int, rounds: int) -> tuple[list[Seconds], int]:
    """The time that the baseline takes in each round to predict so many rows, and their tokens."""
    data, device, tokens = contenders.experiment.data, contenders.device, contenders.tokens
    distinct = list({(row.claim, row.evidence_text): row for row in data.train.rows[:rows]}.values())
    with contenders.fast_path().started(Method(), 1, TrainingSet(distinct)) as (loop, _):
        marks = [now(device)]
        for _round in range(rounds):
            loop.model.predict(distinct, tokens)
            marks.append(now(device))
    return list(starmap(_between, pairwise(marks))), sum(example.shape[1] for example in tokens.of(distinct, "pair"))
