"""Fit a bias model that needs no encoder."""

import time
from collections.abc import Sequence

import numpy as np
import safetensors.numpy

from bench.planning.stages import Experiment
from bench.stages.job import Job
from bench.store.provenance import software
from bench.store.results import Scored, StageResult, TrainingResult
from methods.base import Array
from methods.bias.fitted import FittedBias, Parameters
from methods.hooks import visible
from tasks.splits import Split


def run(model: FittedBias, job: Job, experiment: Experiment, splits: Sequence[Split]) -> StageResult:
    """Fit it, or score the `splits` from its kept weights. Its logits on the training rows are out of fold."""
    started, train, task = time.perf_counter(), experiment.train, experiment.data.task

    def predict(fitted: Parameters, sets: Sequence[Split]) -> dict[str, dict[str, Array]]:
        return {
            split.text_digest: model.predict(fitted, visible(model, split.rows, task.keep_columns)) for split in sets
        }

    if job.only_score and job.weights:
        return Scored(predict(safetensors.numpy.load(job.weights), splits))
    fitted, out_of_fold = model.fit_rows(visible(model, train.rows, task.keep_columns), len(task.labels))
    logits = predict(fitted, experiment.scored_sets) | {train.text_digest: {model.head: out_of_fold.astype(np.float32)}}
    seconds = {"training": round(time.perf_counter() - started, 2)}
    record = {"rows": len(train.rows), "software": software(), "device": "cpu", "seconds": seconds}
    return TrainingResult(logits, {}, record, safetensors.numpy.save(dict(fitted)) if job.keep_weights else None)
