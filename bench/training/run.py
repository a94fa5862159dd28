"""One training from start to end: prepare, fit, finish, evaluate."""

import copy
import math
import time
from collections.abc import Callable
from functools import cache

import torch

from bench.plan import Experiment
from bench.provenance import peak_memory_mb, software
from bench.store.stages import Training
from bench.training.encoder import Packing
from bench.training.model import best_device
from bench.training.tokens import TokenCache
from bench.training.trainers import Trainers
from methods import Method, Needed, Trained

_CURVE_POINTS = 100


class Trainings:
    """Runs one experiment's trainings in turn."""

    def __init__(self, experiment: Experiment, packing: Packing | None) -> None:
        self.experiment = experiment
        data, recipe, encoder = experiment.data, experiment.recipe, experiment.encoder
        tokens = TokenCache(encoder.tokenizer(), recipe.max_length, data.task.first)
        steps = self._steps(len(data.train.rows))
        self.trainers = Trainers(encoder, packing, recipe, len(data.task.labels), tokens, steps, best_device())
        self._truncated: dict[str, dict[str, float]] = {}

    def run(
        self,
        method: Method,
        seed: int,
        needed: Needed,
        report: Callable[[float], None],
        *,
        on_training_rows: bool,
        keep_weights: bool = False,
    ) -> Training:
        data, recipe, tokens = self.experiment.data, self.experiment.recipe, self.trainers.tokens
        started = time.perf_counter()
        torch.manual_seed(seed)  # for a `prepare` that draws
        prepared = method.prepare(data.train.rows, needed, seed)
        steps = self._steps(len(prepared.rows))
        with self.trainers.started(method, seed, prepared) as (trainer, batcher):
            batches = batcher.training(prepared, recipe.batch_size, recipe.epochs, seed)
            fit_started = time.perf_counter()
            losses = trainer.fit(batches, steps, report)
            fit_ended = time.perf_counter()

        model = trainer.model
        training_logits = cache(lambda: model.predict(data.train.rows, tokens))
        fitted = {**prepared.arrays, **method.finish(Trained(model.network.heads, training_logits))}
        arrays = copy.deepcopy(fitted)  # they may share memory with heads that the next seed overwrites
        logits = {split.text_digest: model.predict(split.rows, tokens) for split in data.tests.values()}
        if on_training_rows:
            logits[data.train.text_digest] = training_logits()
        pair = next((view.text for view in model.views if view.text in ("pair", "sentences")), None)
        truncated = {"truncated": self._truncated_shares(pair)} if pair else {}

        steps_per_point = math.ceil(steps / _CURVE_POINTS)
        record = {
            "encoder": self.experiment.encoder.name,
            "terms": self.experiment.training_terms,
            "rows": len(prepared.rows),
            "steps": steps,
            "software": software(),
            "device": torch.cuda.get_device_name() if model.device.type == "cuda" else "cpu",
            "precision": "bf16" if model.bf16 else "fp32",
            "packed": batcher.packed,
            "cuda_graphs": bool(trainer.graphs and not trainer.graphs.obstacle),
            "notes": self.trainers.notes(trainer),
            **truncated,
            "seconds": {
                "setup": round(fit_started - started, 2),
                "training": round(fit_ended - fit_started, 2),
                "evaluation": round(time.perf_counter() - fit_ended, 2),
            },
            "worker_peak_memory_mb": peak_memory_mb(),
            "loss_curve": {
                "steps_per_point": steps_per_point,
                "loss": [round(float(part.mean()), 5) for part in losses.split(steps_per_point)],
            },
        }
        return Training(logits, arrays, record, model.weights() if keep_weights else None)

    def _steps(self, rows: int) -> int:
        return self.experiment.recipe.epochs * math.ceil(rows / self.experiment.recipe.batch_size)

    def _truncated_shares(self, text: str) -> dict[str, float]:
        if text not in self._truncated:
            splits, tokens = (self.experiment.data.train, *self.experiment.data.tests.values()), self.trainers.tokens
            self._truncated[text] = {split.text_digest: tokens.truncated_share(split.rows, text) for split in splits}
        return self._truncated[text]
