"""The arithmetic that a training cannot avoid, from which benchmarks and estimates of time start."""

from collections.abc import Mapping
from typing import Any

TRAINING_FLOPS, EVALUATION_FLOPS = 6, 2  # for each weight and token
BERT_BASE = {"hidden_size": 768, "num_hidden_layers": 12}  # enough of its configuration for an estimate


def weights_per_token(config: Mapping[str, Any]) -> int:
    """Count the linear weights that every token passes. The last layer is needed for one token of an example."""
    config = config.get("text_config") or config
    width = width_of(config)
    inner = config.get("intermediate_size") or 4 * width
    layers = config.get("num_hidden_layers") or config.get("n_layers") or config.get("n_layer", 1)
    return max(1, layers - 1) * (4 * width**2 + 2 * width * inner)


def width_of(config: Mapping[str, Any]) -> int:
    config = config.get("text_config") or config
    return next(filter(None, map(config.get, ("hidden_size", "dim", "n_embd", "d_model"))), 768)  # else BERT-base's
