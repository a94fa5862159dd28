"""The `run` command."""

from dataclasses import replace
from typing import Annotated, Literal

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
    context: typer.Context,
    methods: options.Methods = None,
    bias: options.Bias = None,
    task: options.Tasks = None,
    suite: Annotated[str | None, Option(help="clever or cicr: all that the paper's tables need.")] = None,
    also_test: Annotated[
        list[str] | None, Option(help="Add test sets: built-in ones (see list) or data files, separated by commas.")
    ] = None,
    plant: Annotated[
        str | None, Option(help="Plant a cue word that gives the label in this share of the rows: 0.9, or 0.7,0.9.")
    ] = None,
    plant_in: Annotated[Literal["claim", "evidence"] | None, Option(help="Where it goes. Default: claim.")] = None,
    seeds: options.Seeds = 5,
    settings: options.Settings = None,
    tuned: options.Tuned = False,
    keep_weights: Annotated[
        bool, Option("--keep-weights", help="Store the weights, for export and later test sets.")
    ] = False,
    runs_per_gpu: options.RunsPerGpu = 1,
    time_limit: options.TimeLimit = None,
    log: options.Log = None,
    prepare_only: Annotated[bool, Option("--prepare-only", help="Download, read and augment only.")] = False,
    dry_run: options.DryRun = False,
) -> None:
    """Train what is missing, and write the tables. Model and recipe default to the task's."""
    deadline, out, console = options.deadline(time_limit), flags.results_folder(), plain_console()
    if plant is None and plant_in:
        raise InputError("--plant-in says where --plant puts its cue. Give --plant too, such as --plant 0.9.")
    if plant is not None and (suite or also_test):
        raise InputError(
            f"--plant makes its own test sets, so it does not go with {'--suite' if suite else '--also-test'}."
        )
    from bench.planning.lists import added_sets
    from bench.planning.planting import parse_strengths, planted_experiments
    from bench.planning.request import describe, suite_requests, task_requests
    from bench.report import write_suite_report
    from bench.store.scores import ScoreStore
    from bench.sweep import Sweep
    from bench.tuning.store import with_tuned_settings

    strengths, place = ([], None) if plant is None else (parse_strengths(plant), plant_in or "claim")
    setup = replace(flags.setup(), also_test=added_sets(also_test or []), plant_in=place)
    execution, given = flags.execution(deadline, runs_per_gpu, log), options.given(context)
    if suite is None:
        requests = task_requests(setup, task, methods or [], settings or [], bias or [])
    else:
        requests = suite_requests(setup, suite.lower(), task, methods or [], settings or [], bias or [])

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
        choices = with_tuned_settings(request.choices, experiment, out, console, given) if tuned else request.choices
        tables = planted_experiments(experiment, choices, strengths, place) if place else [(experiment, choices)]
        sweeps += [Sweep(*table, seeds, out, console) for table in tables]

    outcomes = []
    for sweep in sweeps:
        trained = sweep.experiment.data.task
        if len(sweeps) > 1:
            console.print(f"\n{trained.title if place else describe(trained)}", style="bold")
        if dry_run:
            sweep.describe(execution, keep_weights=keep_weights)
        elif prepare_only:
            outcomes.append(sweep.prepare(execution))
        else:
            sweep.record("run", given)
            outcomes.append(sweep.run(execution, keep_weights=keep_weights))
            context.ensure_object(list).append((sweep.protocol, outcomes[-1]))  # for bench.run
    if suite and (protocols := [sweep.protocol for sweep in sweeps if sweep.protocol]):
        ScoreStore(out).save_suite(suite.lower(), protocols)
        write_suite_report(out, suite.lower(), protocols, console)
    if prepare_only and not dry_run:
        console.print(f"Downloads and generated rows are in {cache_folder()}")
    status = options.report_outcomes(outcomes, console)
    if not (prepare_only or dry_run) and all(request.task.synthetic for request in requests):
        console.print("\nThese rows are synthetic and say nothing about real data. For the real benchmark:")
        console.print("  python -m bench run --task fever --methods all                  # on a GPU")
        console.print("  python -m bench run --task fever --methods all --preset laptop  # on a CPU")
    raise typer.Exit(status)
