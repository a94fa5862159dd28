"""The `tune` command."""

from typing import Annotated

import typer
from typer import Option

from bench.cli import options
from bench.cli.console import plain_console
from tasks.network import NotFetched

MOST_CANDIDATES = 1000


@options.trains
def tune(
    flags: options.TrainingFlags,
    context: typer.Context,
    methods: options.Methods = None,
    bias: options.Bias = None,
    budget: Annotated[int, Option(min=2, max=MOST_CANDIDATES, help="Candidates to try for each method.")] = 8,
    rule: Annotated[
        str, Option(help="balanced, accuracy, worst-group, or a task's tuning set such as symmetric-dev.")
    ] = "balanced",
    task: options.Tasks = None,
    seeds: Annotated[int, Option(min=1, max=options.MOST_SEEDS, help="Seeds for each candidate.")] = 1,
    settings: Annotated[list[str] | None, Option("--set", help="Fix a setting, such as poe.beta=1.")] = None,
    runs_per_gpu: options.RunsPerGpu = 1,
    time_limit: options.TimeLimit = None,
    log: options.Log = None,
    dry_run: options.DryRun = False,
) -> None:
    """Choose each method's settings, rate and epochs, with one budget for all and no test labels.

    Then use run --tuned. A rate or a number of epochs that you give as a flag is not searched.
    """
    deadline, out, console = options.deadline(time_limit), flags.results_folder(), plain_console()
    from bench.planning.request import task_requests
    from bench.tuning.rules import make_rule
    from bench.tuning.search import Search

    setup, given = flags.setup(), options.given(context)
    execution, searches = flags.execution(deadline, runs_per_gpu, log), []
    for request in task_requests(setup, task, methods or [], settings or [], bias or []):
        notes: list[str] = []
        try:
            experiment = setup.experiment(request.task, console)
            selection = make_rule(rule, experiment, setup.data_dir, notes)
        except NotFetched:
            request.describe_unplanned(seeds, console)
            continue
        for note in notes:
            console.print(f"Note: {note}")
        console.print(f"Candidates are judged by {selection.criterion}.")
        if selection.contaminated:
            console.print(f"Note: it shares rows with {', '.join(selection.contaminated)}, which tables will mark.")
        searches.append(Search(experiment, request.choices, given, selection, budget, seeds, out, execution, console))
    if dry_run:
        for search in searches:
            search.sweep.describe(execution, keep_weights=False)
        return
    for search in searches:
        search.sweep.record("tune", given, search.experiment)
    outcomes = [search.run() for search in searches]
    console.print("\nTo use the chosen settings, add --tuned to a run with the same task, model and recipe.")
    raise typer.Exit(options.report_outcomes(outcomes, console))
