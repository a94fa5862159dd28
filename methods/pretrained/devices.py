"""Choose the device that a model runs on."""

from functools import cache

import torch

from tasks.errors import first_line


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() and not gpu_problem() else "cpu")


def gpu_problem(index: int = 0) -> str:
    """Why torch cannot compute on that GPU, or nothing if it can. Being counted proves neither driver nor build."""
    try:
        _compute_on(index)
    except Exception as error:  # a CPU build, an old driver and an old GPU each raise their own kind
        return first_line(error)
    return ""


@cache  # a success stands, or a process would move to the CPU without a word when its GPU fills up
def _compute_on(index: int) -> None:
    # Not tiny: a GPU without room for this has none for a model.
    ones = torch.ones(4096, 4096, device=torch.device("cuda", index))
    (ones @ ones).sum().item()
