"""Make rows or arrays from the training rows."""

from bench.planning.stages import Experiment
from bench.stages.job import Job, Progress, Report
from bench.store.results import GeneratedRows
from methods import Generation, hooks
from methods.text.progress import listener


def run(generation: Generation, job: Job, experiment: Experiment, report: Report) -> GeneratedRows:
    listener.set(lambda share: report(Progress(share, {})))
    made = hooks.generate(generation, experiment.train.rows, experiment.data.task, job.stage.seed)
    return GeneratedRows(made.rows, made.arrays, remark=made.note)
