"""The cores and the memory that this process may use. Ray counts the whole machine's, even inside a Slurm job."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cores() -> int:
    cores = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for folder in _cgroups("cpu"):
        with suppress(ValueError):  # no such file, or no limit
            quota, period = map(int, _words(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"))
            cores += [max(1, quota // period)] if quota > 0 else []
    return min(cores)


def usable_memory() -> int:
    """The bytes that are still free. Cached files count as free, since the kernel gives them up."""
    free = [psutil.virtual_memory().available]
    for folder in _cgroups("memory"):
        with suppress(ValueError):
            (limit,) = map(int, _words(folder, "memory.max", "memory.limit_in_bytes"))
            words = _words(folder, "memory.stat")
            used = dict(zip(words[::2], words[1::2], strict=True))
            free.append(limit - int(used.get("anon") or used.get("total_rss") or 0))
    return min(free)


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's group and those above it, any of which may set a limit. Version 2 names no controllers."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            yield from (_CGROUPS / controllers / folder for folder in (group, *group.parents))


def _words(folder: Path, *files: str) -> list[str]:
    """The words in those of the files that can be read. The two versions of cgroups name them differently."""
    words: list[str] = []
    for file in files:
        with suppress(OSError):
            words += (folder / file).read_text().split()
    return words
