"""Time the contenders' steps in alternation, so that a machine's changing load falls on all alike."""

import gc
import time
from itertools import accumulate, count

import torch

from benchmarks.contenders import Contender, Contenders
from methods import Method, TrainingSet

_CPU_WARM_UP = 2


def now(device: torch.device) -> float:
    """Read the clock. On a CPU it is this process's, which other processes disturb less."""
    torch.get_device_module(device).synchronize()
    return time.perf_counter() if device.type == "cuda" else time.process_time()


def warm_up(steps: int, device: torch.device) -> list[int]:
    """A shape's first batch warms up and its second is captured, so on a GPU the timed batches go by twice before."""
    return [steps, steps] if device.type == "cuda" else [min(_CPU_WARM_UP, steps)]


def step_seconds(contender: Contender, steps: int, device: torch.device) -> float:
    gc.collect()
    passes, marks, done = [*warm_up(steps, device), steps], [], count(1)

    def tick() -> None:
        if next(done) in (sum(passes) - steps, sum(passes)):
            marks.append(now(device))

    contender(passes, tick)
    return (marks[1] - marks[0]) / steps


def peak_bytes(contender: Contender, steps: int, device: torch.device) -> int:
    """The most memory that torch holds for a contender. It takes a run of its own, as the CPU's profiler is slow."""
    gc.collect()
    if device.type == "cuda":
        torch.compiler.reset()  # which frees the graphs of the compiled Trainer
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_reserved()
        contender(warm_up(steps, device), lambda: None)
        return torch.cuda.max_memory_reserved() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        contender(warm_up(steps, device), lambda: None)
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate(event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())))


def time_evaluation(contenders: Contenders, rows: int, rounds: int) -> tuple[list[float], int]:
    """The time that the baseline takes in each round to predict so many rows, and their tokens."""
    data, device, tokens, seconds = contenders.experiment.data, contenders.device, contenders.tokens, []
    distinct = list({(row.claim, row.evidence_text): row for row in data.train.rows[:rows]}.values())
    with contenders.fast_path().started(Method(), 1, TrainingSet(distinct)) as (loop, _):
        for _round in range(rounds):
            started = now(device)
            loop.model.predict(distinct, tokens)
            seconds.append(now(device) - started)
    return seconds, sum(example.shape[1] for example in tokens.of(distinct, "pair"))
