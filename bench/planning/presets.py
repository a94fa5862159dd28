"""Named sets of flags."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    # This encoder has seen no NLI or FEVER data, unlike all-MiniLM-L6-v2.
    "laptop": {"model": "cross-encoder/ms-marco-MiniLM-L6-v2", "epochs": 1, "lr": 1e-4, "head_lr": 1e-3}
    | {"max_train": 4000, "max_test": 3000}
}
