"""Read JSON Lines files into records, and records into rows."""

import gzip
import json
import math
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from tasks.errors import InputError, first_line
from tasks.rows import Row
from tasks.spec import SplitSpec, Task

_USUAL_FIELDS = {
    "claim": ("claim", "hypothesis", "sentence2"),
    "evidence": ("evidence", "evidence_sentence", "premise", "sentence1"),
    "label": ("gold_label", "label"),
}
_NO_LABEL = ("", "-", "-1")
_SYMMETRIC_SUFFIX = re.compile(r"(?<=.)000000[234]$")


class Record(NamedTuple):
    where: str  # file and line, for messages
    fields: dict[str, Any]


def read_records(path: Path, member: str | None = None) -> Iterator[Record]:
    """The objects of a UTF-8 JSON Lines file: plain, gzipped, or a zip's member."""
    try:
        with _open(path, member) as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    yield _record(line, f"{path}, line {number}")
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, cut short or unreadable: {first_line(error)}.") from None


def _open(path: Path, member: str | None) -> IO[str]:
    if member and path.suffix.lower() == ".zip":
        return zipfile.Path(path, member).open(encoding="utf-8-sig")
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig")
    return path.open(encoding="utf-8-sig")


def _record(line: str, where: str) -> Record:
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise InputError(f"{where}: expected one JSON object per line (JSON Lines), found {line.strip()[:40]!r}.")
    return Record(where, {name.strip().casefold(): value for name, value in fields.items()})


def to_rows(records: Iterable[Record], split: SplitSpec, task: Task) -> tuple[list[Row], dict[str, int]]:
    """The split's rows, and how many records were left out for each reason."""
    labels = {name.strip().casefold(): index for index, name in enumerate(task.labels)}
    skipped_labels = {name.strip().casefold(): name for name in task.skip_labels}
    rows: list[Row] = []
    dropped: Counter[str] = Counter()
    id_uses: Counter[str] = Counter()
    for position, record in enumerate(records, 1):
        label_text = _text(_field(record, split, "label"), record, "label")
        label = label_text.casefold()
        claim = _text(_field(record, split, "claim"), record, "claim")
        evidence = _sentences(_field(record, split, "evidence"), record)
        if label in skipped_labels:
            dropped[f"labelled {skipped_labels[label]}"] += 1
        elif label not in labels and label in _NO_LABEL:
            dropped["without a gold label"] += 1
        elif label not in labels:
            raise InputError(f"{record.where}: the label {label_text!r} is not one of {', '.join(task.labels)}.")
        elif not claim:
            dropped["with an empty claim"] += 1
        elif split.max_sentences and len(evidence) > split.max_sentences:
            dropped[f"with {split.max_sentences + 1} or more evidence sentences"] += 1
        else:
            given_id = _text(record.fields.get((split.id or "id").strip().casefold()), record, "id") or f"row{position}"
            id_uses[given_id] += 1
            unique_id = given_id if id_uses[given_id] == 1 else f"{given_id}#{id_uses[given_id]}"
            cluster = _cluster(split.cluster or task.first, given_id, claim, evidence)
            rows.append(Row(unique_id, claim, evidence, labels[label], cluster, _weight(record)))
    return rows, dict(dropped)


def _field(record: Record, split: SplitSpec, role: str) -> object:
    chosen = getattr(split, role)
    names = (chosen.strip().casefold(),) if chosen else _USUAL_FIELDS[role]
    for name in names:
        if name in record.fields:
            return record.fields[name]
    raise InputError(
        f"{record.where}: no {role} field ({' or '.join(names)}) among {list(record.fields)}. "
        f'If it has another name, give it in the task file as {role} = "NAME".'
    )


def _text(value: object, record: Record, role: str) -> str:
    if isinstance(value, list | dict):
        raise InputError(f"{record.where}: the {role} must be a text, not {json.dumps(value)[:40]}.")
    if isinstance(value, float):  # a data frame saves a column of whole numbers with gaps as 1.0 and NaN
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value).strip()


def _sentences(value: object, record: Record) -> tuple[str, ...]:
    items = value if isinstance(value, list) else [_text(value, record, "evidence")]
    return tuple(sentence for item in items if (sentence := _sentence(item, record).strip()))


def _sentence(item: object, record: Record) -> str:
    match item:
        case str(sentence) | {"text": str(sentence)} | [_, _, str(sentence)]:
            return sentence
    raise InputError(
        f"{record.where}: an evidence sentence must be a text, an object with a text field "
        f"or [page, line, sentence], not {json.dumps(item)[:40]}."
    )


def _cluster(rule: str, row_id: str, claim: str, evidence: tuple[str, ...]) -> str:
    if rule == "symmetric":
        return _SYMMETRIC_SUFFIX.sub("", row_id)
    return (claim if rule == "claim" else " ".join(evidence)).casefold()


def _weight(record: Record) -> float | None:
    """None unless the field is a usable weight: in a user's file it may mean something else."""
    try:
        weight = float(record.fields["weight"])
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    return weight if 0 <= weight < math.inf else None
