"""Read the formats whose rows carry their own field names: JSON Lines, JSON, Parquet and saved `datasets` folders."""

import json
from collections.abc import Iterator, Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

from tasks.errors import InputError, first_line
from tasks.reading.paths import by_name
from tasks.reading.records import DataFile, Record
from tasks.words import name_key


def json_lines_records(file: DataFile) -> Iterator[Record]:
    for number, line in enumerate(file.lines(), 1):
        if not (line := line.strip().removeprefix("\ufeff")):  # joined files keep their byte-order marks
            continue
        where = f"{file.path}, line {number}"
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            fix = " If the file is one JSON document, end its name in .json." if line[0] == "[" or line == "{" else ""
            raise InputError(f"{where}: expected one JSON object per line (JSON Lines), found {line[:40]!r}.{fix}")
        yield _record(where, fields)


def json_records(file: DataFile) -> Iterator[Record]:
    try:
        document = json.loads(file.whole().decode("utf-8-sig").rstrip() or "[]")
    except UnicodeDecodeError as error:
        raise file.not_utf8(error) from None
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise InputError(f"{file.path}, line {error.lineno}: this is not valid JSON ({error.msg}).") from None
        yield from json_lines_records(file)  # often saved as .json
        return
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file.path} is not valid JSON: {first_line(error)}.") from None
    for number, fields in enumerate(_items(document, file), 1):
        if not isinstance(fields, dict):
            raise InputError(f"{file.path}, item {number}: expected an object, found {json.dumps(fields)[:40]}.")
        yield _record(f"{file.path}, item {number}", fields)


def _items(document: object, file: DataFile) -> list[Any]:
    """The rows of a list, of a list under a key, or of a data frame saved by columns."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    names = set(map(name_key, document))
    if "claim" in names and not all(isinstance(value, list | dict) for value in document.values()):
        return [document]  # JSON Lines with one row
    lists = [name for name, value in document.items() if isinstance(value, list) and value and type(value[0]) is dict]
    if len(lists) > 1:
        raise InputError(f"{file.path} holds several lists of rows ({', '.join(lists)}). Save each in its own file.")
    if lists:
        return document[lists[0]]
    if all(isinstance(value, list | dict) for value in document.values()):
        columns = [column if isinstance(column, dict) else dict(enumerate(column)) for column in document.values()]
        if columns and all(column.keys() == columns[0].keys() for column in columns):
            return [dict(zip(document, (column[key] for column in columns), strict=True)) for key in columns[0]]
    return [document]


def parquet_records(file: DataFile) -> Iterator[Record]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with BytesIO(file.whole()) if file.path.suffix.lower() != ".parquet" else file.open() as content:
            table = ParquetFile(content)
            names = _class_names(table.schema_arrow.metadata or {})
            rows = (fields for batch in table.iter_batches(1024) for fields in batch.to_pylist())
            for number, fields in enumerate(rows, 1):
                yield _record(f"{file.path}, row {number}", with_class_names(fields, names))
    except (pyarrow.ArrowException, ValueError) as error:
        raise InputError(f"{file.path} is damaged, cut short or no Parquet file: {first_line(error)}.") from None


def saved_records(folder: Path) -> Iterator[Record]:
    """The rows that `save_to_disk` wrote. Those of a `DatasetDict` get their split's name as the column `split`."""
    import pyarrow

    try:
        listing = folder / "dataset_dict.json"
        for split in json.loads(listing.read_bytes())["splits"] if listing.is_file() else [""]:
            for shard in json.loads((folder / split / "state.json").read_bytes())["_data_files"]:
                with (path := folder / split / shard["filename"]).open("rb") as content:
                    table = pyarrow.ipc.open_stream(content)
                    names, own = _class_names(table.schema.metadata or {}), {"split": split} if split else {}
                    for number, fields in enumerate((row for batch in table for row in batch.to_pylist()), 1):
                        yield _record(f"{path}, row {number}", with_class_names(fields, names) | own)
    except (pyarrow.ArrowException, ValueError, KeyError, TypeError, FileNotFoundError) as error:
        raise InputError(f"{folder} is not as save_to_disk wrote it: {first_line(error)}.") from None


def _class_names(metadata: Mapping[bytes, bytes]) -> dict[str, list[str]]:
    """The names of numbered labels, which the `datasets` library leaves in the files that it writes."""
    features = json.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features", {})
    return {name: kind["names"] for name, kind in features.items() if isinstance(kind, dict) and "names" in kind}


def with_class_names(fields: dict[str, Any], names: Mapping[str, list[str]]) -> dict[str, Any]:
    """Copies of a set number their labels differently, so only the names are kept."""
    numbers = {column: fields[column] for column in names if isinstance(fields.get(column), int)}
    return fields | {column: names[column][n] if 0 <= n < len(names[column]) else None for column, n in numbers.items()}


def _record(where: str, fields: dict[str, Any]) -> Record:
    return Record(where, by_name(fields), as_written=list(fields.items()))
