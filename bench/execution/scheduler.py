"""Hand stages to an executor in the plan's order, as their needs are met, and store what comes back."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import BaseFileLock

from bench.execution.curves import CurveWriter
from bench.execution.executor import Executor
from bench.execution.progress import Display
from bench.execution.worker import LESS_MEMORY, Failure, Result
from bench.planning.pending import PendingStages
from bench.planning.plan import Plan
from bench.planning.stages import Stage
from bench.stages.job import Job, Progress
from bench.store.locks import release_lock
from bench.store.stages import file_name
from bench.store.sweeps import Journal, State
from bench.training.loop import Curves
from methods import Needed

ATTEMPTS = 3  # of a stage whose worker is lost


@dataclass
class Outcome:
    failures: list[str] = field(default_factory=list)
    not_started: int = 0  # because time ran out


@dataclass
class Scheduler:
    plan: Plan
    pending: PendingStages
    executor: Executor
    display: Display
    journal: Journal | None
    on_stored: Callable[[set[str]], None]  # told the keys that are still unfinished
    curves_folder: Path | None = None  # where TensorBoard's files go, if they are wanted

    def __post_init__(self) -> None:
        self.store, self.outcome = self.plan.store, Outcome()
        self.waiting = {stage.key: stage for stage in self.pending.todo}
        self.unfinished = set(self.waiting)
        self.running: dict[str, tuple[Stage, BaseFileLock]] = {}
        self.attempts: Counter[str] = Counter()
        self.without_graphs: set[str] = set()  # the labels of the stages that broke a capture
        self.met_another_sweep = False
        self.writers: dict[str, CurveWriter] = {}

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
            for writer in self.writers.values():
                writer.close()

    def _start_ready(self) -> None:
        for stage in list(self.waiting.values()):
            if not self.executor.has_room(stage) or any(need.key in self.unfinished for need in stage.needs.values()):
                continue
            if claim := self.store.claim(stage):
                self._start(stage, claim)
            elif not self.met_another_sweep:
                self.met_another_sweep = True
                self.plan.note(f"another sweep is running {stage}. The two share their stages.")

    def _start(self, stage: Stage, claim: BaseFileLock) -> None:
        self.running[stage.key] = self.waiting.pop(stage.key), claim
        if self._is_stored(stage):
            self._stored(stage)
            self.display.stopped(stage, "was run by another sweep.", [stage])
            return
        self.attempts[stage.key] += 1
        self.executor.start(self._job(stage))
        self._mark(stage, "running")
        self.display.started(stage)

    def _advanced(self, key: str, progress: Progress) -> None:
        if key in self.running:
            self.display.advanced(self.running[key][0], progress.share)
            self._log(key, progress.curves)
            if self.journal:
                self.journal.advance(file_name(self.running[key][0]), progress.share)

    def _log(self, key: str, curves: Curves) -> None:
        if self.curves_folder and curves:
            if key not in self.writers:
                self.writers[key] = CurveWriter(self.curves_folder / file_name(self.running[key][0]))
            self.writers[key].write(curves)

    def _end(self, key: str, result: Result) -> None:
        stage, _ = self.running[key]
        if not isinstance(result, Failure):
            self.store.save(stage, result)
            self._log(key, result.curves)
            self._stored(stage)
            self.display.finished(stage, result.remark)
            for note in result.notes:
                self.plan.note(note)
        elif result.moves:
            self.attempts[key] -= 1  # the number of GPUs limits these
            self._start_again(stage, result.cause)
        elif result.broke_capture and self.attempts[key] < ATTEMPTS:
            self.without_graphs.add(stage.label)
            self._start_again(stage, result.cause)
            self.plan.note(f"{stage.label} runs without a CUDA graph from now on, which is slower.")
        elif result.lost and self.attempts[key] < ATTEMPTS:
            self._start_again(stage, result.cause)
        else:
            advice = f", in each of {ATTEMPTS} attempts. If memory was short: {LESS_MEMORY}" if result.lost else ""
            self._failed(stage, result.cause + advice, result.log)

    def _start_again(self, stage: Stage, cause: str) -> None:
        self.waiting = {stage.key: stage} | self.waiting
        self._let_go(stage, "waiting")
        self.display.stopped(stage, f"starts again. {cause}.")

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
        self.display.stopped(stage, f"failed. {cause}.", [stage, *blocked])

    def _let_go(self, stage: Stage, state: State) -> None:
        release_lock(self.running.pop(stage.key)[1])
        if writer := self.writers.pop(stage.key, None):
            writer.close()
        self._mark(stage, state)

    def _mark(self, stage: Stage, state: State) -> None:
        if self.journal:
            self.journal.mark(file_name(stage), state)

    def _is_stored(self, stage: Stage) -> bool:
        """Another sweep may have run it since this one was planned."""
        lacks_weights = stage.key in self.pending.keep_weights and not self.store.has_weights(stage)
        return not lacks_weights and self.store.has(stage, self.pending.sets[stage.key])

    def _job(self, stage: Stage) -> Job:
        key, store, sets = stage.key, self.store, self.pending.sets[stage.key]
        experiment = self.plan.experiment.for_work(stage.work)
        job = Job(replace(stage, needs={}), frozenset(sets))
        if key in self.pending.only_scored:
            lacking = store.lacking(stage, sets)
            return replace(job, weights=store.weights_file(stage).read_bytes(), sets=lacking, only_score=True)
        trainings, held = {name: need for name, need in stage.needs.items() if need.trains}, experiment.validation
        return replace(
            job,
            needed=store.needed(stage.needs, experiment.train.text_digest),
            needed_on_validation=store.needed(trainings, held.text_digest) if held else Needed(),
            weights=store.weights_file(stage.start).read_bytes() if stage.start else None,
            keep_weights=key in self.pending.keep_weights,
            graphs=stage.label not in self.without_graphs,
            log=self.curves_folder is not None,
        )


def _dependants(failed: Stage, waiting: list[Stage]) -> list[Stage]:
    lost = {failed.key}
    for stage in waiting:  # one pass is enough: a stage stands after those it needs
        if any(need.key in lost for need in stage.needs.values()):
            lost.add(stage.key)
    return [stage for stage in waiting if stage.key in lost]
