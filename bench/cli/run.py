"""The `run` command."""

from typing import Annotated

import typer
from typer import Option

from bench.cli import options
from bench.cli.console import plain_console
from tasks import InputError
from tasks.files import cache_folder
from tasks.network import NotFetched


@options.trains
def run(
    flags: options.TrainingFlags,
    methods: options.Methods = None,
    bias: options.Bias = None,
    task: options.Tasks = None,
    suite: Annotated[str | None, Option(help="clever or cicr: all that the paper's tables need.")] = None,
    seeds: options.Seeds = 5,
    settings: options.Settings = None,
    tuned: options.Tuned = False,
    keep_weights: Annotated[bool, Option("--keep-weights", help="Store the trained weights, for export.")] = False,
    runs_per_gpu: options.RunsPerGpu = 1,
    time_limit: options.TimeLimit = None,
    prepare_only: Annotated[bool, Option("--prepare-only", help="Download, read and augment only.")] = False,
    dry_run: options.DryRun = False,
) -> None:
    """Train what is missing, and write the tables. Model and recipe default to the task's."""
    deadline, out, console = options.deadline(time_limit), flags.results_folder(), plain_console()
    from bench.planning.request import describe, suite_requests, task_requests
    from bench.report import require_room, write_suite_report
    from bench.sweep import Sweep
    from bench.tuning.store import with_tuned_settings

    setup = flags.setup()
    if suite is None:
        requests = task_requests(setup, task, methods or [], settings or [], bias or [])
    else:
        requests = suite_requests(setup, suite.lower(), task, methods or [], settings or [], bias or [])

    if not prepare_only:
        tasks = [request.task for request in requests]
        sliced = [one.name for one in tasks if any(split.slices for split in one.test.values())]
        require_room(out, [one.name for one in tasks], suite and suite.lower(), sliced=sliced)

    sweeps, lacking = [], []
    for request in requests:
        try:
            experiment = setup.experiment(request.task, console)
        except NotFetched:
            request.describe_unplanned(seeds, console)
            continue
        except InputError as error:  # some of a paper's data cannot be downloaded
            lacking.append(error)
            if suite is None or task is not None or len(lacking) == len(requests):
                raise lacking[0] from None
            console.print(f"Note: {describe(request.task)} is skipped. {error}")
            continue
        choices = with_tuned_settings(request.choices, experiment, out, console) if tuned else request.choices
        sweeps.append(Sweep(experiment, choices, seeds, out, console))

    execution, outcomes = flags.execution(deadline, runs_per_gpu), []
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
