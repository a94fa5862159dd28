"""Write files for the user. We know ours by their checksums, and move any other file aside instead of replacing it."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from bench.store import migrate
from bench.store.formats import Damaged, read_json, write_json
from bench.wording import listed
from tasks.files import cache_folder, checksum, write_text, written_whole

CHECKSUMS = ".checksums.json"


def written(folder: Path) -> dict[str, Any]:
    """The checksums of our `files` in the folder, and the id of the `protocol` that they show."""
    try:
        content = read_json(folder / CHECKSUMS)
        return {"files": dict(content["files"]), "protocol": content["protocol"]}
    except (Damaged, KeyError, TypeError, ValueError):
        return migrate.written(folder)


def write_files(folder: Path, files: Mapping[str, str | bytes], *, protocol: str = "", add: bool = False) -> list[str]:
    """Write the files, and return notes for the user.

    Unless they `add` to our earlier files, those are removed: they would pass for a part of the new report.
    """
    notes = _move_aside(folder.parent, [folder.name] if folder.is_file() else [])
    contents = {name: content.encode() if isinstance(content, str) else content for name, content in files.items()}
    new = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    earlier = written(folder)["files"]
    outdated = [] if add else [path.name for path in folder.glob("*") if path.name in earlier.keys() - new.keys()]
    theirs = [name for name in (*new, *outdated) if not _holds(folder / name, [earlier.get(name), new.get(name)])]
    notes += _move_aside(folder, theirs)
    for name in outdated:
        (folder / name).unlink(missing_ok=True)
    for name, content in contents.items():
        with written_whole(folder / name) as temporary:
            temporary.write_bytes(content)
    if new or earlier:
        write_json(folder / CHECKSUMS, {"files": earlier | new if add else new, "protocol": protocol})
    return notes


def write_file(path: Path, text: str) -> list[str]:
    """Write a file that the user has named. Its checksum goes to the cache, as the folder is not ours."""
    known = cache_folder() / "written"
    is_known = path.is_file() and not path.is_symlink() and (known / checksum(path)).exists()
    notes = _move_aside(path.parent, [] if is_known else [path.name])
    write_text(path, text)
    with suppress(OSError):  # the cache may be read-only
        write_text(known / checksum(path), "")
    return notes


def is_ours(path: Path) -> bool:
    """Whether it is as `write_files` left it."""
    return _holds(path, [written(path.parent)["files"].get(path.name)])


def _holds(path: Path, checksums: list[str | None]) -> bool:
    return path.is_file() and not path.is_symlink() and checksum(path) in checksums


def _move_aside(folder: Path, names: Iterable[str]) -> list[str]:
    if not (present := [name for name in names if os.path.lexists(folder / name)]):
        return []
    target = next(path for number in count(1) if not os.path.lexists(path := folder / f"moved-aside-{number}"))
    target.mkdir(exist_ok=True)
    for name in present:
        with suppress(FileNotFoundError):  # another sweep writes the same report
            (folder / name).rename(target / name)
    return [f"Note: moved {listed(present, most=3)} to {target}, so that no work of yours is overwritten."]
