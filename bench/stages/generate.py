"""Make rows or arrays from the training rows."""

from bench.stages.job import Job, Progress, Report, Workplace
from bench.store.results import GeneratedRows
from methods import Generation, hooks
from methods.text.progress import listener


def run(generation: Generation, job: Job, place: Workplace, report: Report) -> GeneratedRows:
    listener.set(lambda share: report(Progress(share, {})))
    made = hooks.generate(generation, place.experiment.train.rows, place.experiment.data.task, job.seed)
    return GeneratedRows(made.rows, made.arrays, remark=made.note)
