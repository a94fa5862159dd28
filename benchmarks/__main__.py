"""python -m benchmarks: a training step against its peers, the generations, and a whole sweep."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from tabulate import tabulate
from typer import Option

from bench.cli import exit_status, options
from bench.console import plain_console
from bench.models.cost import EVALUATION_FLOPS, TRAINING_FLOPS, weights_per_token
from bench.models.devices import device_name, prepare_process, uses_bf16
from bench.models.tokens import TokenCache
from bench.planning.experiments import load_experiment, requested_task
from bench.planning.presets import LAPTOP
from bench.planning.stages import Experiment
from bench.request import Request
from bench.training.fast.encoder import inspect_encoder
from bench.training.fast.products import best_rate
from benchmarks.contenders import Contenders
from benchmarks.steps import peak_bytes, step_seconds, time_evaluation
from methods.eda import EdaRows
from methods.pretrained.devices import best_device
from methods.rew import RewWeights
from tasks import InputError

app = typer.Typer(add_completion=False, rich_markup_mode=None)


class Part(StrEnum):
    STEPS, GENERATIONS, COMMANDS = "steps", "generations", "commands"


@app.command()
def speed(
    only: Annotated[list[Part] | None, Option(help="Run this part. May be repeated.")] = None,
    task: Annotated[str, Option(help="Whose training rows to use.")] = "fever",
    data_dir: options.DataDir = None,
    model: Annotated[str | None, Option(help="The encoder: the task's, or on a CPU the laptop preset's.")] = None,
    max_train: Annotated[int | None, Option(min=1, help="The rows to draw from: all, or on a CPU 4,000.")] = None,
    steps: Annotated[int | None, Option(min=1, help="Timed steps in a round: 100, or on a CPU 4.")] = None,
    rounds: Annotated[int, Option(min=1, help="How often each contender has its turn.")] = 5,
    precision: options.Precision = "auto",
    compiled_peer: Annotated[bool | None, Option(help="Time a compiled Trainer too. Default: on a GPU.")] = None,
    sweep: Annotated[str, Option(help="The flags of the timed run.")] = "--methods poe,cicr-sum --seeds 1",
) -> None:
    """Time a training step against its peers, the generations, and a whole sweep."""
    prepare_process(threads=1)
    parts, on_gpu = set(only or Part), best_device().type == "cuda"
    if not on_gpu:
        model, max_train = model or LAPTOP.model, max_train or LAPTOP.max_train
    if parts != {Part.COMMANDS}:
        request = Request(model=model, data_dir=data_dir, max_train=max_train, architecture="cls")
        experiment = load_experiment(request, requested_task(request, task), plain_console())
    if Part.STEPS in parts:
        compiled_peer = on_gpu if compiled_peer is None else compiled_peer
        _steps(experiment, steps or (100 if on_gpu else 4), rounds, precision, compiled_peer)
    if Part.GENERATIONS in parts:
        rows = experiment.data.whole_train
        for generation in (EdaRows(), RewWeights()):
            seconds = _timed(partial(generation.generate, rows, experiment.data.task, 1))
            print(f"{generation.name} for {len(rows):,} rows: {seconds:.2f} s", flush=True)
    if Part.COMMANDS in parts:
        _commands(sweep, data_dir)


def main(arguments: Sequence[str]) -> int:
    return exit_status(arguments or ["--task", "fever"], app)  # without any, it would show its help


def _steps(experiment: Experiment, steps: int, rounds: int, precision: str, compiled_peer: bool) -> None:
    if not find_spec("accelerate"):
        raise InputError("transformers.Trainer needs accelerate. Run: pip install accelerate")
    data, recipe, encoder, device = experiment.data, experiment.recipe, experiment.encoder, best_device()
    if steps * recipe.batch_size > len(data.train.rows):
        raise InputError(f"{len(data.train.rows):,} rows do not fill {steps} batches. Lower --steps.")
    packing = inspect_encoder(encoder, recipe.max_length).packing
    tokens = TokenCache(encoder.tokenizer(), recipe.max_length, data.task.first, recipe.claim_length)
    for text in ("pair", "claim", "evidence"):
        tokens.of(data.train.rows, text)
    contenders = Contenders(experiment, packing, device, uses_bf16(precision, device), tokens)

    hardware = device_name(device) + (", one thread" if device.type == "cpu" else "")
    precision = "bf16" if contenders.bf16 else "fp32"
    print(f"\nBatches of {recipe.batch_size} in {precision} on {hardware}, with torch {torch.__version__}.", flush=True)
    by_name, weights = contenders.by_name(compiled_peer=compiled_peer), weights_per_token(encoder.config)
    rates, seconds = [], defaultdict(list)
    for name in [*by_name] * rounds:
        rates.append(best_rate(device, bf16=contenders.bf16))
        seconds[name].append(step_seconds(by_name[name], steps, device))
    evaluation, evaluated = time_evaluation(contenders, 2 * steps * recipe.batch_size, rounds)
    ms = {name: 1000 * np.median(took) for name, took in seconds.items()}
    peaks = {name: peak_bytes(contender, steps, device) / 1e6 for name, contender in by_name.items()}
    lines = [[name, ms[name], ms[name] / ms["ours, bert"], peaks[name]] for name in by_name]
    print(tabulate(lines, ["step", "ms", "ratio", "peak MB"], floatfmt=["", ".1f", ".2f", ",.0f"]))
    trained = sum(example.shape[1] for example, _ in contenders.examples[: steps * recipe.batch_size]) / steps
    print(f"Medians of {rounds} rounds of {steps} steps. The best product ran at {max(rates) / 1e9:,.0f} GFLOP/s.")
    for what, took, flops in (
        (f"Our step, {trained:,.0f} tokens", seconds["ours, bert"], TRAINING_FLOPS * weights * trained),
        (f"Our evaluation, {evaluated:,} tokens", evaluation, EVALUATION_FLOPS * weights * evaluated),
    ):
        least = flops / max(rates)
        best, usual = np.percentile(took, (0, 50)) / least  # the floor is a best case too
        print(f"{what}: {best:.2f} times its floor of {1000 * least:,.1f} ms at best, and {usual:.2f} as the median.")
    print(flush=True)


def _commands(sweep: str, data_dir: Path | None) -> None:
    def command(*arguments: str) -> None:
        ended = subprocess.run([sys.executable, "-m", "bench", *arguments], capture_output=True, text=True)
        if ended.returncode:
            raise InputError(f"bench {shlex.join(arguments)} failed. {ended.stderr.strip()}")

    print(f"--help: {min(_timed(partial(command, '--help')) for _ in range(5)):.2f} s")
    with tempfile.TemporaryDirectory() as out:
        flags = ["--executor", "inline", "--out", out, *(["--data-dir", str(data_dir)] if data_dir else [])]
        wall = _timed(partial(command, "run", *shlex.split(sweep), *flags))
        seconds = [json.loads(path.read_text())["seconds"] for path in Path(out).glob("runs/stages/*/run.json")]
    parts = "training", "evaluation", "setup"  # a bias model without an encoder records only the first
    shares = {part: sum(stage.get(part, 0) for stage in seconds) / wall for part in parts}
    print(f"run {sweep}, inline, {len(seconds)} trainings: {wall:.2f} s")
    print("Of that, training steps {training:.0%}, evaluation {evaluation:.0%}, set-up {setup:.0%}.".format(**shares))


def _timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


if __name__ == "__main__":
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # the memory profiler would announce each start and stop
    # Given several GPUs, Trainer would take a larger batch.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    sys.exit(main(sys.argv[1:]))
