"""The `import` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bench.cli.stored import OneProtocol, OneTask, Out
from bench.console import plain_console
from bench.names import MAJORITY
from tasks.errors import InputError


def import_predictions(
    file: Annotated[Path, Argument(help="CSV, TSV, JSON Lines, JSON, Parquet or xlsx.")],
    name: Annotated[str | None, Option("--as", help="The row's name in the tables.")] = None,
    task: OneTask = None,
    protocol: OneProtocol = None,
    out: Out = Path("results"),
    test_set: Annotated[str | None, Option(help="Which test set, if neither a column nor the ids tell.")] = None,
    seed: Annotated[int | None, Option(min=0, max=2**64, help="Which run, if no column tells. Default: 1.")] = None,
    prediction: Annotated[
        str | None, Option(help="The column of predicted labels, or a path such as output.label.")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Overwrite the row's predictions of that set and seed.")] = False,
    write_set: Annotated[
        str | None, Option(help="Instead, write these test sets (a,b or all) to FILE, as .csv or .jsonl.")
    ] = None,
) -> None:
    """Add another system's predictions to the tables, or write a test set for it to read.

    Each row has an id, and a prediction (a label's name) or a score for each label in a column named after it. Columns
    test_set and seed let one file hold several.
    """
    from bench.judging import importing
    from bench.judging.answers import AnswerReader, which_column
    from bench.judging.prediction_files import read_predictions, write_sets
    from bench.judging.predictions import is_right
    from bench.judging.results import Results
    from bench.judging.stored import one_protocol
    from bench.report import write_report
    from bench.report.captions import merged_labels
    from bench.store.scales import scale_of
    from bench.store.scores import ScoreStore

    if (name is None) == (write_set is None):
        raise InputError("Give either --as NAME to import predictions, or --write-set SET to write a test set.")
    console, out, file = plain_console(), out.expanduser(), file.expanduser()
    stored = Results(ScoreStore(out), one_protocol(out, task, protocol))
    labels = stored.protocol.labels
    if name is None:
        names = [one for one, gold in stored.sets.items() if not gold.is_subset]
        if write_set != "all":
            names = [importing.find_set(one, stored.sets) for one in str(write_set).split(",")]
        rows = write_sets(file, {one: stored.sets[one] for one in names}, stored.protocol.text_columns)
        console.print(f"Wrote {rows:,} rows of {', '.join(names)} to {file}")
        console.print(f"Add a column named prediction ({', '.join(labels)}), and import the file with --as NAME.")
        if merges := merged_labels(stored, names):
            console.print(f"{' '.join(merges)} Either name serves there.")
        return

    from methods.registry import registered

    name = name.strip()
    importing.check_name(name, stored, [MAJORITY, *registered()])
    readers = {one: AnswerReader(labels, gold, prediction) for one, gold in stored.sets.items()}
    rows_read = read_predictions(file, [label for reader in readers.values() for label in reader.names], prediction)
    matched = importing.match(rows_read, readers, test_set, seed)
    all_right = all(is_right(one, stored.sets[key[0]], scale_of(one)).all() for key, one in matched.items())
    if all_right and (unread := max(reader.unread for reader in readers.values())):
        raise which_column(str(file), ["label", *unread])
    added = importing.save(stored, name, matched, replace=replace)
    write_report(out, stored.protocol, console)
    console.print(f"Imported {name}: {added}.")
    if all_right:
        console.print("Note: every prediction is right. Check that the file holds predictions, and not gold labels.")
