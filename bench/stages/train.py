"""Train an encoder with a method's heads: prepare, fit, finish, evaluate."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import torch

from bench.models.devices import device_name, uses_bf16
from bench.models.model import KnownEncodings, Model
from bench.models.tokens import TokenCache
from bench.planning.stages import Experiment
from bench.request import Machine
from bench.stages.job import Job, Progress, Report
from bench.store.provenance import peak_memory_mb, software
from bench.store.results import Scored, StageResult, TrainingResult
from bench.training.best_epoch import BestEpoch
from bench.training.fast.encoder import Packing
from bench.training.fast.path import FastPath
from bench.training.loop import Loop
from bench.training.path import PlainPath
from methods import Method, Needed, Outputs, Trained, TrainingSet, hooks
from methods.base import Array
from methods.pretrained.devices import best_device
from tasks.rows import sample
from tasks.splits import Split

_CURVE_POINTS = 100
_PROOF_ROWS = 32  # at most, since the plain path needs more memory than the fast one


class TrainingRunner:
    """Runs one experiment's trainings in turn, on the fast path unless that proves unfit."""

    def __init__(
        self, experiment: Experiment, packing: Packing | None, machine: Machine, known: KnownEncodings | None = None
    ) -> None:
        """`known` holds what the model as given has encoded, so that no seed or method computes it again."""
        self.experiment, self._known = experiment, known
        data, recipe, encoder, device = experiment.data, experiment.recipe, experiment.encoder, best_device()
        self.tokens = TokenCache(encoder.tokenizer(), recipe.max_length, data.task.first, recipe.claim_length)
        self.plain = PlainPath(encoder, recipe, len(data.task.labels), self.tokens, device)
        bf16, steps = uses_bf16(machine.precision, device), self._steps(len(data.train.rows), recipe.epochs)
        self.fast = FastPath(self.plain, packing, steps, bf16=bf16) if (packing or bf16) and not machine.plain else None
        self._unproven = self.fast or self.plain  # the proof is of gradients, and costs more than a last layer's fit
        self._notes: list[str] = []
        self._truncated: dict[str, dict[str, float]] = {}

    def run(self, method: Method, job: Job, splits: Sequence[Split], report: Report) -> StageResult:
        """Train, unless the job asks for scores alone, and score the `splits`."""
        seed, schedule, curves = job.stage.seed, job.stage.schedule, dict[str, Array]()
        method = _as_in_key(method)
        if job.only_score:
            return self._score(method, job, splits)
        assert schedule
        experiment, recipe = self.experiment, self.experiment.recipe
        as_given = bool(experiment.encoder.kept_outputs) and not (schedule.epochs or job.weights)
        started, path = time.perf_counter(), self._unproven if as_given else self._path(graphs=job.graphs)
        prepared = hooks.prepare(method, experiment.train.rows, job.needed, seed, experiment.data.task.keep_columns)
        steps = self._steps(len(prepared.rows), schedule.epochs)
        validation = None if "epochs" in method.recipe_changes() else experiment.validation
        # The fast path knows only the words of the rows that it is told of, until the training has ended.
        also_read = [*experiment.train.rows, *validation.rows] if validation else []
        read = replace(prepared, rows=[*prepared.rows, *also_read])
        with path.started(method, seed, read, schedule, graphs=job.graphs, weights=job.weights) as (loop, batcher):
            loop.model.known = self._known if as_given else None
            loop.set_state(hooks.initial_state(method, prepared, schedule.epochs))
            batches, best = batcher.training(prepared, recipe.batch_size, schedule.epochs, seed), None
            if validation:
                decide = partial(self._decide, loop, prepared, seed, validation, job.needed_on_validation)
                best = BestEpoch(loop.model, validation.rows, decide, by_group=bool(method.group_labels))
                batches = best.watch(batches, steps // schedule.epochs)
            fit_started = time.perf_counter()
            log = curves.update if job.log else None
            losses = loop.fit(batches, steps, lambda share: report(Progress(share, dict(curves))), log)
            selection = {"selection": best.restore()} if best else {}
            fit_ended = time.perf_counter()

        arrays = self._finish(loop, prepared, seed)
        logits = self._logits(loop.model, splits)
        record: dict[str, Any] = {
            "encoder": experiment.encoder.name,
            "terms": experiment.training_terms | schedule._asdict(),
            "rows": len(prepared.rows),
            "steps": steps,
            **selection,
            **self._how_computed(path, loop),
            "seconds": {
                "setup": round(fit_started - started, 2),
                "training": round(fit_ended - fit_started, 2),
                "evaluation": round(time.perf_counter() - fit_ended, 2),
            },
            "worker_peak_memory_mb": peak_memory_mb(),
            **({"loss_curve": _loss_curve(losses)} if steps else {}),
        }
        remark = f"Its best epoch was {selection['selection']['epoch']}." if selection else ""
        kept = loop.model.weights() if job.keep_weights else None
        return TrainingResult(logits, arrays, record, kept, remark=remark, notes=record["notes"], curves=curves)

    def _score(self, method: Method, job: Job, splits: Sequence[Split]) -> Scored:
        """The logits of a training that has ended, from its weights."""
        path, data = self._path(graphs=False), TrainingSet(self.experiment.train.rows[:1])
        with path.started(method, job.stage.seed, data, graphs=False, weights=job.weights) as (loop, _):
            model = loop.model
        return Scored(self._logits(model, splits), self._truncated_shares(model, splits))

    def _logits(self, model: Model, splits: Sequence[Split]) -> dict[str, dict[str, Array]]:
        """By the sets' text digests. The test sets go through the model as one, since they share rows."""
        tests = [split for split in splits if split is not self.experiment.train]
        logits = {split.text_digest: model.predict(split.rows, self.tokens) for split in splits if split not in tests}
        joined, start = model.predict([row for split in tests for row in split.rows], self.tokens) if tests else {}, 0
        for split in tests:
            part, start = slice(start, start + len(split.rows)), start + len(split.rows)
            logits[split.text_digest] = {head: values[part] for head, values in joined.items()}
        return logits

    def _finish(self, loop: Loop, prepared: TrainingSet, seed: int) -> dict[str, Array]:
        model = loop.model
        trained = Trained(
            model.network.heads,
            cache(partial(model.predict, self.experiment.train.rows, self.tokens)),
            partial(model.features, prepared.rows, self.tokens),
            prepared.rows,
            {name: values.to("cpu", copy=True).numpy() for name, values in loop.state.items()},
            seed,
        )
        return hooks.finish(loop.method, trained, prepared)

    def _decide(self, loop: Loop, prepared: TrainingSet, seed: int, split: Split, needed: Needed) -> Array:
        """The method's final scores, if its training ended now."""
        arrays, logits = self._finish(loop, prepared, seed), loop.model.predict(split.rows, self.tokens)
        own = Outputs({head: values.astype(float) for head, values in logits.items()}, arrays)
        shape = len(split.rows), len(self.experiment.data.task.labels)
        return hooks.decide(loop.method, own, needed, shape)

    def _how_computed(self, path: PlainPath, loop: Loop) -> dict[str, Any]:
        model, computed = loop.model, path.record(loop)
        data = self.experiment.data
        truncated = self._truncated_shares(model, [data.train, *data.tests.values()])
        return {
            "software": software(),
            "device": device_name(model.device) if model.device.type == "cuda" else "cpu",
            "processor": device_name(torch.device("cpu")),
            "threads": torch.get_num_threads(),
            **computed,
            "notes": computed["notes"] + self._notes,
            **({"truncated": truncated} if truncated else {}),
        }

    def _path(self, *, graphs: bool) -> PlainPath:
        rows = sample(self.experiment.data.train.rows, min(self.experiment.recipe.batch_size, _PROOF_ROWS))
        if self.fast and (fault := self.fast.fault(rows, graphs=graphs)):
            self._notes.append(f"Training takes the slower plain path, in fp32. The fast path is unfit: {fault}.")
            self.fast = None
        return self.fast or self.plain

    def _steps(self, rows: int, epochs: int) -> int:
        return epochs * math.ceil(rows / self.experiment.recipe.batch_size)

    def _truncated_shares(self, model: Model, splits: Sequence[Split]) -> dict[str, float]:
        """By the sets' text digests. Empty for a model that reads only a part of each row."""
        if not (text := next((view.text for view in model.views if view.text in ("pair", "sentences")), None)):
            return {}
        known = self._truncated.setdefault(text, {})
        for split in splits:
            if split.text_digest not in known:
                known[split.text_digest] = self.tokens.truncated_share(split.rows, text)
        return {split.text_digest: known[split.text_digest] for split in splits}


def _as_in_key(method: Method) -> Method:
    """Reset the settings that are for `decide` alone, since one stored training serves all their values."""
    names = method.settings().keys() - method.training_settings().keys()
    return replace(method, **{name: getattr(type(method), name) for name in names}) if names else method


def _loss_curve(losses: torch.Tensor) -> dict[str, object]:
    steps_per_point = math.ceil(len(losses) / _CURVE_POINTS)
    means = [round(float(part.mean()), 5) for part in losses.split(steps_per_point)]
    return {"steps_per_point": steps_per_point, "loss": means}
