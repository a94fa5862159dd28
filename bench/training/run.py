"""One training from start to end: prepare, fit, finish, evaluate."""

import math
import time
from collections.abc import Callable
from functools import cache

import torch

from bench import hooks
from bench.plan import Experiment
from bench.provenance import peak_memory_mb, software
from bench.store.stages import Training
from bench.training.devices import best_device, device_name, uses_bf16
from bench.training.encoder import Packing
from bench.training.tokens import TokenCache
from bench.training.trainers import Trainers
from methods import Method, Needed, Trained
from tasks.rows import sample

_CURVE_POINTS = 100
_PROOF_ROWS = 32  # at most, since the plain path needs more memory than the fast one


class Trainings:
    """Runs one experiment's trainings in turn."""

    def __init__(self, experiment: Experiment, packing: Packing | None, precision: str = "fp32") -> None:
        self.experiment = experiment
        data, recipe, encoder = experiment.data, experiment.recipe, experiment.encoder
        tokens = TokenCache(encoder.tokenizer(), recipe.max_length, data.task.first)
        steps = self._steps(len(data.train.rows))
        device, classes = best_device(), len(data.task.labels)
        self.trainers = Trainers(encoder, packing, recipe, classes, tokens, steps, device, uses_bf16(precision, device))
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
        graphs: bool = True,
    ) -> Training:
        data, recipe, tokens = self.experiment.data, self.experiment.recipe, self.trainers.tokens
        started = time.perf_counter()
        self.trainers.prove(sample(data.train.rows, min(recipe.batch_size, _PROOF_ROWS)), graphs=graphs)
        prepared = hooks.prepare(method, data.train.rows, needed, seed)
        steps = self._steps(len(prepared.rows))
        with self.trainers.started(method, seed, prepared, graphs=graphs) as (trainer, batcher):
            batches = batcher.training(prepared, recipe.batch_size, recipe.epochs, seed)
            fit_started = time.perf_counter()
            losses = trainer.fit(batches, steps, report)
            fit_ended = time.perf_counter()

        model = trainer.model
        training_logits = cache(lambda: model.predict(data.train.rows, tokens))
        arrays = hooks.finish(method, Trained(model.network.heads, training_logits), prepared)
        logits = {split.text_digest: model.predict(split.rows, tokens) for split in data.tests.values()}
        if on_training_rows:
            logits[data.train.text_digest] = training_logits()
        pair = next((view.text for view in model.views if view.text in ("pair", "sentences")), None)
        truncated = {"truncated": self._truncated_shares(pair)} if pair else {}

        notes = self.trainers.notes(trainer)
        if reason := self.trainers.fallback:
            notes.append(f"Training takes the plain path in fp32, which is slower. The fast path is unfit: {reason}.")
        steps_per_point = math.ceil(steps / _CURVE_POINTS)
        record = {
            "encoder": self.experiment.encoder.name,
            "terms": self.experiment.training_terms,
            "rows": len(prepared.rows),
            "steps": steps,
            "software": software(),
            "path": "fast" if batcher.packed else "plain",
            "device": device_name(model.device) if model.device.type == "cuda" else "cpu",
            "processor": device_name(torch.device("cpu")),
            "threads": torch.get_num_threads(),
            "products": model.encoder.products,
            "precision": "bf16" if model.bf16 else "fp32",
            "packed": batcher.packed,
            "cuda_graphs": bool(trainer.graphs and not trainer.graphs.obstacle),
            "notes": notes,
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
