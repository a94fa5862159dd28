"""The stage of a bias model that needs no encoder."""

import time

import numpy as np
import safetensors.numpy

from bench.store.provenance import software
from bench.store.stages import TrainingResult
from methods.bias.fitted import FittedBias
from tasks.data import TaskData


def fit_bias(model: FittedBias, data: TaskData, *, keep_weights: bool) -> TrainingResult:
    """Its logits on the training rows are out of fold."""
    started = time.perf_counter()
    fitted, out_of_fold = model.fit_rows(data.train.rows, len(data.task.labels))
    logits = {split.text_digest: model.predict(fitted, split.rows) for split in data.tests.values()}
    logits[data.train.text_digest] = {model.head: out_of_fold.astype(np.float32)}
    seconds = {"training": round(time.perf_counter() - started, 2)}
    record = {"rows": len(data.train.rows), "software": software(), "device": "cpu", "seconds": seconds}
    return TrainingResult(logits, {}, record, safetensors.numpy.save(dict(fitted)) if keep_weights else None)
