"""Estimate a sweep's time before it starts: its stages' arithmetic, at the rate that the device reaches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from statistics import mean
from typing import Any

import torch

from bench.execution.limits import usable_cores
from bench.models.cost import EVALUATION_FLOPS, TRAINING_FLOPS, weights_per_token, width_of
from bench.models.devices import device_name, has_bf16
from bench.planning.pending import PendingStages
from bench.planning.stages import Experiment, Stage
from bench.request import Machine
from bench.training.fast.products import best_rate
from bench.wording import counted
from methods import Generation, Method
from methods.bias.base import WithoutFold
from methods.heads import views_of
from methods.last_layer import LAYER_FOLDS, LastLayerMethod
from methods.pretrained.devices import best_device
from tasks import Row
from tasks.rows import sample

_BYTES_PER_TOKEN, _SPECIAL_TOKENS = 4.2, 3  # near enough for English, and a dry run may lack the tokeniser
_SAMPLED_ROWS = 500
# The width of encoder at which the rest of a step takes as long as its products. Those for a GPU are guesses.
_EVEN_WIDTH = {("cpu", "fp32"): 200, ("cpu", "bf16"): 500, ("cuda", "fp32"): 200, ("cuda", "bf16"): 1500}
_PLAIN_SLOWDOWN = 3
_SLOW_SECONDS = 3600


@dataclass(frozen=True)
class Hardware:
    kind: str  # "cpu" or "cuda"
    name: str
    rates: Mapping[str, float]  # of one GPU or core in FLOP/s, for each precision that it has natively
    count: int = 1  # of the GPUs or cores that work at once


@cache
def measure_hardware(device: torch.device) -> Hardware:
    precisions = ["fp32", "bf16"] if has_bf16(device) else ["fp32"]
    rates = {precision: best_rate(device, bf16=precision == "bf16", quick=True) for precision in precisions}
    return Hardware(device.type, device_name(device), rates)


def local_hardware(machine: Machine) -> Hardware:
    """This machine's, with as many GPUs or cores as the executor would use."""
    hardware, inline = measure_hardware(best_device()), machine.executor == "inline"
    if hardware.kind == "cuda":
        return replace(hardware, count=1 if inline else torch.cuda.device_count())
    return replace(hardware, count=machine.threads * (1 if inline else max(1, usable_cores() // machine.threads)))


def slowdown(config: Mapping[str, Any], kind: str, precision: str) -> float:
    """A step's time on the fast path, against that of its matrix products."""
    return 1 + _EVEN_WIDTH[kind, precision] / width_of(config)


def tokens_in(rows: Sequence[Row], max_length: int) -> dict[str, float]:
    """About how many tokens the rows have in all, for each text that a view can read."""
    sizes = [(len(row.claim.encode()), len(row.evidence_text.encode())) for row in sample(rows, _SAMPLED_ROWS)]
    claims, evidences = zip(*sizes, strict=True)
    pairs = list(map(sum, sizes))
    by_text = {"claim": claims, "no evidence": claims, "evidence": evidences, "pair": pairs, "sentences": pairs}
    return {
        text: len(rows) * mean(min(max_length, _SPECIAL_TOKENS + size / _BYTES_PER_TOKEN) for size in found)
        for text, found in by_text.items()
    }


def _share_of_rows(stage: Stage) -> float:
    """The rows that a training will prepare, for each of the task's."""
    if isinstance(stage.work, WithoutFold):
        return 1 - 1 / stage.work.folds
    if isinstance(stage.work, LastLayerMethod) and not stage.work.trains_on_validation:
        return 1 / LAYER_FOLDS
    return 1 + sum(need.work.added_rows() for need in stage.needs.values() if isinstance(need.work, Generation))


@dataclass(frozen=True)
class Forecast:
    experiment: Experiment
    work: PendingStages
    machine: Machine

    @cached_property
    def flops(self) -> dict[str, float]:
        """The arithmetic of each pending stage, by its key."""
        splits = self.experiment.train, *self.experiment.scored_sets
        tokens = {split.text_digest: tokens_in(split.rows, self.experiment.recipe.max_length) for split in splits}
        known: set[tuple[str, str]] = set()
        return {stage.key: max(1, self._flops(stage, tokens, known)) for stage in self.work.todo}

    def _flops(self, stage: Stage, tokens: Mapping[str, Mapping[str, float]], known: set[tuple[str, str]]) -> float:
        """`known` gains each set and text that a model as given encodes, since a worker does that only once."""
        own, method = self.experiment.for_work(stage.work), stage.work
        if not (stage.schedule and isinstance(method, Method)):
            return len(own.train.rows) * getattr(method, "flops_per_row", Generation.flops_per_row)
        train = (own if own.train.text_digest in tokens else self.experiment).train.text_digest  # `clean` has as many
        scored, passes = [(digest, 1.0) for digest in self.work.sets[stage.key] if digest in tokens], 0.0
        if stage.key not in self.work.only_scored:
            passes = stage.schedule.epochs * _share_of_rows(stage)
            if type(method).finish is not Method.finish:  # most read the training rows again
                scored.append((train, min(1, _share_of_rows(stage))))
            scored += [(own.validation.text_digest, stage.schedule.epochs)] if own.validation else []
        flops, as_given = 0.0, own.encoder.kept_outputs and not (stage.schedule.epochs or stage.start)
        for view in views_of(method.network()):
            flops += (TRAINING_FLOPS if view.trains_encoder else EVALUATION_FLOPS) * passes * tokens[train][view.text]
            for digest, times in scored:
                if not (as_given and (digest, view.text) in known):
                    flops += EVALUATION_FLOPS * times * tokens[digest][view.text]
                known.update([(digest, view.text)] if as_given else [])
        return flops * weights_per_token((stage.encoder or own.encoder).config)

    def seconds(self, hardware: Hardware) -> dict[str, float]:
        """Each stage's time on one GPU or core, by its key."""

        def per_flop(stage: Stage) -> float:
            if not stage.trains:
                return slowdown({}, hardware.kind, "fp32") / hardware.rates["fp32"]
            config, precision = (stage.encoder or self.experiment.encoder).config, self._precision(hardware)
            fast = slowdown(config, hardware.kind, precision) / hardware.rates[precision]
            return fast * (_PLAIN_SLOWDOWN if self.machine.plain else 1)

        return {stage.key: self.flops[stage.key] * per_flop(stage) for stage in self.work.todo}

    def total_seconds(self, hardware: Hardware) -> float:
        """The sweep takes at least as long as its longest stage, however many GPUs or cores there are."""
        seconds, each = self.seconds(hardware).values(), self.machine.threads if hardware.kind == "cpu" else 1
        return max(1, max(seconds) / each, sum(seconds) / hardware.count)

    def in_words(self, hardware: Hardware) -> str:
        seconds, on_cpu = self.seconds(hardware), hardware.kind == "cpu"
        each = self.machine.threads if on_cpu else 1  # the cores or GPUs that one stage takes
        count, longest = min(hardware.count, len(seconds) * each), max(self.work.todo, key=lambda s: seconds[s.key])
        alone = seconds[longest.key] / each
        total = duration(self.total_seconds(hardware))
        where = f"{counted(count, 'CPU core' if on_cpu else 'GPU')} ({hardware.name})"
        words = f"Estimated time: {total} on {where} in {self._precision(hardware)}."
        if on_cpu and alone > _SLOW_SECONDS:
            words += f" Without a GPU, {longest.label} alone takes {duration(alone)}."
            words += "" if self.experiment.preset else " For real results on a CPU, add --preset laptop."
        return words

    def _precision(self, hardware: Hardware) -> str:
        wanted = self.machine.precision != "fp32" and not self.machine.plain
        return "bf16" if wanted and "bf16" in hardware.rates else "fp32"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 3 * 86400 else f"{seconds / 86400:.0f} days"
