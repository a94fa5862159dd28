"""Show a sweep's progress, with an estimate of the time left."""

import time
from collections.abc import Mapping, Sequence

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

from bench.execution.executor import Executor
from bench.execution.forecast import Forecast, duration
from bench.planning.stages import Stage

_SILENT_SECONDS = 600  # the longest that a log, which has no bars, goes without a line


def seconds_left(costs: Mapping[str, float], shares: Mapping[str, float], seconds: float) -> float | None:
    """The time for the rest of the stages' costs, at the pace at which those `shares` of them were done."""
    done = sum(costs[key] * share for key, share in shares.items())
    rest = sum(cost * (1 - shares.get(key, 0)) for key, cost in costs.items())
    return seconds * rest / done if done else None


class Display:
    """A line for each stage that ends and, on a terminal, a bar for the sweep and for each running stage."""

    def __init__(self, forecast: Forecast, executor: Executor, console: Console) -> None:
        self.forecast, self.executor, self.console = forecast, executor, console
        self.costs, self.shares = dict(forecast.flops), dict[str, float]()  # without stages that this sweep won't run
        self.total, self.ended = len(self.costs), 0
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        self.bars = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self.sweep = self.bars.add_task("Starting", total=self.total)
        self.running: dict[str, tuple[TaskID, float]] = {}  # each one's bar, and when it started
        self.began, self.refreshed, self.printed = 0.0, 0.0, time.monotonic()

    def started(self, stage: Stage) -> None:
        if not self.began and (hardware := self.executor.hardware):  # only a worker knows what it computes on
            self.began = time.monotonic()
            self.console.print(self.forecast.in_words(hardware))
        bar = self.bars.add_task(f"  {stage}", total=1 if stage.kind == "train" else None)
        self.running[stage.key] = bar, time.monotonic()

    def advanced(self, stage: Stage, share: float) -> None:
        self.shares[stage.key] = share
        self.bars.update(self.running[stage.key][0], completed=share, total=1)
        if not self.console.is_terminal and time.monotonic() > self.printed + _SILENT_SECONDS:
            self._print(stage, f"is at {share:.0%}.")
        elif time.monotonic() > self.refreshed + 1:
            self._refresh()

    def finished(self, stage: Stage, remark: str) -> None:
        self.shares[stage.key], self.ended = 1, self.ended + 1
        self._print(stage, f"took {duration(self._remove_bar(stage))}. {remark}".strip())

    def stopped(self, stage: Stage, how: str, dropped: Sequence[Stage] = ()) -> None:
        """Say why the stage gave no result. The `dropped` stages will not run in this sweep."""
        self._remove_bar(stage)
        self.shares.pop(stage.key, None)
        self.ended += len(dropped)
        for other in dropped:
            del self.costs[other.key]
        self._print(stage, how)

    def _remove_bar(self, stage: Stage) -> float:
        """Returns the seconds for which the stage has run."""
        if stage.key not in self.running:
            return 0
        bar, started = self.running.pop(stage.key)
        self.bars.remove_task(bar)
        return time.monotonic() - started

    def _print(self, stage: Stage, how: str) -> None:
        self.console.print(f"[{self._refresh()}] {stage} {how}")
        self.printed = time.monotonic()

    def _refresh(self) -> str:
        self.refreshed = time.monotonic()
        left = seconds_left(self.costs, self.shares, self.refreshed - self.began) if self.began else None
        status = f"{self.ended}/{self.total}" + (f", about {duration(left)} left" if left else "")
        self.bars.update(self.sweep, completed=self.ended, description=status)
        return status
