"""Write rows that are in memory as a file, so that they are read as any file is."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tasks.errors import InputError
from tasks.files import cache_folder, digest, write_text
from tasks.reading.objects import with_class_names


def as_file(rows: Any) -> Path:
    """A file in the cache with a pandas frame, a `datasets.Dataset`, or a dict of either by the names of their sets."""
    parts = rows.items() if isinstance(rows, Mapping) else [("", rows)]
    records = (fields | ({"split": name} if name else {}) for name, part in parts for fields in records_of(part))
    text = "".join(json.dumps(fields, default=str) + "\n" for fields in records)
    write_text(path := cache_folder() / "frames" / digest(text) / "data.jsonl", text)
    return path


def records_of(rows: Any) -> Iterator[dict[str, Any]]:
    if hasattr(rows, "iterrows"):
        if not rows.columns.is_unique:
            raise InputError(f"Two columns are called {rows.columns[rows.columns.duplicated()][0]!r}. Rename one.")
        return iter(json.loads(rows.to_json(orient="records", date_format="iso", double_precision=15)))
    if not hasattr(rows, "features"):
        raise InputError(f"task takes a name, a path, a frame or a datasets object, not a {type(rows).__name__}.")
    from datasets import ClassLabel

    names = {column: kind.names for column, kind in (rows.features or {}).items() if isinstance(kind, ClassLabel)}
    return (with_class_names(fields, names) for fields in rows.with_format(None))
