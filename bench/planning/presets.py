"""Named sets of flags."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    recipe: Mapping[str, object]
    max_train: int
    max_test: int


PRESETS = {
    # This encoder has seen no NLI or FEVER data, unlike all-MiniLM-L6-v2.
    "laptop": Preset(
        {"model": "cross-encoder/ms-marco-MiniLM-L6-v2", "epochs": 1, "lr": 1e-4, "head_lr": 1e-3},
        max_train=4000,
        max_test=3000,
    )
}
