"""Locks between processes. The kernel lets go of one when its holder dies, so none is ever stale."""

import errno
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


def take_lock(path: Path) -> BaseFileLock | None:
    """Return None if another holds it. A file system without locks, such as some Lustre mounts, grants all."""
    lock = FileLock(path, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        return None
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            raise
    return lock


def release_lock(lock: BaseFileLock) -> None:
    Path(lock.lock_file).unlink(missing_ok=True)
    lock.release()
