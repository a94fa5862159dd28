"""The commands that train: `run`, `tune` and `export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bench.cli import options
from bench.request import MOST_SEEDS, Machine, Request

_MOST_CANDIDATES = 1000


@options.takes_request()
def run(request: Request, machine: Machine) -> None:
    """Train what is missing, and write the tables. Model and recipe default to the task's."""
    from bench.running import run_request

    options.end(run_request(request, machine).outcomes)


@options.takes_request(
    "suite also_test plant plant_in tuned keep_weights prepare_only",
    seeds="Seeds for each candidate. Default: 1.",
    set="Fix a setting, such as poe.beta=1.",
)
def tune(
    request: Request,
    machine: Machine,
    budget: Annotated[int, Option(min=2, max=_MOST_CANDIDATES, help="Candidates to try for each method.")] = 8,
    rule: Annotated[
        str, Option(help="balanced, accuracy, worst-group, or a task's tuning set such as symmetric-dev.")
    ] = "balanced",
) -> None:
    """Choose each method's settings, rate and epochs, with one budget for all and no test labels.

    Then use run --tuned. A rate or a number of epochs that you give as a flag is not searched.
    """
    from bench.tuning.search import tune_request

    options.end(tune_request(request, machine, budget, rule))


@options.takes_request(
    "methods suite also_test plant plant_in seeds runs_per_gpu keep_weights time_limit log prepare_only dry_run",
    task="As for run. Default: the task last run, if it is built in.",
)
def export(
    request: Request,
    machine: Machine,
    method: Annotated[str, Argument(help="A method's name, such as poe or 'clever[alpha=0.7]', or a plug-in file.")],
    to: Annotated[Path | None, Option(help="The folder to write. Default: one in OUT/<task>/models/.")] = None,
    rows: Annotated[
        Path | None, Option(help="Write the rows and weights that it trains on to this .csv or .jsonl, and no model.")
    ] = None,
    seed: Annotated[int, Option(min=1, max=MOST_SEEDS, help="Which seed's model.")] = 1,
    method_file: options.MethodFile = None,
) -> None:
    """Write a method's trained model as a folder. Model and recipe default to those of the task's latest table."""
    from bench.export.exporting import export_request

    options.end([export_request(request, machine, method, seed, to, method_file, rows)])
