"""Train an encoder with a method's heads."""

from dataclasses import replace

from bench.stages.job import Job, Progress, Report, Workplace
from bench.store.results import TrainingResult
from methods import Method
from methods.base import Array


def run(method: Method, job: Job, place: Workplace, report: Report) -> TrainingResult:
    curves: dict[str, Array] = {}
    result = place.runner_for(job).run(
        method,
        job.seed,
        job.needed,
        lambda share: report(Progress(share, dict(curves))),
        place.splits(job),
        keep_weights=job.keep_weights,
        graphs=job.graphs,
        schedule=job.schedule,
        weights=job.weights,
        needed_on_validation=job.needed_on_validation,
        log=curves.update if job.log else None,
    )
    return replace(result, curves=curves)
