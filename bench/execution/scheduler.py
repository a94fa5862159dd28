"""Hand stages to an executor in the plan's order, as their needs are met, and store what comes back."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import cast

from filelock import BaseFileLock

from bench.execution.executor import Executor
from bench.execution.progress import Display
from bench.execution.worker import LESS_MEMORY, Failure, Job, Result
from bench.planning.plan import PendingStages, Stage
from bench.store.locks import release_lock
from bench.store.stages import StageStore, file_name
from bench.store.sweeps import Journal, State
from methods import Generated, MethodWithBias, Needed
from tasks.data import TaskData

ATTEMPTS = 3  # of a stage whose worker is lost


@dataclass
class Outcome:
    failures: list[str] = field(default_factory=list)
    not_started: int = 0  # because time ran out


@dataclass
class Scheduler:
    pending: PendingStages
    data: TaskData
    store: StageStore
    executor: Executor
    display: Display
    journal: Journal | None
    on_stored: Callable[[set[str]], None]  # told the keys that are still unfinished

    def __post_init__(self) -> None:
        self.outcome = Outcome()
        self.waiting = {stage.key: stage for stage in self.pending.todo}
        self.unfinished = set(self.waiting)
        self.running: dict[str, tuple[Stage, BaseFileLock]] = {}
        self.attempts: Counter[str] = Counter()
        self.without_graphs: set[str] = set()  # the kinds of stage that broke a capture
        self.met_another_sweep = False

    def run(self, deadline: float) -> Outcome:
        """No stage starts after the deadline, which is on the monotonic clock."""
        try:
            while True:
                if in_time := time.monotonic() < deadline:
                    self._start_ready()
                if not (self.running or (self.waiting and in_time)):
                    self.outcome.not_started = len(self.waiting)
                    return self.outcome
                running = [stage for stage, _ in self.running.values()]
                if ended := self.executor.wait(
                    self._advanced, [*running, *self.waiting.values()] if in_time else running
                ):
                    self._end(*ended)
        finally:
            for _, claim in self.running.values():
                release_lock(claim)

    def _start_ready(self) -> None:
        for stage in list(self.waiting.values()):
            if not self.executor.has_room(stage) or any(need.key in self.unfinished for need in stage.needs.values()):
                continue
            if claim := self.store.claim(stage):
                self._start(stage, claim)
            elif not self.met_another_sweep:
                self.met_another_sweep = True
                self.display.note(f"another sweep is running {stage}. The two share their stages.")

    def _start(self, stage: Stage, claim: BaseFileLock) -> None:
        self.running[stage.key] = self.waiting.pop(stage.key), claim
        if self._is_stored(stage):
            self._stored(stage)
            self.display.taken_over(stage)
            return
        self.attempts[stage.key] += 1
        self.executor.start(self._job(stage))
        self._mark(stage, "running")
        self.display.started(stage)

    def _advanced(self, key: str, share: float) -> None:
        if key in self.running:
            self.display.advanced(key, share)
            if self.journal:
                self.journal.advance(file_name(self.running[key][0]), share)

    def _end(self, key: str, result: Result) -> None:
        stage, _ = self.running[key]
        if not isinstance(result, Failure):
            self.store.save(stage, result)
            self._stored(stage)
            self.display.finished(stage, result.note if isinstance(result, Generated) else "")
            for note in [] if isinstance(result, Generated) else cast(list[str], result.record.get("notes", [])):
                self.display.note(note)
        elif result.broke_capture and self.attempts[key] < ATTEMPTS:
            self.without_graphs.add(stage.kind)
            self._start_again(stage, result.cause)
            self.display.note(f"{stage.kind} runs without a CUDA graph from now on, which is slower.")
        elif not result.lost:
            self._failed(stage, result.cause, result.log)
        elif self.attempts[key] < ATTEMPTS:
            self._start_again(stage, result.cause)
        else:
            advice = f"If memory was short: {LESS_MEMORY}"
            self._failed(stage, f"{result.cause}, in each of {ATTEMPTS} attempts. {advice}", result.log)

    def _start_again(self, stage: Stage, cause: str) -> None:
        self.waiting = {stage.key: stage} | self.waiting
        self._let_go(stage, "waiting")
        self.display.lost(stage, cause)

    def _stored(self, stage: Stage) -> None:
        self._let_go(stage, "done")
        self.unfinished.remove(stage.key)
        self.on_stored(self.unfinished)

    def _failed(self, stage: Stage, cause: str, details: str) -> None:
        blocked = _dependants(stage, list(self.waiting.values()))
        for other in blocked:
            del self.waiting[other.key]
        blocks = f" It blocks {', '.join(map(str, blocked))}." if blocked else ""
        log = self.store.save_failure(stage, cause, details)
        self._let_go(stage, "failed")
        self.outcome.failures.append(f"{stage} failed. {cause}.{blocks} Log: {log}")
        self.display.failed(stage, cause, blocked)

    def _let_go(self, stage: Stage, state: State) -> None:
        release_lock(self.running.pop(stage.key)[1])
        self._mark(stage, state)

    def _mark(self, stage: Stage, state: State) -> None:
        if self.journal:
            self.journal.mark(file_name(stage), state)

    def _is_stored(self, stage: Stage) -> bool:
        """Another sweep may have run it since this one was planned."""
        splits = [*self.data.tests.values(), *([self.data.train] if stage.key in self.pending.on_training_rows else [])]
        lacks_weights = stage.key in self.pending.keep_weights and not self.store.weights_file(stage).is_file()
        return not lacks_weights and self.store.has(stage, [split.text_digest for split in splits])

    def _job(self, stage: Stage) -> Job:
        needs, key = stage.needs.items(), stage.key
        needed = Needed(
            {name: self.store.outputs(need, self.data.train.text_digest) for name, need in needs if need.trains},
            {name: self.store.generated(need) for name, need in needs if not need.trains},
        )
        wants = key in self.pending.on_training_rows, key in self.pending.keep_weights
        graphs = stage.kind not in self.without_graphs
        bias = stage.work.bias_model if isinstance(stage.work, MethodWithBias) else None
        return Job(key, stage.work, stage.seed, needed, *wants, graphs, stage.encoder, bias, stage.schedule)


def _dependants(failed: Stage, waiting: list[Stage]) -> list[Stage]:
    lost = {failed.key}
    for stage in waiting:  # one pass is enough: a stage stands after those it needs
        if any(need.key in lost for need in stage.needs.values()):
            lost.add(stage.key)
    return [stage for stage in waiting if stage.key in lost]
