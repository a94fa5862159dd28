"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench.cli import options
from bench.cli.console import plain_console


@options.trains
def export(
    flags: options.TrainingFlags,
    method: Annotated[str, Argument(help="A row's name, such as poe or 'clever[alpha=0.7]', or a plug-in file.")],
    to: Annotated[Path | None, Option(help="The folder to write. Default: one in OUT/<task>/models/.")] = None,
    seed: Annotated[int, Option(min=1, max=options.MOST_SEEDS, help="Which seed's model.")] = 1,
    task: Annotated[str | None, Option(help="As for run. Default: the task last run, if it is built in.")] = None,
    bias: options.Bias = None,
    settings: options.Settings = None,
    tuned: options.Tuned = False,
    method_file: options.MethodFile = None,
) -> None:
    """Write a method's trained model as a folder. Model and recipe default to those of the task's latest table."""
    out, console = flags.results_folder(), plain_console()
    from bench.export.check import compare_with_table, other_rows
    from bench.export.predictor import Predictor
    from bench.export.selection import select_experiment, select_method, select_task, with_rows_recipe
    from bench.export.writer import require_replaceable, write_export
    from bench.planning.biases import keeping_columns
    from bench.planning.plan import Schedule
    from bench.store.formats import slug
    from bench.sweep import Sweep
    from bench.tuning.store import with_tuned_settings

    setup = flags.setup()
    loaded = select_task(setup, task, out)
    choice = select_method(method, method_file, settings or [], bias or [], loaded)
    experiment, protocol = select_experiment(setup, keeping_columns(loaded, [choice]), out, console)
    if tuned:
        given = [name for name in Schedule._fields if getattr(flags, name) is not None]
        (choice,) = with_tuned_settings([choice], experiment, out, console, given)
    elif protocol:
        choice = with_rows_recipe(choice, protocol, out)
    name = choice.method.name + choice.method.changes()
    folder = to.expanduser() if to else out / experiment.data.task.name / "models" / f"{slug(name)}-seed{seed}"
    require_replaceable(folder)

    sweep = Sweep(experiment, [choice], seed, out, console)
    trial = sweep.keep_last_seed()
    outcome = sweep.train(sweep.pending(trial.deciding_trainings), flags.execution())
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
