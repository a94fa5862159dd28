"""Facts about the software and the process, for a run's record."""

import os
import platform
import resource
import subprocess
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

import bench


@cache
def software() -> dict[str, str | None]:
    libraries = {name: version(name) for name in ("torch", "transformers", "numpy")}
    return {"debias-bench": bench.__version__, "commit": _commit(), "python": platform.python_version(), **libraries}


def _commit() -> str | None:
    if given := os.environ.get("DEBIAS_BENCH_COMMIT"):  # cluster workers and jobs run a copy without .git
        return given
    root = Path(bench.__file__).parent.parent
    if not (root / ".git").exists():  # installed, perhaps inside somebody else's repository
        return None
    try:
        command = ["git", "describe", "--always", "--dirty", "--exclude=*", "--abbrev=12"]
        return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def peak_memory_mb() -> int:
    """The most that this process has held so far."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit // 2**20
