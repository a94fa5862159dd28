"""A results folder as one ZIP file. Whoever reads one does not trust it."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from bench.store.formats import read_json, slug
from tasks.errors import InputError, first_line
from tasks.files import digest, written_whole

MANIFEST = "bundle.json"
MOST_BYTES, MOST_FILES = 2 * 10**9, 100_000
_UNREADABLE = (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, FileExistsError, NotADirectoryError)


def require_room_for_archive(path: Path) -> None:
    """An archive of ours is replaced, unless the user has changed it since."""
    with suppress(OSError, BadZipFile), ZipFile(path) as archive:
        if archive.comment == _seal(archive) and not path.is_symlink():
            return
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} is not a bundle as we wrote it, so it is left as it is. Give --bundle another name.")


def pack(folder: Path, path: Path) -> None:
    """Under one top folder, and without the files' times and owners."""
    files = {f"{slug(path.stem)}/{file.relative_to(folder).as_posix()}": file for file in folder.rglob("*")}
    with written_whole(path) as temporary, ZipFile(temporary, "w") as archive:
        for name in sorted(name for name, file in files.items() if file.is_file()):
            member = ZipInfo(name)
            member.external_attr = 0o100644 << 16
            archive.writestr(member, files[name].read_bytes(), ZIP_DEFLATED)
        _require_small(archive.infolist(), path)
        archive.comment = _seal(archive)


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """Yield the archive's results folder, in a temporary place."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. For an unpacked bundle, use the command in its README.md.")
    with TemporaryDirectory() as temporary:
        try:
            folder = _extract(path, Path(temporary))
        except _UNREADABLE as error:
            raise InputError(f"{path} cannot be read as a ZIP file ({first_line(error, 80)}).") from None
        for file in folder.glob("runs/scores/*/*/protocol.json"):
            protocol = read_json(file)
            if (protocol.get("task"), protocol.get("id")) != file.parts[-3:-1]:  # a report is written under that name
                raise InputError(f"{path} is refused: {file.relative_to(folder)} names another folder than its own.")
        yield folder


def _extract(path: Path, to: Path) -> Path:
    with ZipFile(path) as archive:
        members = archive.infolist()
        _require_small(members, path)
        names = [PurePosixPath(member.filename) for member in members]
        if outside := [name for name in names if name.is_absolute() or ".." in name.parts]:
            raise InputError(f"{path} is refused: {str(outside[0])!r} would lie outside its folder.")
        if len(manifests := [name for name in names if name.name == MANIFEST and len(name.parts) <= 2]) != 1:
            raise InputError(f"{path} is not one bundle, as report --bundle writes it, with one {MANIFEST}.")
        archive.extractall(to)  # which makes no links
    arrays = []
    for file in (folder := to / manifests[0].parent).glob("runs/**/[!.]*.npz"):
        with ZipFile(file) as inner:
            arrays += inner.infolist()
    _require_small(arrays, path, most_files=10 * MOST_FILES)
    return folder


def _require_small(members: Sequence[ZipInfo], path: Path, most_files: int = MOST_FILES) -> None:
    if len(members) > most_files or sum(member.file_size for member in members) > MOST_BYTES:
        raise InputError(
            f"{path} is too large: a bundle may hold {MOST_FILES:,} files and {MOST_BYTES / 1e9:g} GB, unpacked."
        )


def _seal(archive: ZipFile) -> bytes:
    return f"debias-bench {digest([(member.filename, member.CRC) for member in archive.infolist()])}".encode()
