"""The two kinds of stored file: versioned JSON, and NumPy archives without pickle."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tasks.errors import InputError, first_line
from tasks.files import write_text, written_whole

FORMAT = 4  # migrate.py fills what the files of earlier formats lack
Arrays = Mapping[str, NDArray[Any]]


class Damaged(InputError):
    def __init__(self, path: Path, reason: str) -> None:
        self.finding = f"{path} is damaged or missing ({reason})."
        super().__init__(f"{self.finding} The run command that made it makes it anew.")


def slug(name: str) -> str:
    """A name's readable part of a file name. A hash beside it keeps the file name unique."""
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:60] or "unnamed"


def write_json(path: Path, content: Mapping[str, object], *, indent: int | None = 1) -> None:
    write_text(path, json.dumps({"format": FORMAT, **content}, indent=indent) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    with naming_damage(path):
        content = dict(json.loads(path.read_text(encoding="utf-8")))
        if (found := content.pop("format")) > FORMAT:
            raise InputError(f"{path} has format {found}, and this release reads up to {FORMAT}. Upgrade debias-bench.")
        return content


def write_arrays(path: Path, arrays: Arrays) -> None:
    with written_whole(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    with naming_damage(path), np.load(path, allow_pickle=False) as archive:
        return dict(archive)


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # what a parser raises depends on which byte is wrong
        raise Damaged(path, first_line(error, 80)) from None
