"""One training from start to end: prepare, fit, finish, evaluate."""

import math
import time
from collections.abc import Callable, Sequence
from functools import cache

import torch

from bench.plan import Experiment
from bench.provenance import peak_memory_mb, software
from bench.store.stages import Training
from bench.training.batches import Batcher
from bench.training.encoder import Encoder, Packing, load_model
from bench.training.graphs import CudaRecorder
from bench.training.loop import Trainer
from bench.training.model import Model
from bench.training.tokens import TokenCache
from methods import Method, Needed, Trained
from methods.base import Array
from tasks import Row

_CURVE_POINTS = 100
_EVALUATION_BATCH = {"cpu": 64, "cuda": 256}


class Trainings:
    """Runs one experiment's trainings in turn, keeping the tokens between them."""

    def __init__(self, experiment: Experiment, packing: Packing | None) -> None:
        self.experiment, self.packing = experiment, packing
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        tokenizer = experiment.encoder.tokenizer()
        self.tokens = TokenCache(tokenizer, experiment.recipe.max_length, experiment.data.task.first)

    def run(
        self, method: Method, seed: int, needed: Needed, report: Callable[[float], None], *, on_training_rows: bool
    ) -> Training:
        data, recipe = self.experiment.data, self.experiment.recipe
        started = time.perf_counter()
        torch.manual_seed(seed)  # before loading, for an encoder whose pooler was not pretrained
        encoder = Encoder(load_model(self.experiment.encoder), self.packing)
        model = Model(encoder, method.network(), len(data.task.labels), seed, self.device)
        prepared = method.prepare(data.train.rows, needed, seed)
        graphed = self.device.type == "cuda" and self.packing is not None
        batcher = Batcher(self.tokens, model.views, packed=self.packing is not None, few_shapes=graphed)
        batches = batcher.training(prepared, recipe.batch_size, recipe.epochs, seed)
        steps = recipe.epochs * math.ceil(len(prepared.rows) / recipe.batch_size)

        fit_started = time.perf_counter()
        losses = Trainer(model, method, recipe, steps).fit(batches, report, CudaRecorder() if graphed else None)
        fit_ended = time.perf_counter()

        def predict(rows: Sequence[Row]) -> dict[str, Array]:
            return model.predict(batcher.evaluation(rows, _EVALUATION_BATCH[self.device.type]))

        training_logits = cache(lambda: predict(data.train.rows))
        arrays = {**prepared.arrays, **method.finish(Trained(model.network.heads, training_logits))}
        logits = {split.text_digest: predict(split.rows) for split in data.tests.values()}
        if on_training_rows:
            logits[data.train.text_digest] = training_logits()

        steps_per_point = math.ceil(steps / _CURVE_POINTS)
        record = {
            "encoder": self.experiment.encoder.name,
            "terms": self.experiment.training_terms,
            "rows": len(prepared.rows),
            "steps": steps,
            "software": software(),
            "device": torch.cuda.get_device_name() if self.device.type == "cuda" else "cpu",
            "precision": "bf16" if model.bf16 else "fp32",
            "packed": self.packing is not None,
            "cuda_graphs": graphed,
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
        return Training(logits, arrays, record)
