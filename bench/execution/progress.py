"""Show a sweep's progress, with an estimate of the time left."""

import time
from collections.abc import Callable, Mapping, Sequence
from statistics import mean

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

from bench.execution.executor import Executor
from bench.execution.forecast import Forecast, duration, stage_flops
from bench.planning.stages import Stage

_SILENT_SECONDS = 600  # the longest that a log, which has no bars, goes without a line


class Estimate:
    """The time left. A stage's `cost` only has to serve until one of the same label has been timed."""

    def __init__(
        self,
        stages: Sequence[Stage],
        costs: Mapping[str, float],
        slots: int,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.slots, self.clock = slots, clock
        self.label_of = {stage.key: stage.label for stage in stages}  # only those still to end
        self.cost = {stage.label: costs[stage.key] for stage in stages}
        # The labels whose pace tells that of the others.
        self.telling_labels = {stage.label for stage in stages if stage.kind == "train"} or set(self.cost)
        self.running: dict[str, tuple[float, float]] = {}  # when it started, and the share done
        self.timed: dict[str, float] = {}  # a label's latest: its first includes a worker's start and the tokenising

    def start(self, key: str) -> None:
        self.running[key] = self.clock(), 0.0

    def advance(self, key: str, share: float) -> None:
        self.running[key] = self.running[key][0], share

    def finish(self, key: str) -> float:
        seconds = self.timed[self.label_of[key]] = self.clock() - self.running[key][0]
        self.drop(key)
        return seconds

    def drop(self, key: str) -> None:
        self.running.pop(key, None)
        del self.label_of[key]

    def seconds_left(self) -> float | None:
        usual = dict(self.timed)
        for key, (started, share) in self.running.items():
            if share > 0:
                usual.setdefault(self.label_of[key], (self.clock() - started) / share)
        rates = [seconds / self.cost[label] for label, seconds in usual.items() if label in self.telling_labels]
        if not rates:
            return None
        rate = mean(rates)
        left = [
            usual.get(label, rate * self.cost[label]) * (1 - self.running.get(key, (0, 0))[1])
            for key, label in self.label_of.items()
        ]
        return max([sum(left) / self.slots, *left])


class Display:
    """A line for each stage that ends and, on a terminal, a bar for the sweep and for each running stage."""

    def __init__(self, forecast: Forecast, executor: Executor, console: Console) -> None:
        stages, costs = forecast.work.todo, stage_flops(forecast.experiment, forecast.work)
        self.estimate, self.total, self.console = Estimate(stages, costs, executor.slots), len(stages), console
        self.forecast: Forecast | None = forecast  # until a worker has said what it computes on
        self.executor, self.names = executor, {stage.key: str(stage) for stage in stages}
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        self.bars = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self.sweep = self.bars.add_task("Starting", total=self.total)
        self.bar_of: dict[str, TaskID] = {}
        self.refreshed, self.printed = 0.0, time.monotonic()
        self.noted: set[str] = set()

    def note(self, text: str) -> None:
        if text not in self.noted:
            self.noted.add(text)
            self.console.print(f"Note: {text}")

    def started(self, stage: Stage) -> None:
        if self.forecast and (hardware := self.executor.hardware):
            self.console.print(self.forecast.in_words(hardware))
            self.forecast = None
        self.estimate.start(stage.key)
        self.bar_of[stage.key] = self.bars.add_task(f"  {stage}", total=1 if stage.kind == "train" else None)

    def advanced(self, key: str, share: float) -> None:
        if key in self.bar_of:
            self.estimate.advance(key, share)
            self.bars.update(self.bar_of[key], completed=share, total=1)
            if not self.console.is_terminal and time.monotonic() > self.printed + _SILENT_SECONDS:
                self._print(f"{self.names[key]} is at {share:.0%}.")
            elif time.monotonic() > self.refreshed + 1:
                self._refresh()

    def finished(self, stage: Stage, note: str) -> None:
        self._ended(stage, f"took {duration(self.estimate.finish(stage.key))}. {note}".strip())

    def failed(self, stage: Stage, cause: str, blocked: Sequence[Stage]) -> None:
        for lost in (stage, *blocked):
            self.estimate.drop(lost.key)
        self._ended(stage, f"failed. {cause}.")

    def lost(self, stage: Stage, cause: str) -> None:
        del self.estimate.running[stage.key]
        self._ended(stage, f"starts again. {cause}.")

    def taken_over(self, stage: Stage) -> None:
        self.estimate.drop(stage.key)
        self._ended(stage, "was run by another sweep.")

    def _ended(self, stage: Stage, how: str) -> None:
        if stage.key in self.bar_of:
            self.bars.remove_task(self.bar_of.pop(stage.key))
        self._print(f"{stage} {how}")

    def _print(self, line: str) -> None:
        self.console.print(f"[{self._refresh()}] {line}")
        self.printed = time.monotonic()

    def _refresh(self) -> str:
        self.estimate.slots = self.executor.slots  # nodes come and go
        done, left = self.total - len(self.estimate.label_of), self.estimate.seconds_left()
        status = f"{done}/{self.total}" + (f", about {duration(left)} left" if left else "")
        self.bars.update(self.sweep, completed=done, description=status)
        self.refreshed = time.monotonic()
        return status
