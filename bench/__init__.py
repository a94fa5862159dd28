"""Running and judging: the command line, the plan, training, the store, statistics and tables."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bench.export.predictor import Predictor

__version__ = "0.2.0"
__all__ = ["__version__", "load_predictor"]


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
