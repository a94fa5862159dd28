"""Running and judging: the command line, the plan, training, the store, statistics and tables."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bench.api import RunFailed, StoredResults, evaluate, load_results, run
    from bench.export.predictor import Predictor
    from tasks import InputError

__version__ = "0.4.0"
__all__ = [
    "InputError",
    "RunFailed",
    "StoredResults",
    "__version__",
    "evaluate",
    "load_predictor",
    "load_results",
    "run",
]
NOT_ON_WINDOWS = "debias-bench needs Linux, so on Windows install and run it inside WSL (wsl --install)."
_IMPORTED_AT_FIRST_USE = {  # so that --help starts at once
    **dict.fromkeys(("run", "evaluate", "RunFailed", "load_results", "StoredResults"), "bench.api"),
    "InputError": "tasks",
}


def __getattr__(name: str) -> Any:
    if name not in _IMPORTED_AT_FIRST_USE:
        raise AttributeError(f"module 'bench' has no attribute {name!r}")
    if name in ("run", "evaluate") and sys.platform == "win32":
        raise import_module("tasks").InputError(NOT_ON_WINDOWS)
    return getattr(import_module(_IMPORTED_AT_FIRST_USE[name]), name)


def load_predictor(
    folder: str | Path, method_file: str | Path | None = None, bias_file: str | Path | None = None
) -> "Predictor":
    """Open an exported model. Call the result with (claim, evidence) pairs, to get each one's `label` and `scores`."""
    from bench.export.predictor import Predictor

    return Predictor(Path(folder).expanduser(), *(Path(file) if file else None for file in (method_file, bias_file)))


class _SiblingFinder:
    """Finds `methods` and `tasks` beside this package, ahead of a user's own `tasks.py` in the working directory."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name not in ("methods", "tasks"):
            return None
        return PathFinder.find_spec(name, [str(Path(__file__).parent.parent)])


sys.meta_path.insert(0, _SiblingFinder)
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # else the Hub's client calls home even for a cached model
# oneDNN keeps a kernel for each shape. Our batches all differ, and its default of 1,024 doubles a worker's memory.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")
