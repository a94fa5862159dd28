"""The `export` command."""

import math
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench.cli import options
from bench.cli.console import plain_console


@options.resumable()
def export(
    method: Annotated[str, Argument(help="A row's name, such as poe or 'clever[alpha=0.7]', or a plug-in file.")],
    to: Annotated[Path | None, Option(help="The folder to write. Default: one in OUT/<task>/models/.")] = None,
    seed: Annotated[int, Option(min=1, max=options.MOST_SEEDS, help="Which seed's model.")] = 1,
    task: Annotated[str | None, Option(help="As for run. Default: the task last run, if it is built in.")] = None,
    out: options.Out = Path("results"),
    data_dir: options.DataDir = None,
    claim: options.Claim = None,
    evidence: options.Evidence = None,
    label: options.Label = None,
    group: options.Group = None,
    model: options.Model = None,
    preset: options.Preset = None,
    max_train: options.MaxTrain = None,
    max_test: options.MaxTest = None,
    epochs: options.Epochs = None,
    lr: options.Lr = None,
    head_lr: options.HeadLr = None,
    batch_size: options.BatchSize = None,
    architecture: options.Architecture = None,
    settings: options.Settings = None,
    tuned: options.Tuned = False,
    method_file: options.MethodFile = None,
    address: options.Address = None,
    executor: options.Executor = options.ExecutorName.RAY,
    precision: options.Precision = options.PrecisionName.AUTO,
    threads: options.Threads = 1,
) -> None:
    """Write a method's trained model as a folder. Model and recipe default to those of the task's latest table."""
    out, console = options.results_folder(out), plain_console()
    from bench.execution.launch import Execution
    from bench.export.check import compare_with_table, other_rows
    from bench.export.predictor import Predictor
    from bench.export.selection import select_experiment, select_method
    from bench.export.writer import require_replaceable, write_export
    from bench.planning.request import Setup
    from bench.store.formats import slug
    from bench.sweep import Sweep
    from bench.tuning.store import with_tuned_settings
    from tasks.spec import Columns

    recipe = options.recipe(model, epochs, lr, head_lr, batch_size, architecture)
    choice = select_method(method, method_file, settings or [])
    setup = Setup(data_dir, max_train, recipe, Columns(claim, evidence, label, group), max_test).with_preset(preset)
    experiment, protocol = select_experiment(setup, task, out, console)
    if tuned:
        (choice,) = with_tuned_settings([choice], experiment, out, console)
    name = choice.method.name + choice.method.changes()
    folder = to.expanduser() if to else out / experiment.data.task.name / "models" / f"{slug(name)}-seed{seed}"
    require_replaceable(folder)

    sweep = Sweep(experiment, [choice], seed, out, console)
    trial = sweep.keep_last_seed()
    execution = Execution(executor, math.inf, address, precision=precision, threads=threads)
    outcome = sweep.train(sweep.pending(trial.deciding_trainings), execution)
    if status := options.report_outcomes([outcome], console):
        raise typer.Exit(status)

    card = write_export(experiment, trial, sweep.store, folder)
    console.print(f"Wrote {name}, seed {seed}, to {folder}")
    if not card.trainings:
        console.print("It is a plain classifier, and loads with AutoModelForSequenceClassification too.")
    if protocol:
        console.print(compare_with_table(Predictor(folder), experiment, trial, protocol, out))
        if others := other_rows(name, protocol, out):
            console.print(f"Note: the table also has {', '.join(others)}. To export such a row, give its whole name.")
