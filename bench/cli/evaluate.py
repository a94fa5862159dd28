"""The `evaluate` command."""

import json
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from bench.cli import options
from bench.console import plain_console
from bench.request import EVALUATE_KEYWORDS, KEYWORDS, Machine, Request
from bench.wording import printable
from tasks import InputError


@options.takes_request(
    without=" ".join(KEYWORDS.keys() - EVALUATE_KEYWORDS),
    task="A built-in task, a task file, or a data file, whose rows are all test rows.",
    max_length="Tokens that a row may have. Default: the model's own limit.",
    group="A column of rows that belong together, such as a document's id.",
    out="Where the scores and the answer go.",
)
def evaluate(
    request: Request,
    machine: Machine,
    models: Annotated[list[str], Argument(metavar="MODEL...", help="A Hub name, a classifier's folder or an export.")],
    words: Annotated[list[str] | None, Option(help="Suspect words, as the attribute: not,never.")] = None,
    test_set: Annotated[list[str] | None, Option(help="Score only these test sets: a,b.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print a JSON list, for scripts.")] = False,
    fail_below: Annotated[
        float | None, Option(metavar="PERCENT", help="Exit with 1 if --metric is below this on any test set.")
    ] = None,
    metric: Annotated[Literal["accuracy", "auroc", "worst_group"], Option(help="For --fail-below.")] = "accuracy",
    method_file: Annotated[str | None, Option(help="The plug-in file that defines an export's method.")] = None,
    bias_file: Annotated[str | None, Option(help="The plug-in file that defines its bias model.")] = None,
) -> None:
    """Test whether finished models lean on a shortcut. Trains nothing."""
    if fail_below is not None and not 1 <= fail_below <= 100:  # 0.8 would pass every model
        raise InputError(f"--fail-below takes a percentage from 1 to 100, not {fail_below:g}.")
    from bench import evaluating

    asked = evaluating.Options(",".join(words or ()), ",".join(test_set or ()), method_file, bias_file)
    evaluation, folder = evaluating.evaluate(models, request, machine, asked, plain_console(stderr=True))
    if as_json:
        print(json.dumps(evaluation.records, indent=2))
    else:
        evaluation.show(console := plain_console())
        console.print(f"\nWrote evaluation.md, evaluation.json and predictions.csv to {folder}")
    if fail_below is None:
        return
    if not (records := [record for record in evaluation.records if record[metric] is not None]):
        raise InputError(f"No test set has a figure for --metric {metric}, so --fail-below cannot be checked.")
    if failed := [record for record in records if record[metric] < fail_below]:
        for record in failed:
            figure = f"{metric} {record[metric]:.2f} on {record['test_set']}"
            typer.echo(printable(f"Failed: {record['model']} has {figure}, below {fail_below:g}."), err=True)
        raise typer.Exit(1)
