"""Hand stages to an executor in the agenda's order, as their needs are met, and store what comes back."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from bench.execution.executor import Executor
from bench.execution.progress import Display
from bench.execution.worker import Failure, Job
from bench.plan import Agenda, Stage
from bench.store.stages import StageStore
from methods import Generated, Needed


@dataclass
class Outcome:
    failures: list[str] = field(default_factory=list)
    not_started: int = 0  # because time ran out


@dataclass(frozen=True)
class Scheduler:
    agenda: Agenda
    store: StageStore
    train_text_digest: str
    deadline: float  # on the monotonic clock; no stage starts after it

    def run(self, executor: Executor, display: Display, on_stored: Callable[[set[str]], None]) -> Outcome:
        """`on_stored` is told the keys that are still unfinished."""
        outcome = Outcome()
        waiting = list(self.agenda.todo)
        unfinished = {stage.key for stage in waiting}
        running: dict[str, Stage] = {}
        while True:
            ready = [stage for stage in waiting if not any(need.key in unfinished for need in stage.needs.values())]
            for stage in ready[: executor.slots - len(running)] if time.monotonic() < self.deadline else []:
                waiting.remove(stage)
                running[stage.key] = stage
                executor.start(self._job(stage))
                display.started(stage)
            if not running:
                outcome.not_started = len(waiting)
                return outcome
            key, result = executor.wait(display.advanced)
            stage = running.pop(key)
            if isinstance(result, Failure):
                blocked = _dependants(stage, waiting)
                waiting = [other for other in waiting if other not in blocked]
                blocks = f" It blocks {', '.join(map(str, blocked))}." if blocked else ""
                log = self.store.save_failure(stage, result.log)
                outcome.failures.append(f"{stage} failed. {result.cause}.{blocks} Log: {log}")
                display.failed(stage, result.cause, blocked)
            else:
                self.store.save(stage, result)
                unfinished.remove(key)
                on_stored(unfinished)
                display.finished(stage, result.note if isinstance(result, Generated) else "")

    def _job(self, stage: Stage) -> Job:
        needed = Needed(
            {
                name: self.store.outputs(need, self.train_text_digest)
                for name, need in stage.needs.items()
                if need.trains
            },
            {name: self.store.generated(need) for name, need in stage.needs.items() if not need.trains},
        )
        return Job(stage.key, stage.work, stage.seed, needed, stage.key in self.agenda.on_training_rows)


def _dependants(failed: Stage, waiting: list[Stage]) -> list[Stage]:
    lost = {failed.key}
    for stage in waiting:  # one pass is enough: a stage stands after those it needs
        if any(need.key in lost for need in stage.needs.values()):
            lost.add(stage.key)
    return [stage for stage in waiting if stage.key in lost]
