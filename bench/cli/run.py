"""The `run` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from bench.cli import options
from bench.cli.console import plain_console
from bench.cli.dry_run import describe_unplanned, offline_in_a_dry_run


@options.resumable()
@offline_in_a_dry_run
def run(
    methods: options.Methods = None,
    task: options.Tasks = None,
    suite: Annotated[str | None, Option(help="clever or cicr: all that the paper's tables need.")] = None,
    seeds: options.Seeds = 5,
    model: options.Model = None,
    data_dir: options.DataDir = None,
    claim: options.Claim = None,
    evidence: options.Evidence = None,
    label: options.Label = None,
    group: options.Group = None,
    out: options.Out = Path("results"),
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
    keep_weights: Annotated[bool, Option("--keep-weights", help="Store the trained weights, for export.")] = False,
    address: options.Address = None,
    runs_per_gpu: options.RunsPerGpu = 1,
    executor: options.Executor = options.ExecutorName.RAY,
    precision: options.Precision = options.PrecisionName.AUTO,
    threads: options.Threads = 1,
    time_limit: options.TimeLimit = None,
    prepare_only: Annotated[bool, Option("--prepare-only", help="Download, read and augment only.")] = False,
    dry_run: options.DryRun = False,
) -> None:
    """Train what is missing, and write the tables. Model and recipe default to the task's."""
    deadline, out, console = options.deadline(time_limit), options.results_folder(out), plain_console()
    from bench.execution.launch import Execution
    from bench.planning.request import Setup, describe, suite_requests, task_requests
    from bench.report import require_room, write_suite_report
    from bench.sweep import Sweep
    from bench.tuning.store import with_tuned_settings
    from tasks import InputError
    from tasks.files import cache_folder
    from tasks.network import NotFetched
    from tasks.spec import Columns

    recipe = options.recipe(model, epochs, lr, head_lr, batch_size, architecture)
    setup = Setup(data_dir, max_train, recipe, Columns(claim, evidence, label, group), max_test).with_preset(preset)
    if suite is None:
        requests = task_requests(setup, task, methods or [], settings or [])
    else:
        requests = suite_requests(setup, suite.lower(), task, methods or [], settings or [])

    if not prepare_only:
        require_room(out, [request.task.name for request in requests], suite and suite.lower())

    sweeps, lacking = [], []
    for request in requests:
        try:
            experiment = setup.experiment(request.task, console)
        except NotFetched:
            describe_unplanned(request, seeds, console)
            continue
        except InputError as error:  # some of a paper's data cannot be downloaded
            lacking.append(error)
            if suite is None or task is not None or len(lacking) == len(requests):
                raise lacking[0] from None
            console.print(f"Note: {describe(request.task)} is skipped. {error}")
            continue
        choices = with_tuned_settings(request.choices, experiment, out, console) if tuned else request.choices
        sweeps.append(Sweep(experiment, choices, seeds, out, console))

    execution, outcomes = Execution(executor, deadline, address, runs_per_gpu, precision, threads), []
    for sweep in sweeps:
        if len(sweeps) > 1:
            console.print(f"\n{describe(sweep.experiment.data.task)}", style="bold")
        if dry_run:
            sweep.describe(keep_weights=keep_weights)
        else:
            outcomes.append(
                sweep.prepare(execution) if prepare_only else sweep.run(execution, keep_weights=keep_weights)
            )
    if suite and (protocols := [sweep.protocol for sweep in sweeps if sweep.protocol]):
        write_suite_report(out, suite.lower(), protocols, console)
    if prepare_only and not dry_run:
        console.print(f"Downloads and generated rows are in {cache_folder()}")
    status = options.report_outcomes(outcomes, console)
    if not (prepare_only or dry_run) and all(request.task.synthetic for request in requests):
        console.print("\nThese rows are synthetic and say nothing about real data. For the real benchmark:")
        console.print("  python -m bench run --task fever --methods all                  # on a GPU")
        console.print("  python -m bench run --task fever --methods all --preset laptop  # on a CPU")
    raise typer.Exit(status)
