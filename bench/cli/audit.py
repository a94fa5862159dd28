"""The `audit` command."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench.cli import options
from bench.console import plain_console
from tasks import InputError
from tasks.spec import Columns


def audit(
    task: Annotated[str, Argument(metavar="DATA", help="A data file, a task file, a built-in task or hf:OWNER/NAME.")],
    claim: options.Claim = None,
    evidence: options.Evidence = None,
    label: options.Label = None,
    group: options.Group = None,
    text: options.Text = None,
    attribute: options.Attribute = None,
    data_dir: options.DataDir = None,
    rows: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write each row to this CSV, with its bias probability, a weight and its faults."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object, for scripts.")] = False,
    fail_above: Annotated[
        float | None,
        Option(metavar="STRENGTH", help="Exit with 1 if a shortcut is stronger than this. From 20, it is strong."),
    ] = None,
) -> None:
    """Grade the data's shortcuts, and list give-away phrases, duplicates and leaks. Needs no GPU and no model."""
    from tasks.loading import load_task

    if fail_above is not None and not 0 <= fail_above < math.inf:
        raise InputError(f"--fail-above takes a strength of 0 or more, not {fail_above:g}.")
    columns = Columns(claim, evidence, label, group, text, attribute)
    spec = load_task(task, columns)

    from bench.audit import audit_task
    from bench.audit.rows_file import write_rows
    from bench.audit.terminal import audit_lines
    from bench.audit.verdict import judge
    from bench.store.spreadsheets import require_rows_file

    folder, rows = data_dir and data_dir.expanduser(), rows and rows.expanduser()
    if rows:
        require_rows_file(rows, [".csv"], spec, folder)
    result, examined = audit_task(spec, folder, each_row=bool(rows))
    given = {**columns._asdict(), "data-dir": data_dir}
    flags = [part for flag, value in given.items() if value for part in (f"--{flag}", str(value))]
    verdict = judge(result, examined, task, flags)
    if rows:
        model = max(verdict.bias, key=result.strengths.__getitem__, default=examined.simplest_bias)
        for note in write_rows(rows, result, examined, model):
            typer.echo(note, err=True)
    if as_json:
        found = asdict(verdict) | asdict(result)
        found["shared_evidence"] = None  # documented, so scripts may read it
        probes = dict.fromkeys(("claim", "evidence", "words", "overlap", "attribute")) | found.pop("probes")
        print(json.dumps(found | {f"{name}_only": probe for name, probe in probes.items()}, indent=2))
    else:
        plain_console().print("\n".join(audit_lines(result, verdict)))
    name, strength = max(result.strengths.items(), key=lambda pair: pair[1], default=("", 0))
    if fail_above is not None and strength > fail_above:
        typer.echo(f"Failed: the {name}-only shortcut has a strength of {strength:g}, above {fail_above:g}.", err=True)
        raise typer.Exit(1)
