"""Make a task out of a bare data file or a Hugging Face data set, from what its rows show."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations, islice
from pathlib import Path

from tasks.errors import InputError
from tasks.reading.columns import other_texts
from tasks.reading.fields import (
    USUAL_FIELDS,
    expected_names,
    field_name,
    require_words,
    text,
    text_of,
    text_roles,
    texts_of,
)
from tasks.reading.labels import infer_labels, opposites
from tasks.reading.paths import has
from tasks.reading.readers import NO_LABEL, Ids, read_records, selected
from tasks.reading.records import Record
from tasks.reading.rejections import rejection
from tasks.reading.split_column import MOST_SETS, SplitColumn, SplitColumnFinder
from tasks.rows import Row
from tasks.sources.downloads import hub_splits
from tasks.sources.folders import open_split
from tasks.spec import (
    HUB_PREFIX,
    SINGLE_TEXT_BIAS,
    STORE_FOLDERS,
    Columns,
    Source,
    SplitSpec,
    Task,
    names_data,
)
from tasks.words import name_key

HELD_OUT = 0.2
_HUB_NAME = re.compile(r"(?P<hub>[\w.-]+(/[\w.-]+)?)(:(?P<config>[^@]+))?(@(?P<revision>.+))?")
# The suites and tasks of the first release. Later ones are not added, which would move a user's tables.
_TAKEN_NAMES = (*STORE_FOLDERS, "clever", "cicr", "demo", "fever", "fever-mh", "fever3", "multifc", "snli")
_SAMPLE_ROWS = 500
_PREMISES = ("premise", "sentence1")


def task_name(spelling: str) -> str:
    """What the task that --task spells is called in a results folder. Nothing is read."""
    if spelling.startswith(HUB_PREFIX):
        return _folder_name(spelling.removeprefix(HUB_PREFIX).partition("@")[0])
    if names_data(spelling):
        return _folder_name(file_stem(Path(spelling)))
    return Path(spelling).stem if spelling.lower().endswith(".toml") else spelling


def file_stem(path: Path) -> str:
    path = path.expanduser()
    return path.resolve().name if path.is_dir() else Path(re.sub(r"(?i)\.gz$", "", path.name)).stem


def file_task(path: Path, columns: Columns) -> Task:
    notes: list[str] = []
    columns = _with_usual_text(columns, read_records(path, expect=_with_text_names(columns)), notes)
    records = partial(read_records, path, expect=expected_names(columns))
    source = Source(files=(str(path.absolute()),))  # absolute, so that --data-dir cannot move it
    task = _task(_folder_name(file_stem(path)), str(path), records, source, {}, columns)
    return replace(task, title=path.name, folder=path.parent, notes=(*notes, *task.notes))


def hub_task(spelling: str, columns: Columns) -> Task:
    if not (parts := _HUB_NAME.fullmatch(spelling.removeprefix(HUB_PREFIX))):
        raise InputError(f"Write a Hugging Face data set as hf:OWNER/NAME[:CONFIG][@REVISION], not {spelling!r}.")
    notes: list[str] = []
    hub, config = parts["hub"], parts["config"]
    revision, splits = hub_splits(hub, config, parts["revision"], notes)
    if "train" not in splits and len(splits) != 1:
        raise InputError(
            f"{hub} has no split called train, only {', '.join(splits)}. Choose among them in a task file."
        )
    sources = {split: Source(hub=hub, revision=revision, config=config, split=split) for split in splits}
    train = sources.pop("train" if "train" in splits else splits[0])

    def records(source: Source) -> Iterable[Record]:
        return open_split(str(source.split), SplitSpec((source,)), [], notes)[0]

    columns = _with_usual_text(columns, records(train), notes)
    for split, source in list(sources.items()):
        if not _has_labels(records(source), columns):
            notes.append(f"{split}: left out, because {hub} does not publish its labels.")
            del sources[split]
    title = f"{hub}:{config}" if config else hub
    task = _task(task_name(spelling), title, partial(records, train), train, sources, columns)
    return replace(task, title=title, notes=(*notes, *task.notes))


def _with_text_names(columns: Columns) -> set[str]:
    return expected_names(columns).union(USUAL_FIELDS["text"])


def _with_usual_text(columns: Columns, records: Iterable[Record], notes: list[str]) -> Columns:
    """Data with a usual column of texts, and no other text, is single texts."""
    if columns.text or columns.claim or columns.evidence:
        return columns
    sample: list[Record] = []
    with suppress(InputError):  # the reading that follows says what is wrong
        sample += islice(records, _SAMPLE_ROWS)
    names = sample[0].fields.keys() if sample else set()
    name = next(filter(names.__contains__, USUAL_FIELDS["text"]), None)
    if not name or not names.isdisjoint(USUAL_FIELDS["claim"] + USUAL_FIELDS["evidence"]):
        return columns
    columns = columns._replace(text=name)
    if other := next(other_texts(sample, columns), None):
        raise InputError(
            f"{sample[0].where}: the columns {name!r} and {other!r} both hold texts. For pairs, name them with "
            f"--claim and --evidence. To read {name!r} alone, give --text {name}."
        )
    notes.append(f"Read as single texts, from the column {name!r}.")
    return columns


def _task(
    name: str,
    shown: str,
    records: Callable[[], Iterable[Record]],
    train: Source,
    tests: dict[str, Source],
    columns: Columns,
) -> Task:
    if (first := next((record for record in records() if not rejection(record, columns)), None)) is None:
        raise InputError(f"{shown} has no rows under a header, or only rows that are marked as rejected.")
    roles = (*text_roles(columns), "label", *(["group"] if columns.group else []))
    fields = {role: field_name(first, columns, role) for role in roles}
    _require_different(fields, shown)
    finder = SplitColumnFinder(columns)
    labels, notes = infer_labels(finder.watch(records()), columns, shown)
    supports, refutes = (None, None) if columns.text else opposites(labels)

    def split(source: Source) -> SplitSpec:
        return with_names(SplitSpec((source,), cluster="claim"), columns)

    training, test = split(train), {name: split(source) for name, source in tests.items()}
    if not tests and (column := finder.found()):
        training, test = _divide(training, column, records, notes)
    test = test or {"test": SplitSpec(held_out=HELD_OUT)}
    test.setdefault("hard", SplitSpec(missed_by_probe=next(iter(test))))
    task = Task(
        name=name,
        folder=None,
        inferred=True,
        labels=labels,
        train=training,
        test=test,
        supports=supports,
        refutes=refutes,
        first="evidence" if fields.get("evidence", "").rpartition(".")[2] in _PREMISES else "claim",
        attribute=columns.attribute,
        notes=(*_column_notes(first, fields, columns), *notes),
    )
    return replace(task, first="text", bias=SINGLE_TEXT_BIAS) if columns.text else task


def with_names(split: SplitSpec, columns: Columns) -> SplitSpec:
    claim, evidence, label, group, text, _ = columns
    return replace(split, claim=claim, evidence=evidence, label=label, group=group, text=text)


def _divide(
    whole: SplitSpec, column: SplitColumn, records: Callable[[], Iterable[Record]], notes: list[str]
) -> tuple[SplitSpec, dict[str, SplitSpec]]:
    """The training set and the test sets that the column names."""
    if not column.training:
        notes.append(column.unused_note())
        return whole, {}
    if len(column.testing) > MOST_SETS:
        raise InputError(
            f"The column {column.name!r} names {len(column.testing):,} test sets, and the limit is {MOST_SETS}. "
            "Choose among them with `where` in a task file."
        )
    counts = ", ".join(f"{value[:40]} ({column.rows[value]:,})" for value in (*column.training, *column.testing))
    notes.append(f"The column {column.name!r} gives the sets, with their rows: {counts}.")
    if column.rows[""]:
        notes.append(f"Left out {column.rows['']:,} of the rows, which have no value in {column.name!r}.")
    tests = {}
    for value in column.testing:
        split = replace(whole, where={column.name: (value,)})
        if _has_labels((record for _, record in selected(records(), split)), split):
            tests[value] = split
        else:
            notes.append(f"{value}: left out, because its rows have no labels.")
    return replace(whole, where={column.name: tuple(column.training)}), tests


def _has_labels(records: Iterable[Record], chosen: SplitSpec | Columns) -> bool:
    kept = (record for record in records if not rejection(record, chosen))
    return any(name_key(text_of(record, chosen, "label")) not in NO_LABEL for record in kept)


def _require_different(fields: dict[str, str], shown: str) -> None:
    for role, other in combinations(fields, 2):
        may_share = "group" in (role, other) and "label" not in (role, other)
        if fields[role] == fields[other] and not may_share:
            raise InputError(f"{shown}: the column {fields[role]!r} cannot be both the {role} and the {other}.")


def _column_notes(record: Record, fields: dict[str, str], columns: Columns) -> Iterable[str]:
    for role, name in fields.items():
        others = [other for other in USUAL_FIELDS[role] if other in record.fields and other not in fields.values()]
        if others and not getattr(columns, role):
            yield f"The {role} is read from the column {name!r}, not {others[0]!r}. --{role} chooses another."


def _folder_name(name: str) -> str:
    name = re.sub(r"[^\w.-]+", "-", name).strip(".-") or "data"
    return f"{name}-data" if name.lower() in _TAKEN_NAMES else name


def columns_like(path: Path, given: Columns, trained_on: Columns) -> Columns:
    """The columns of a further file: those given, else those of the training data that it has, else the usual ones."""
    if trained_on.text and (given.claim or given.evidence):
        raise InputError(f"The task has single texts, not pairs. Name the column of {path} with --text.")
    if given.text and not trained_on.text:
        raise InputError(f"The task has pairs, not single texts. Name those of {path} with --claim and --evidence.")
    expect = expected_names(given) | (_with_text_names if trained_on.text else expected_names)(trained_on)
    if (first := next(read_records(path, expect=expect), None)) is None:
        raise InputError(f"{path} has no rows under a header.")
    present = (name if name and has(first, name_key(name)) else None for name in trained_on)
    columns = Columns(*(chosen or name for chosen, name in zip(given, present, strict=True)))
    if trained_on.text and not columns.text:
        return columns._replace(text=next(filter(first.fields.__contains__, USUAL_FIELDS["text"]), trained_on.text))
    return columns


def read_unlabelled(
    path: Path, columns: Columns | None = None, trained_on: Columns | None = None
) -> list[tuple[Row, Record]]:
    """Every row of a file to predict on, in its order, with an id and the label -1, and the record it came from.

    A column that is not named is the one `trained_on`, if the file has it. `trained_on.text` means single texts.
    A row's cluster is its `test_set`, if any.
    """
    columns, trained_on = columns or Columns(), trained_on or Columns()
    columns = columns_like(path, columns, trained_on)
    records = read_records(path, expect=expected_names(columns))
    ids, rows = defaultdict[str, Ids](Ids), []
    for position, record in enumerate(records, 1):
        test_set = text(record.fields.get("test_set"), record, "test_set")
        row_id = ids[test_set].unique(ids[test_set].given(record, position))
        rows.append((Row(row_id, *texts_of(record, columns), label=-1, cluster=test_set), record))
    require_words([row for row, _ in rows], columns, str(path))
    return rows
