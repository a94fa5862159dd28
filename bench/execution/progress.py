"""Show a sweep's progress, with an estimate of the time left."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import mean

import torch
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

from bench.models.cost import TRAINING_FLOPS, weights_per_token
from bench.models.devices import has_bf16
from bench.models.tokens import TokenCache
from bench.planning.plan import Experiment, Stage, uses_encoder
from bench.training.fast.products import best_rate
from methods import Method
from methods.heads import views_of
from tasks.rows import sample

_VIEW_COST = {"pair": 1.0, "evidence": 0.75, "claim": 0.4}
_WITHOUT_AUTOGRAD = 1 / 3
_GENERATION_COST, _SCORING_COST = 0.1, 0.2
_ABOVE_FLOOR = 1.5  # a step's time against that of its matrix products
_SLOW_SECONDS = 3600
_SLOWEST_CORE = 2e10  # FLOP/s


def guessed_cost(stage: Stage) -> float:
    """In baseline trainings. It only has to serve until a stage of the same kind has been timed."""
    if not (isinstance(stage.work, Method) and uses_encoder(stage.work)):
        return _GENERATION_COST
    if stage.schedule and not stage.schedule.epochs:
        return _SCORING_COST
    views = views_of(stage.work.network())
    return sum(_VIEW_COST[view.text] * (1 if view.trains_encoder else _WITHOUT_AUTOGRAD) for view in views)


def slow_sweep_note(experiment: Experiment, stages: Sequence[Stage], cores: int) -> str:
    """For a sweep without a GPU in which one training alone takes over an hour of a core: how long, and what else."""
    recipe, rows, cpu = experiment.recipe, experiment.data.train.rows, torch.device("cpu")
    flops_per_token = _ABOVE_FLOOR * TRAINING_FLOPS * weights_per_token(experiment.encoder.config) * recipe.epochs
    if not (cost := sum(guessed_cost(stage) for stage in stages if uses_encoder(stage.work))):
        return ""
    if flops_per_token * len(rows) * recipe.max_length < _SLOW_SECONDS * _SLOWEST_CORE:  # not worth measuring
        return ""
    tokens = TokenCache(experiment.encoder.tokenizer(), recipe.max_length, experiment.data.task.first)
    length = mean(example.shape[1] for example in tokens.of(sample(rows, 500), "pair"))
    seconds = flops_per_token * len(rows) * length / best_rate(cpu, bf16=has_bf16(cpu))
    if seconds < _SLOW_SECONDS:
        return ""
    return (
        f"There is no GPU, so this will take about {duration(seconds * cost / cores)}: "
        f"a training takes {duration(seconds)} on one core. For real results on a CPU, add --preset laptop."
    )


class Estimate:
    def __init__(self, stages: Sequence[Stage], slots: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.slots, self.clock = slots, clock
        self.kind_of = {stage.key: stage.kind for stage in stages}  # only those still to end
        self.cost = {stage.kind: guessed_cost(stage) for stage in stages}
        self.training_kinds = {stage.kind for stage in stages if uses_encoder(stage.work)}
        self.running: dict[str, tuple[float, float]] = {}  # when it started, and the share done
        self.timed: defaultdict[str, list[float]] = defaultdict(list)

    def start(self, key: str) -> None:
        self.running[key] = self.clock(), 0.0

    def advance(self, key: str, share: float) -> None:
        self.running[key] = self.running[key][0], share

    def finish(self, key: str) -> float:
        seconds = self.clock() - self.running[key][0]
        self.timed[self.kind_of[key]].append(seconds)
        self.drop(key)
        return seconds

    def drop(self, key: str) -> None:
        self.running.pop(key, None)
        del self.kind_of[key]

    def seconds_left(self) -> float | None:
        # A kind's latest time is its best guide: the first includes a worker's start and the tokenising.
        usual = {kind: times[-1] for kind, times in self.timed.items()}
        for key, (started, share) in self.running.items():
            if share > 0:
                usual.setdefault(self.kind_of[key], (self.clock() - started) / share)
        rates = [seconds / self.cost[kind] for kind, seconds in usual.items() if kind in self.training_kinds]
        if not rates:
            return None
        rate = mean(rates)
        left = [
            usual.get(kind, rate * self.cost[kind]) * (1 - self.running.get(key, (0, 0))[1])
            for key, kind in self.kind_of.items()
        ]
        return max([sum(left) / self.slots, *left])


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 3 * 86400 else f"{seconds / 86400:.0f} days"


class Display:
    """A line for each stage that ends and, on a terminal, a bar for the sweep and for each running stage."""

    def __init__(self, stages: Sequence[Stage], slots: Callable[[], int], console: Console) -> None:
        self.estimate, self.total, self.console = Estimate(stages, slots()), len(stages), console
        self.slots = slots  # nodes come and go
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        self.bars = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self.sweep = self.bars.add_task("Starting", total=self.total)
        self.bar_of: dict[str, TaskID] = {}
        self.refreshed = 0.0
        self.noted: set[str] = set()

    def note(self, text: str) -> None:
        if text not in self.noted:
            self.noted.add(text)
            self.console.print(f"Note: {text}")

    def started(self, stage: Stage) -> None:
        self.estimate.start(stage.key)
        self.bar_of[stage.key] = self.bars.add_task(f"  {stage}", total=1 if uses_encoder(stage.work) else None)

    def advanced(self, key: str, share: float) -> None:
        if key in self.bar_of:
            self.estimate.advance(key, share)
            self.bars.update(self.bar_of[key], completed=share)
            if time.monotonic() > self.refreshed + 1:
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
        self.console.print(f"[{self._refresh()}] {stage} {how}")

    def _refresh(self) -> str:
        self.estimate.slots = self.slots()
        done, left = self.total - len(self.estimate.kind_of), self.estimate.seconds_left()
        status = f"{done}/{self.total}" + (f", about {duration(left)} left" if left else "")
        self.bars.update(self.sweep, completed=done, description=status)
        self.refreshed = time.monotonic()
        return status
