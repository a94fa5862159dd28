"""python -m bench.speed: a training step against its peers, the generations, and a whole sweep."""

import argparse
import json
import os
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from tabulate import tabulate

from bench.cli.console import plain_console
from bench.models.cost import EVALUATION_FLOPS, TRAINING_FLOPS, weights_per_token
from bench.models.devices import best_device, device_name, prepare_process, uses_bf16
from bench.models.tokens import TokenCache
from bench.planning.plan import Experiment
from bench.planning.presets import PRESETS
from bench.planning.request import Setup
from bench.speed.contenders import Contenders
from bench.speed.steps import time_evaluation, time_steps
from bench.training.fast.encoder import inspect_encoder
from bench.training.fast.products import best_rate
from methods import Unavailable
from methods.eda import EdaRows
from methods.rew import RewWeights
from tasks import InputError
from tasks.data import TaskData

_PARTS = ("steps", "generations", "commands")
_DEFAULTS: dict[str, dict[str, object]] = {
    "cpu": {"model": PRESETS["laptop"].recipe["model"], "max_train": 4000, "steps": 4, "compiled_peer": False},
    "cuda": {"steps": 100, "compiled_peer": True},
}


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    prepare_process(threads=1)
    parts = options.only or _PARTS
    try:
        if {"steps", "generations"} & set(parts):
            recipe = {"architecture": "cls"} | ({"model": options.model} if options.model else {})
            setup = Setup(options.data_dir, options.max_train, recipe)
            experiment = setup.experiment(setup.task(options.task), plain_console())
        if "steps" in parts:
            _steps(experiment, options)
        if "generations" in parts:
            _generations(experiment.data)
        if "commands" in parts:
            _commands(options.sweep, options.data_dir)
    except InputError as error:
        print("Error:", error, file=sys.stderr)
        return 2
    return 0


def _parser() -> argparse.ArgumentParser:
    def positive(text: str) -> int:
        if int(text) < 1:
            raise ValueError
        return int(text)

    parser = argparse.ArgumentParser("python -m bench.speed", description=__doc__.partition(": ")[2])
    add = parser.add_argument
    add("--only", action="append", choices=_PARTS, help="Run this part. May be repeated.")
    add("--task", default="fever", help="Whose training rows to use (fever).")
    add("--data-dir", type=Path, help="The folder that holds the task's files, or its parent.")
    add("--model", help="The encoder (the task's, or on a CPU the laptop preset's).")
    add("--max-train", type=positive, help="The rows that steps draw from (all, or on a CPU 4,000).")
    add("--steps", type=positive, help="Timed steps in a round (100, or on a CPU 4).")
    add("--rounds", type=positive, default=5, help="How often each contender has its turn (5).")
    add("--precision", choices=("auto", "fp32", "bf16"), default="auto", help="Ours and Trainer's (auto).")
    add("--compiled-peer", action=argparse.BooleanOptionalAction, help="Time a compiled Trainer too (on a GPU).")
    add("--sweep", default="--methods poe,cicr-sum --seeds 1", help="The flags of the timed run (%(default)s).")
    parser.set_defaults(**_DEFAULTS[best_device().type])
    return parser


def _steps(experiment: Experiment, options: argparse.Namespace) -> None:
    if not find_spec("accelerate"):
        raise InputError("transformers.Trainer needs accelerate. Run: pip install accelerate")
    data, recipe, encoder, device = experiment.data, experiment.recipe, experiment.encoder, best_device()
    if options.steps * recipe.batch_size > len(data.train.rows):
        raise InputError(f"{len(data.train.rows):,} rows do not fill {options.steps} batches. Lower --steps.")
    packing = inspect_encoder(encoder, recipe.max_length).packing
    tokens = TokenCache(encoder.tokenizer(), recipe.max_length, data.task.first)
    for text in ("pair", "claim", "evidence"):
        tokens.of(data.train.rows, text)
    contenders = Contenders(experiment, packing, device, uses_bf16(options.precision, device), tokens)

    hardware = device_name(device) + (", one thread" if device.type == "cpu" else "")
    precision = "bf16" if contenders.bf16 else "fp32"
    print(f"\nBatches of {recipe.batch_size} in {precision} on {hardware}, with torch {torch.__version__}.", flush=True)
    steps, rounds, weights, rates = options.steps, options.rounds, weights_per_token(encoder.config), []

    def measure_rate() -> None:
        rates.append(best_rate(device, bf16=contenders.bf16))

    timings = time_steps(contenders.by_name(compiled_peer=options.compiled_peer), measure_rate, device, steps, rounds)
    evaluation, evaluated = time_evaluation(contenders, 2 * steps * recipe.batch_size, rounds)
    medians = {name: np.median(timing.steps, axis=0) for name, timing in timings.items()}
    rows = []
    for name, (_, setup, peak) in timings.items():
        (wall, cpu), ratios = 1000 * medians[name], medians[name] / medians["ours, bert"]
        rows.append([name, wall, ratios[0], cpu, ratios[1], peak / 1e6, setup])
    headers = ["step", "wall ms", "ratio", "CPU ms", "ratio", "peak MB", "set-up s"]
    print(tabulate(rows, headers, floatfmt=["", ".1f", ".2f", ".1f", ".2f", ",.0f", ".1f"]))
    trained = sum(example.shape[1] for example, _ in contenders.examples[: steps * recipe.batch_size]) / steps
    print(f"Medians of {rounds} rounds of {steps} steps. The best product ran at {max(rates) / 1e9:,.0f} GFLOP/s.")
    for what, took, flops in (
        (f"Our step, {trained:,.0f} tokens", timings["ours, bert"].steps, TRAINING_FLOPS * weights * trained),
        (f"Our evaluation, {evaluated:,} tokens", evaluation, EVALUATION_FLOPS * weights * evaluated),
    ):
        least = flops / max(rates)
        ratios = [one.wall / least for one in took]  # the floor is a best case too
        best, usual = min(ratios), np.median(ratios)
        print(f"{what}: {best:.2f} times its floor of {1000 * least:,.1f} ms at best, and {usual:.2f} as the median.")
    print(flush=True)


def _generations(data: TaskData) -> None:
    for generation in (EdaRows(), RewWeights()):
        try:
            took = _timed(partial(generation.generate, data.whole_train, data.task, 1))[1]
        except Unavailable as reason:
            took = f"not timed. {reason}"
        print(f"{generation.name} for {len(data.whole_train):,} rows: {took}", flush=True)


def _commands(sweep: str, data_dir: Path | None) -> None:
    def command(*arguments: str) -> None:
        ended = subprocess.run([sys.executable, "-m", "bench", *arguments], capture_output=True, text=True)
        if ended.returncode:
            raise InputError(f"bench {shlex.join(arguments)} failed. {ended.stderr.strip()}")

    print(f"--help: {min(_timed(partial(command, '--help')) for _ in range(5))[1]}")
    with tempfile.TemporaryDirectory() as out:
        flags = ["--executor", "inline", "--out", out, *(["--data-dir", str(data_dir)] if data_dir else [])]
        wall, took = _timed(partial(command, "run", *shlex.split(sweep), *flags))
        seconds = [json.loads(path.read_text())["seconds"] for path in Path(out).glob("runs/stages/*/run.json")]
    shares = {part: sum(stage[part] for stage in seconds) / wall for part in ("training", "evaluation", "setup")}
    print(f"run {sweep}, inline, {len(seconds)} trainings: {took}")
    print("Of that, training steps {training:.0%}, evaluation {evaluation:.0%}, set-up {setup:.0%}.".format(**shares))


def _timed(work: Callable[[], object]) -> tuple[float, str]:
    """The wall time, and both times in words."""

    def cpu() -> float:
        return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

    started, cpu_started = time.perf_counter(), cpu()
    work()
    wall = time.perf_counter() - started
    return wall, f"{wall:.2f} s, {cpu() - cpu_started:.2f} s of CPU"


if __name__ == "__main__":
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # the memory profiler would announce each start and stop
    # Given several GPUs, Trainer would take a larger batch.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    sys.exit(main(sys.argv[1:]))
