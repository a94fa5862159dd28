"""The flags that --preset laptop stands for."""

from dataclasses import asdict
from typing import Any

from tasks.recipe import Preset
from tasks.spec import Task

LAPTOP = Preset(
    model="cross-encoder/ms-marco-MiniLM-L6-v2",  # it has seen no NLI or FEVER data, unlike all-MiniLM-L6-v2
    epochs=1,
    lr=1e-4,
    head_lr=1e-3,
    bias_head="tokens",
    max_train=4000,
    max_test=3000,
)


def laptop_flags(task: Task) -> dict[str, Any]:
    return asdict(LAPTOP) | {name: value for name, value in asdict(task.laptop).items() if value is not None}
