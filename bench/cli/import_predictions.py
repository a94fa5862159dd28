"""The `import` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bench.cli import options
from bench.cli.stored import OneProtocol, Out
from bench.console import plain_console
from bench.names import MAJORITY
from tasks.errors import InputError
from tasks.spec import Columns


def import_predictions(
    file: Annotated[Path, Argument(help="CSV, TSV, JSON Lines, JSON, Parquet or xlsx, or a folder of such files.")],
    name: Annotated[str | None, Option("--as", help="The system's name in the tables.")] = None,
    task: Annotated[
        str | None, Option(help="A task's name or file, or a data file. Needed unless just one has results.")
    ] = None,
    protocol: OneProtocol = None,
    out: Out = Path("results"),
    test_set: Annotated[str | None, Option(help="Which test set, if neither a column nor the ids tell.")] = None,
    seed: Annotated[int | None, Option(min=0, max=2**64, help="Which run, if no column tells. Default: 1.")] = None,
    prediction: Annotated[
        str | None, Option(help="The column of predicted labels, or a path such as output.label.")
    ] = None,
    id_column: Annotated[str | None, Option("--id", help="The column of ids. Default: the task's own, or id.")] = None,
    label_order: Annotated[
        str | None, Option(help="The labels that the system's 0, 1, ... stand for: a,b,c. Or in pairs: yes=a,no=b.")
    ] = None,
    keep_order: Annotated[bool, Option("--keep-order", help="Import even if another order scores far better.")] = False,
    unusable_as_wrong: Annotated[
        bool, Option("--unusable-as-wrong", help="Count an answer that is empty, or is no label, as wrong.")
    ] = False,
    replace: Annotated[bool, Option("--replace", help="Overwrite its predictions of that set and seed.")] = False,
    write_set: Annotated[
        str | None, Option(help="Instead, write these test sets (a,b or all) to FILE, as .csv or .jsonl.")
    ] = None,
    data_dir: options.DataDir = None,
    claim: options.Claim = None,
    evidence: options.Evidence = None,
    text: options.Text = None,
    label: options.Label = None,
) -> None:
    """Add another system's predictions to the tables, or write a test set for it to read.

    Each row has an id, and a prediction (a label's name) or a score for each label in a column named after it. Columns
    test_set and seed let one file hold several.
    """
    from bench.judging import importing
    from bench.judging.answers import AnswerReader, which_column
    from bench.judging.label_order import require_order
    from bench.judging.prediction_files import prediction_files, read_predictions, write_sets
    from bench.judging.predictions import is_right
    from bench.judging.results import Results
    from bench.models.labels import read_order
    from bench.report import write_report
    from bench.report.captions import merged_labels
    from bench.report.renewal import renew_reports
    from bench.store.scales import scale_of
    from bench.store.scores import ScoreStore

    if (name is None) == (write_set is None):
        raise InputError("Give either --as NAME to import predictions, or --write-set SET to write a test set.")
    console, out, file = plain_console(), out.expanduser(), file.expanduser()
    columns = Columns(claim, evidence, label, text=text)
    stored = Results(ScoreStore(out), importing.table_for(out, task, protocol, columns, data_dir, console))
    labels = stored.protocol.labels

    def keep_table() -> None:
        """Store it only after a success, so that a refused file leaves no empty table."""
        if not stored.protocol.encoder:
            stored.store.save_protocol(stored.protocol)

    if name is None:
        names = [set_name for set_name, gold in stored.sets.items() if not gold.is_subset]
        if write_set != "all":
            names = [importing.find_set(typed, stored.sets) for typed in str(write_set).split(",")]
        rows = write_sets(file, {key: stored.sets[key] for key in names}, stored.protocol.text_columns)
        keep_table()
        console.print(f"Wrote {rows:,} rows of {', '.join(names)} to {file}")
        console.print(f"Add a column named prediction ({', '.join(labels)}), and import the file with --as NAME.")
        if merges := merged_labels(stored, names):
            console.print(f"{' '.join(merges)} Either name serves there.")
        return

    from methods.registry import registered

    name = name.strip()
    importing.check_name(name, stored, [MAJORITY, *registered()])
    known = list(dict.fromkeys([*labels, *(label for key in stored.sets for label in stored.labels(key))]))
    order = read_order(label_order, known, "--label-order")
    readers = {key: AnswerReader(labels, gold, prediction, order) for key, gold in stored.sets.items()}
    own_ids = (described.get("id_column") for described in stored.protocol.test_sets.values())
    id_columns = [id_column] if id_column else list(dict.fromkeys([*filter(None, own_ids), "id"]))
    files = (read_predictions(path, known, prediction, id_columns) for path in prediction_files(file))
    matched = importing.match(files, readers, test_set, seed)
    if not unusable_as_wrong:
        importing.refuse_unusable(matched)
    if not keep_order:
        require_order(stored, matched, order)
    runs = [(run.scores, stored.sets[key], scale_of(run.scores)) for (key, _), run in matched.items()]
    all_right = all(is_right(*run).all() for run in runs)
    if all_right and (unread := max(reader.unread for reader in readers.values())):
        raise which_column(str(file), ["label", *unread])
    added = importing.save(stored, name, matched, replace=replace)
    keep_table()
    write_report(out, stored.protocol, console)
    renew_reports(out, stored.protocol, console)
    console.print(f"Imported {name}: {added}.")
    if any(run.first_fault for run in matched.values()):
        console.print("Note: unusable answers leave no AUROC, and among three or more labels no macro-F1.")
    elif any(scale == "answers" for _, _, scale in runs):
        console.print(f"Note: answers without scores have no AUROC. Scores go in columns such as prob_{labels[0]}.")
    if all_right:
        console.print("Note: every prediction is right. Check that the file holds predictions, and not gold labels.")
