"""The kinds of stage. Each has a file, whose `run` turns a job into a result to store."""

from collections.abc import Callable
from typing import Any

from bench.stages import fit, generate, score, train
from bench.stages.job import Job, Report, Workplace
from bench.store.results import StageResult

_RUN: dict[str, Callable[[Any, Job, Workplace, Report], StageResult]] = {
    "train": train.run,
    "fit": fit.run,
    "generate": generate.run,
    "score": score.run,
}


def run_stage(work: object, job: Job, place: Workplace, report: Report) -> StageResult:
    return _RUN["score" if job.only_score else job.kind](work, job, place, report)
