"""The `predict` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench.cli import options
from tasks import InputError
from tasks.files import write_text
from tasks.spec import Columns


def predict(
    folder: Annotated[Path, Argument(help="A folder that export wrote.")],
    file: Annotated[Path, Argument(help="Claims and evidence, in any format that run reads. Labels are not needed.")],
    to: Annotated[Path | None, Option(help="The CSV file to write. Default: standard output.")] = None,
    claim: options.Claim = None,
    evidence: options.Evidence = None,
    method_file: options.MethodFile = None,
    bias_file: Annotated[Path | None, Option(help="The plug-in file that defines its bias model.")] = None,
) -> None:
    """Label new rows with an exported model. Needs no Ray and no network."""
    from bench.export.card import read_card
    from bench.report.csv_files import as_text, render
    from bench.store.own_files import PREDICTIONS, require_ours
    from tasks.own_data import read_unlabelled

    folder, file, to = folder.expanduser(), file.expanduser(), to and to.expanduser()
    card = read_card(folder)
    labels, rows = (
        card.labels,
        [row for row, _ in read_unlabelled(file, Columns(claim, evidence), Columns(*card.columns))],
    )
    if to and to.exists() and (to.is_dir() or to.samefile(file)):
        raise InputError(f"--to {to} is {'a folder' if to.is_dir() else 'the file to read'}. Name a new file.")
    if to:
        require_ours([to], PREDICTIONS, "Name a new file for --to.")
    if empty := [row.id for row in rows if not (row.claim and row.evidence)]:
        typer.echo(f"Note: {len(empty):,} of the rows lack a claim or evidence (first: {empty[0]}).", err=True)
    from bench.export.predictor import Predictor
    from bench.judging.predictions import predicted_labels

    scores = Predictor(folder, method_file, bias_file).scores(rows)
    in_sets = any(row.cluster for row in rows)  # as import --write-set wrote them
    table = render(
        [*(["test_set"] if in_sets else []), "id", "claim", "prediction", *(f"score_{label}" for label in labels)],
        (
            [
                *map(as_text, (*([row.cluster] if in_sets else []), row.id, row.claim, labels[predicted])),
                *(f"{value:.7g}" for value in values),
            ]
            for row, predicted, values in zip(rows, predicted_labels(scores), scores, strict=True)
        ),
    )
    if to:
        write_text(to, table)
        typer.echo(f"Wrote {len(rows):,} predictions to {to}")
    else:
        sys.stdout.write(table)
