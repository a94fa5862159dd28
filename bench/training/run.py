"""One training from start to end: prepare, fit, finish, evaluate."""

import math
import time
from collections.abc import Callable
from functools import cache

import torch

from bench.models.devices import best_device, device_name, uses_bf16
from bench.models.tokens import TokenCache
from bench.planning.plan import Experiment, Schedule
from bench.store.provenance import peak_memory_mb, software
from bench.store.stages import TrainingResult
from bench.training.fast.encoder import Packing
from bench.training.fast.path import FastPath
from bench.training.path import PlainPath
from methods import Method, Needed, Trained, hooks
from tasks.rows import sample

_CURVE_POINTS = 100
_PROOF_ROWS = 32  # at most, since the plain path needs more memory than the fast one


class TrainingRunner:
    """Runs one experiment's trainings in turn, on the fast path unless that proves unfit."""

    def __init__(self, experiment: Experiment, packing: Packing | None, precision: str = "fp32") -> None:
        self.experiment = experiment
        data, recipe, encoder, device = experiment.data, experiment.recipe, experiment.encoder, best_device()
        self.tokens = TokenCache(encoder.tokenizer(), recipe.max_length, data.task.first)
        self.plain = PlainPath(encoder, recipe, len(data.task.labels), self.tokens, device)
        bf16, steps = uses_bf16(precision, device), self._steps(len(data.train.rows), recipe.epochs)
        self.fast = FastPath(self.plain, packing, steps, bf16=bf16) if packing or bf16 else None
        self._notes: list[str] = []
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
        schedule: Schedule | None = None,
    ) -> TrainingResult:
        data, recipe, tokens = self.experiment.data, self.experiment.recipe, self.tokens
        started = time.perf_counter()
        path = self._path(graphs=graphs)
        prepared = hooks.prepare(method, data.train.rows, needed, seed)
        schedule = schedule or Schedule.of(recipe, method.recipe_changes())
        epochs = schedule.epochs
        steps = self._steps(len(prepared.rows), epochs)
        with path.started(method, seed, prepared, graphs=graphs) as (loop, batcher):
            loop.peak_rates = schedule.lr, schedule.head_lr
            batches = batcher.training(prepared, recipe.batch_size, epochs, seed)
            fit_started = time.perf_counter()
            losses = loop.fit(batches, steps, report)
            fit_ended = time.perf_counter()

        model = loop.model
        training_logits = cache(lambda: model.predict(data.train.rows, tokens))
        arrays = hooks.finish(method, Trained(model.network.heads, training_logits), prepared)
        logits = {split.text_digest: model.predict(split.rows, tokens) for split in data.tests.values()}
        if on_training_rows:
            logits[data.train.text_digest] = training_logits()
        pair = next((view.text for view in model.views if view.text in ("pair", "sentences")), None)
        truncated = {"truncated": self._truncated_shares(pair)} if pair else {}

        computed = path.record(loop)
        steps_per_point = math.ceil(steps / _CURVE_POINTS)
        record = {
            "encoder": self.experiment.encoder.name,
            "terms": self.experiment.training_terms | schedule._asdict(),
            "rows": len(prepared.rows),
            "steps": steps,
            "software": software(),
            "device": device_name(model.device) if model.device.type == "cuda" else "cpu",
            "processor": device_name(torch.device("cpu")),
            "threads": torch.get_num_threads(),
            **computed,
            "notes": computed["notes"] + self._notes,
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
        return TrainingResult(logits, arrays, record, model.weights() if keep_weights else None)

    def _path(self, *, graphs: bool) -> PlainPath:
        rows = sample(self.experiment.data.train.rows, min(self.experiment.recipe.batch_size, _PROOF_ROWS))
        if self.fast and (fault := self.fast.fault(rows, graphs=graphs)):
            self._notes.append(f"Training takes the slower plain path, in fp32. The fast path is unfit: {fault}.")
            self.fast = None
        return self.fast or self.plain

    def _steps(self, rows: int, epochs: int) -> int:
        return epochs * math.ceil(rows / self.experiment.recipe.batch_size)

    def _truncated_shares(self, text: str) -> dict[str, float]:
        if text not in self._truncated:
            splits, tokens = (self.experiment.data.train, *self.experiment.data.tests.values()), self.tokens
            self._truncated[text] = {split.text_digest: tokens.truncated_share(split.rows, text) for split in splits}
        return self._truncated[text]
