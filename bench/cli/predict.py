"""The `predict` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench.cli import options
from tasks import InputError
from tasks.spec import Columns


def predict(
    folder: Annotated[Path, Argument(help="A folder that export wrote.")],
    file: Annotated[Path, Argument(help="Pairs or single texts, in any format that run reads. Labels are not needed.")],
    to: Annotated[Path | None, Option(help="The CSV file to write. Default: standard output.")] = None,
    claim: options.Claim = None,
    evidence: options.Evidence = None,
    text: Annotated[str | None, Option(help="Its column of texts, for a model of single texts.")] = None,
    method_file: options.MethodFile = None,
    bias_file: Annotated[Path | None, Option(help="The plug-in file that defines its bias model.")] = None,
) -> None:
    """Label new rows with an exported model, keeping their other columns. Needs no Ray and no network."""
    from bench.export.card import read_card
    from bench.store.own_files import write_file
    from tasks.own_data import read_unlabelled

    folder, file, to = folder.expanduser(), file.expanduser(), to and to.expanduser()
    card = read_card(folder)
    rows, records = zip(*read_unlabelled(file, Columns(claim, evidence, text=text), card.trained_on), strict=True)
    if to and to.exists() and (to.is_dir() or to.samefile(file)):
        raise InputError(f"--to {to} is {'a folder' if to.is_dir() else 'the file to read'}. Name a new file.")
    if empty := [row.id for row in rows if not (row.claim and (row.evidence or card.single_text))]:
        lacking = "a text" if card.single_text else "a claim or evidence"
        typer.echo(f"Note: {len(empty):,} of the rows lack {lacking} (first: {empty[0]}).", err=True)
    from bench.export.prediction_table import prediction_table
    from bench.export.predictor import Predictor

    predictor = Predictor(folder, method_file, bias_file)
    marks = {"cut": predictor.cut(rows), "unknown_words": predictor.unknown_words(rows)}
    for name, happened in zip(marks, ("are too long, and were cut", "were read as mostly [UNK]"), strict=True):
        if count := sum(marks[name]):
            typer.echo(f"Note: {count:,} of the rows {happened}. The column {name!r} marks them.", err=True)
    written, renamed = prediction_table(rows, records, predictor, marks)
    for note in renamed:
        typer.echo(note, err=True)
    if not predictor.has_probabilities:
        typer.echo(f"Note: the scores of {card.method} rank the labels, but give no probabilities.", err=True)
    if to:
        for note in write_file(to, written):
            typer.echo(note, err=True)
        typer.echo(f"Wrote {len(rows):,} predictions to {to}")
    else:
        sys.stdout.write(written)
