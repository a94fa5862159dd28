"""Locks between processes. The kernel lets go of one when its holder dies, so none is ever stale."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path
from typing import Self


class Lock:
    def __init__(self, path: Path, descriptor: int) -> None:
        self.path, self.descriptor = path, descriptor

    @classmethod
    def take(cls, path: Path) -> Self | None:
        """None if another holds it. A file system without locks, such as some Lustre mounts, grants every one."""
        path.parent.mkdir(parents=True, exist_ok=True)
        while True:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
            if not _granted(descriptor, fcntl.LOCK_EX):
                os.close(descriptor)
                return None
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), path.stat()):
                    return cls(path, descriptor)
            os.close(descriptor)  # its last holder removed this file just after it was opened

    def release(self) -> None:
        self.path.unlink(missing_ok=True)
        os.close(self.descriptor)


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return not _granted(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _granted(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True
