"""The cache folder, content digests, and writing that never leaves half a file."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CACHE_VARIABLE = "DEBIAS_BENCH_CACHE"


def cache_folder() -> Path:
    """Where downloads and generated rows live, apart from the results."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "debias-bench"
    return Path(os.environ.get(CACHE_VARIABLE) or default).expanduser().absolute()


def digest(content: object) -> str:
    """Name JSON-like content the same way on every machine."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def aside(path: Path) -> Path:
    """A hidden, unused name beside `path`, from which a rename is atomic."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{uuid.uuid4().hex}.tmp")


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a file to write, which takes the place of `path` only if the block ends well."""
    temporary = aside(path)
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with written_whole(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def seal(path: Path) -> None:
    """Keep a cache entry's checksum beside it, so that damage shows even where the file still parses."""
    write_text(_seal_of(path), checksum(path))


def is_cached(path: Path, notes: list[str]) -> bool:
    """Whether the entry is there and sealed. A damaged one is named in `notes` and removed, to be made again."""
    if not (path.is_file() and _seal_of(path).is_file()):
        return False
    if _seal_of(path).read_bytes() == checksum(path).encode():
        return True
    notes.append(damaged(path))
    _seal_of(path).unlink(missing_ok=True)
    path.unlink(missing_ok=True)
    return False


def damaged(path: Path) -> str:
    return f"The cache entry {path} is damaged, so it is made again."


def _seal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")
