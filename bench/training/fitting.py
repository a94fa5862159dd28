"""The stage of a bias model that needs no encoder."""

import time
from collections.abc import Sequence
from functools import partial

import numpy as np
import safetensors.numpy

from bench.planning.plan import Experiment
from bench.store.provenance import software
from bench.store.stages import Scored, TrainingResult
from methods.bias.fitted import FittedBias
from methods.hooks import visible
from tasks.data import Split


def score_bias(model: FittedBias, weights: bytes, splits: Sequence[Split], kept: Sequence[str]) -> Scored:
    fitted = safetensors.numpy.load(weights)
    return Scored({split.text_digest: model.predict(fitted, visible(model, split.rows, kept)) for split in splits})


def fit_bias(model: FittedBias, experiment: Experiment, *, keep_weights: bool) -> TrainingResult:
    """Its logits on the training rows are out of fold."""
    started, train = time.perf_counter(), experiment.train
    seen = partial(visible, model, kept=experiment.data.task.keep_columns)
    fitted, out_of_fold = model.fit_rows(seen(train.rows), len(experiment.data.task.labels))
    logits = {split.text_digest: model.predict(fitted, seen(split.rows)) for split in experiment.scored_sets}
    logits[train.text_digest] = {model.head: out_of_fold.astype(np.float32)}
    seconds = {"training": round(time.perf_counter() - started, 2)}
    record = {"rows": len(train.rows), "software": software(), "device": "cpu", "seconds": seconds}
    return TrainingResult(logits, {}, record, safetensors.numpy.save(dict(fitted)) if keep_weights else None)
