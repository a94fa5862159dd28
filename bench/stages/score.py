"""Score further sets from a stage's kept weights."""

from dataclasses import replace
from typing import Any

import safetensors.numpy

from bench.stages.fit import predictions
from bench.stages.job import Job, Report, Workplace
from bench.store.results import Scored


def run(method: Any, job: Job, place: Workplace, report: Report) -> Scored:
    assert job.weights is not None
    if job.kind == "fit":
        scored = Scored(predictions(method, safetensors.numpy.load(job.weights), place.splits(job), place))
    else:
        scored = place.runner_for(job).score(method, job.seed, job.weights, place.splits(job))
    return replace(scored, remark="It was scored from its kept weights.")
