"""Fit a bias model that needs no encoder."""

import time
from collections.abc import Mapping, Sequence

import numpy as np
import safetensors.numpy

from bench.stages.job import Job, Report, Workplace
from bench.store.provenance import software
from bench.store.results import TrainingResult
from methods.base import Array
from methods.bias.fitted import FittedBias
from methods.hooks import visible
from tasks.data import Split


def run(model: FittedBias, job: Job, place: Workplace, report: Report) -> TrainingResult:
    """Its logits on the training rows are out of fold."""
    started, train, task = time.perf_counter(), place.experiment.train, place.experiment.data.task
    fitted, out_of_fold = model.fit_rows(visible(model, train.rows, task.keep_columns), len(task.labels))
    logits = predictions(model, fitted, place.experiment.scored_sets, place)
    logits[train.text_digest] = {model.head: out_of_fold.astype(np.float32)}
    seconds = {"training": round(time.perf_counter() - started, 2)}
    record = {"rows": len(train.rows), "software": software(), "device": "cpu", "seconds": seconds}
    return TrainingResult(logits, {}, record, safetensors.numpy.save(dict(fitted)) if job.keep_weights else None)


def predictions(
    model: FittedBias, fitted: Mapping[str, Array], splits: Sequence[Split], place: Workplace
) -> dict[str, dict[str, Array]]:
    kept = place.experiment.data.task.keep_columns
    return {split.text_digest: model.predict(fitted, visible(model, split.rows, kept)) for split in splits}
