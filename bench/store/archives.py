"""A results folder as one ZIP file. Whoever reads one does not trust it."""

import errno
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from bench.store.formats import Damaged, naming_damage, read_json, slug
from tasks.errors import InputError, first_line
from tasks.files import digest, written_whole

MANIFEST = "bundle.json"
MOST_BYTES, MOST_FILES = 2 * 10**9, 100_000
_UNREADABLE = (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, FileExistsError, NotADirectoryError)
_OF_THIS_MACHINE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)
_NAMING_FIELDS = ("digest", "slices", "groups", "parent", "text_digest", "fingerprint", "place")


def require_room_for_archive(path: Path) -> None:
    """An archive of ours is replaced, unless the user has changed it since."""
    with suppress(OSError, BadZipFile), ZipFile(path) as archive:
        if archive.comment == _seal(archive) and not path.is_symlink():
            return
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} is not a bundle as we wrote it, so it is left as it is. Give --bundle another name.")


def pack(folder: Path, path: Path) -> None:
    """Pack the files under one top folder, without the files' times and owners."""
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
    """Yield the archive's results folder, in a temporary place. What its content makes go wrong gets one sentence."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. For an unpacked bundle, use the command in its README.md.")
    with TemporaryDirectory() as temporary:
        try:
            folder = _extract(path, Path(temporary))
        except _UNREADABLE as error:
            raise InputError(f"{path} cannot be read as a ZIP file ({first_line(error, 80)}).") from None
        try:
            require_plain_names(folder)
            arrays = []
            for file in folder.glob("runs/**/[!.]*.npz"):
                with naming_damage(file), ZipFile(file) as inner:
                    arrays += inner.infolist()
            _require_small(arrays, path, most_files=10 * MOST_FILES)
            yield folder
        except Damaged as damage:
            finding = damage.finding.replace(f"{folder}/", "")
            raise InputError(f"{path} is not a sound bundle: {finding}") from None
        except Exception as error:  # any field may hold anything
            if isinstance(error, InputError) or getattr(error, "errno", None) in _OF_THIS_MACHINE:
                raise
            raise InputError(f"{path} is not a sound bundle ({first_line(error, 80)}).") from None


def require_plain_names(folder: Path) -> None:
    """Refuse results in which a field that names a file or a folder could lead out of its place."""
    for file in (*folder.glob("runs/scores/**/[!.]*.json"), *folder.glob("sets/[!.]*.json")):
        with naming_damage(file):
            content = read_json(file)
            own = (content["task"], content["id"]) == file.parts[-3:-1] if file.name == "protocol.json" else True
            parts = content, content.get("planted", {}), *content.get("test_sets", {}).values()
            names = [part[key] for part in parts for key in _NAMING_FIELDS if part.get(key)]
            names += content.get("trainings", {}).values()
        if not (own and all(isinstance(name, str) and "/" not in name and name != ".." for name in names)):
            raise InputError(f"{file.relative_to(folder)} is refused, as it names another folder than its own.")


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
    return to / manifests[0].parent


def _require_small(members: Sequence[ZipInfo], path: Path, most_files: int = MOST_FILES) -> None:
    if len(members) > most_files or sum(member.file_size for member in members) > MOST_BYTES:
        raise InputError(
            f"{path} is too large: a bundle may hold {MOST_FILES:,} files and {MOST_BYTES / 1e9:g} GB, unpacked."
        )


def _seal(archive: ZipFile) -> bytes:
    return f"debias-bench {digest([(member.filename, member.CRC) for member in archive.infolist()])}".encode()
