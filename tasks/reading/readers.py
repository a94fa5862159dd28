"""Read a file of any format into records, and records into rows."""

import math
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from tasks.errors import InputError, first_line
from tasks.reading.columns import AttributeReader, KeptColumns
from tasks.reading.delimited import delimited_records
from tasks.reading.fields import listed_fields, optional_text, require_words, text, text_of, text_roles, texts_of
from tasks.reading.numbers import number
from tasks.reading.objects import json_lines_records, json_records, parquet_records, saved_records
from tasks.reading.paths import has, lookup
from tasks.reading.records import NO_VALUE, DataFile, Record
from tasks.reading.rejections import rejection
from tasks.rows import Row
from tasks.spec import SplitSpec, Task, is_saved_folder
from tasks.words import name_key

NO_LABEL = (*NO_VALUE, "-1")
NO_EVIDENCE = "with no evidence text"
_SYMMETRIC_SUFFIX = re.compile(r"(?<=.)000000[234]$")


def read_records(
    path: Path,
    member: str | None = None,
    expect: Collection[str] = (),
    columns: Sequence[str] = (),
    *,
    ragged: bool = False,
) -> Iterator[Record]:
    """A file's rows. The names in `expect` help to find a table's header, and `columns` stands in for one."""
    file, expect = DataFile(path, member), set(map(name_key, expect))
    try:
        if is_saved_folder(path):
            yield from saved_records(path)
        elif file.suffix in (".xlsx", ".xlsm"):
            from tasks.reading.workbooks import workbook_records

            yield from workbook_records(file, expect, columns)
        elif file.suffix in (".xls", ".ods", ".numbers"):
            raise InputError(f"{path}: {file.suffix} files cannot be read. Save it as .xlsx or .csv.")
        elif file.suffix == ".parquet":
            yield from parquet_records(file)
        elif file.suffix == ".json":
            yield from json_records(file)
        elif file.suffix in (".csv", ".tsv", ".txt") and not _starts_with_object(file):
            yield from delimited_records(file, expect, columns, ragged=ragged)
        else:
            yield from json_lines_records(file)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror or f'it does not hold {member}'}.") from None
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, cut short or unreadable: {first_line(error)}.") from None


def _starts_with_object(file: DataFile) -> bool:
    return next(filter(None, map(str.strip, file.lines())), "").startswith("{")


class Ids:
    """Gives each row an id that no other has."""

    def __init__(self, field: str | None = None) -> None:
        self.field, self.uses = name_key(field or "id"), Counter[str]()

    def given(self, record: Record, position: int) -> str:
        return optional_text(record, self.field, "id") or f"row{position}"

    def unique(self, given: str) -> str:
        self.uses[given] += 1
        return given if self.uses[given] == 1 else self.unique(f"{given}#{self.uses[given]}")


def to_rows(
    records: Iterable[Record],
    split: SplitSpec,
    task: Task,
    firsts: dict[str, str] | None = None,
    kept: list[Record] | None = None,
) -> tuple[list[Row], dict[str, int]]:
    """The rows, and how many records were left out for each reason.

    `firsts` is told where each fault first is, and `kept` gains each row's record.
    """
    spellings, names = _label_spellings(task, split), task.labels_of(split)
    labels = {name_key(spelling): index for index, name in enumerate(names) for spelling in spellings[name]}
    skipped_labels = {name_key(name): name for name in task.skip_labels}
    for name in split.skip_labels:
        skipped_labels |= dict.fromkeys(map(name_key, spellings.get(name, [name])), name)
    rows: list[Row] = []
    dropped: Counter[str] = Counter()
    firsts = {} if firsts is None else firsts
    ids, columns, attribute = Ids(split.id), KeptColumns(task, split), AttributeReader(task, split)
    from_datasets = any(source.split for source in split.sources)  # as a user's hf:OWNER/NAME, which has no folder
    built_in, record = not (task.home_of(split).folder or from_datasets), None
    for position, record in selected(records, split):
        if not task.keep_rejected and (mark := rejection(record, split)):
            dropped[f"marked {mark}"] += 1
            firsts.setdefault(f"marked {mark}", record.where)
            continue
        label_text = text_of(record, split, "label")
        label = name_key(label_text)
        claim, evidence = texts_of(record, split, built_in=built_in)
        if label in skipped_labels:
            reason = f"labelled {skipped_labels[label]}"
        elif label not in labels and label in NO_LABEL:
            reason = "without a gold label"
        elif label not in labels and (task.skip_other_labels or split.skip_other_labels):
            reason = "with another label"
        elif label not in labels:
            raise InputError(
                f"{record.where}: the label {label_text[:60]!r} is not one of {', '.join(names)}. "
                "Correct it, or list it under merge_labels or skip_labels in a task file."
                + ' For a score, give a threshold, as in label = "COLUMN>=0.5".'
                * bool((number(label) or 0) % 1)
            )
        elif not claim:
            reason = f"with an empty {text_roles(split)[0]}"
        elif split.max_sentences and len(evidence) > split.max_sentences:
            reason = f"with {split.max_sentences + 1} or more evidence sentences"
        else:
            given_id = ids.given(record, position)
            group = split.group and text_of(record, split, "group").casefold()
            cluster = group or _cluster(split.cluster or task.first, given_id, claim, evidence)
            further = _weight(record), attribute.of(record, claim), columns.of(record)
            rows.append(Row(ids.unique(given_id), claim, evidence, labels[label], cluster, *further))
            if kept is not None:
                kept.append(record)
            if not evidence:
                firsts.setdefault(NO_EVIDENCE, record.where)
            continue
        dropped[reason] += 1
        firsts.setdefault(reason, record.where)
    columns.require_all()
    if record and not built_in:
        require_words(rows, split, record.where.rpartition(", ")[0])
    if attribute.lacks_column():
        rows = [row._replace(attribute="") for row in rows]
    return rows, dict(dropped)


def _label_spellings(task: Task, split: SplitSpec) -> dict[str, tuple[str, ...]]:
    """The names that count as each label in this set. What the set says of a name outranks what the task says."""
    taken = {name_key(name) for names in split.merge_labels.values() for name in names}
    spellings = {
        label: (*(name for name in names if name_key(name) not in taken), *split.merge_labels.get(label, ()))
        for label, names in task.spellings.items()
    }
    for name, members in split.coarse_labels.items():
        spellings[name] = (name, *(spelling for member in members for spelling in spellings[member]))
    return spellings


def selected(records: Iterable[Record], split: SplitSpec) -> Iterator[tuple[int, Record]]:
    """The records that the set's `where` asks for, each with its position among all."""
    wanted = {name_key(name): set(map(name_key, values)) for name, values in split.where.items()}
    unseen, record = set(wanted), None
    for position, record in enumerate(records, 1):
        values = {name: name_key(text(lookup(record, name), record, name)) for name in wanted if has(record, name)}
        unseen.difference_update(values)
        if all(values.get(name, "") in wanted[name] for name in wanted):
            yield position, record
    if unseen and record:
        raise InputError(f"{record.where}: `where` names {min(unseen)!r}, which is not among {listed_fields(record)}.")


def _cluster(rule: str, row_id: str, claim: str, evidence: tuple[str, ...]) -> str:
    if rule == "id":
        return row_id
    if rule == "symmetric":
        return _SYMMETRIC_SUFFIX.sub("", row_id)
    return (" ".join(evidence) if rule == "evidence" else claim).casefold()


def _weight(record: Record) -> float | None:
    """None unless the field is a usable weight: in a user's file it may mean something else."""
    try:
        weight = float(record.fields["weight"])
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    return weight if 0 <= weight < math.inf else None
