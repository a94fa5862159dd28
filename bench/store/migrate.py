"""Fill the fields that older files lack, in memory, as they are read."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bench.names import CLAIM_ONLY, OWN
from bench.store.formats import read_arrays, read_json


def method(content: dict[str, Any], folder: Path, stages: Path) -> dict[str, Any]:
    if "bias_head" not in content:
        content["bias_head"] = _bias_head(content, folder, stages)
    return content


def _bias_head(method: Mapping[str, Any], folder: Path, stages: Path) -> dict[str, str]:
    """Find it among the heads that have stored logits."""
    seed = min(folder.glob("seed*.json"), default=None)
    if not seed or method["name"].partition("[")[0] == "adversarial":  # its claim head is meant to fail
        return {}
    trainings = read_json(seed)["trainings"]
    for role in [OWN] if OWN in trainings else trainings:
        logits = min((stages / trainings[role]).glob("logits/*.npz"), default=None)
        if "pair" in (heads := read_arrays(logits) if logits else {}):
            if "claim" in heads:
                return {"role": role, "head": "claim", "model": CLAIM_ONLY}
            if "bias" in heads:
                return {"role": role, "head": "bias", "model": f"{method['settings'].get('bias')}-only"}
    return {}
