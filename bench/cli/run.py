"""The `run` command."""

import math
import time
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from bench.cli.console import plain_console

MOST_SEEDS = 1000


class Architecture(StrEnum):
    CLS = "cls"
    KERNELGAT = "kernelgat"


class ExecutorName(StrEnum):
    RAY = "ray"
    INLINE = "inline"


def run(
    methods: Annotated[list[str] | None, Option(help="all (the default), or names separated by commas.")] = None,
    task: Annotated[str, Option(help="A built-in task, or the path of a task file.")] = "demo",
    seeds: Annotated[int, Option(min=1, max=MOST_SEEDS, help="Train with seeds 1 to this.")] = 5,
    model: Annotated[str | None, Option(help="A transformers encoder: a Hub id or a folder.")] = None,
    data_dir: Annotated[Path | None, Option(help="The folder that holds the task's files, or its parent.")] = None,
    out: Annotated[Path, Option(help="Where runs and tables go.")] = Path("results"),
    max_train: Annotated[int | None, Option(min=2, help="Train on a fixed random sample of this many rows.")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the training rows.")] = None,
    lr: Annotated[float | None, Option(help="The encoder's learning rate.")] = None,
    head_lr: Annotated[float | None, Option(help="The heads' learning rate. Else the task's, else --lr.")] = None,
    batch_size: Annotated[int | None, Option(help="Rows in a training step.")] = None,
    architecture: Annotated[Architecture | None, Option(help="How claim and evidence are read.")] = None,
    settings: Annotated[list[str] | None, Option("--set", help="Such as poe.alpha=0.5. May be repeated.")] = None,
    address: Annotated[str | None, Option(help="Join the running Ray cluster at this address.")] = None,
    runs_per_gpu: Annotated[int, Option(min=1, max=64, help="How many trainings share one GPU.")] = 1,
    executor: Annotated[ExecutorName, Option(help="inline runs in this process, without Ray.")] = ExecutorName.RAY,
    time_limit: Annotated[float | None, Option(help="Start no new stage after this many minutes.")] = None,
    prepare_only: Annotated[bool, Option("--prepare-only", help="Download, read and augment only.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List what would train and what is stored.")] = False,
) -> None:
    """Train what is missing, and write the tables. Model and recipe default to the task's."""
    started = time.monotonic()
    from tasks import InputError
    from tasks.spec import load_task

    if time_limit is not None and not time_limit > 0:
        raise InputError(f"--time-limit must be above 0 minutes, not {time_limit:g}.")
    spec = load_task(task)
    flags = {"model": model, "epochs": epochs, "lr": lr, "head_lr": head_lr, "batch_size": batch_size}
    flags["architecture"] = architecture and architecture.value
    recipe = replace(spec.recipe, **{name: value for name, value in flags.items() if value is not None})  # type: ignore[arg-type]
    out, data_dir = out.expanduser(), data_dir and data_dir.expanduser()
    if not (nearest := next(filter(Path.exists, [out, *out.absolute().parents]))).is_dir():
        raise InputError(f"--out {out} cannot be a folder, because {nearest} is a file.")

    from bench.execution.launch import Execution
    from bench.plan import Experiment
    from bench.request import choose_methods
    from bench.sweep import Sweep, offer_nltk_data
    from tasks.checkpoints import find_checkpoint
    from tasks.data import load_data
    from tasks.files import cache_folder

    console = plain_console()
    choices = choose_methods(",".join(methods or ["all"]), settings or [], spec)
    encoder = find_checkpoint(recipe.model)
    data = load_data(spec, data_dir, max_train)
    if data_dir:
        offer_nltk_data(data_dir)
    synthetic = " synthetic" * spec.synthetic
    console.print(f"{spec.name}: {len(data.train.rows):,}{synthetic} training rows, encoder {encoder.name}.")
    for note in data.notes:
        console.print(f"Note: {note}")
    sweep = Sweep(Experiment(data, recipe, encoder), choices, seeds, out, console)
    if dry_run:
        sweep.describe()
        return

    execution = Execution(executor, started + 60 * (time_limit or math.inf), address, runs_per_gpu)
    try:
        if prepare_only:
            outcome = sweep.prepare(execution)
            console.print(f"Downloads and generated rows are in {cache_folder()}")
        else:
            outcome = sweep.run(execution)
    except KeyboardInterrupt:
        console.print("\nInterrupted. Finished stages are stored, and the same command runs the rest.")
        raise typer.Exit(130) from None
    if outcome.not_started:
        console.print(f"Time limit reached. Stages not started: {outcome.not_started}. The same command runs the rest.")
    for failure in outcome.failures:
        typer.echo(f"Error: {failure}", err=True)
    if spec.synthetic and not prepare_only:
        console.print("\nThese rows are synthetic and say nothing about real data. For the real benchmark, on a GPU:")
        console.print("  python -m bench run --task fever --methods all")
    raise typer.Exit(1 if outcome.failures else 0)
