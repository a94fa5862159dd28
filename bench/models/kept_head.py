"""A finished classifier as an encoder: all of it but the last layer, whose weights start the `pair` head.

Its own forward pass does the rest, so this needs to know nothing of an architecture's pooling.
"""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn


class LastLayer(NamedTuple):
    name: str  # of the module that was taken out
    weight: Tensor  # a row for each of the task's labels
    bias: Tensor

    def copy_to(self, head: Any) -> None:
        """`head` is a `linear_head`. The classifier has its own dropout before that layer."""
        head[0].p = 0.0
        head[1].load_state_dict({"weight": self.weight, "bias": self.bias})


def last_layer_of(model: Any) -> LastLayer | None:
    return getattr(model, "kept_last_layer", None)


@torch.no_grad()
def without_last_layer(classifier: Any, outputs: Sequence[int]) -> Any:
    """In place. Its `logits` are then the features that the layer read."""
    layers = [(name, part) for name, part in classifier.named_modules() if isinstance(part, nn.Linear)]
    name, layer = [(name, part) for name, part in layers if part.out_features == classifier.config.num_labels][-1]
    bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias
    classifier.set_submodule(name, nn.Identity())
    classifier.kept_last_layer = LastLayer(name, layer.weight[list(outputs)], bias[list(outputs)])
    return classifier


def with_last_layer(model: Any, layer: nn.Linear) -> Any:
    """A copy that is a whole classifier again."""
    classifier = copy.deepcopy(model).eval()
    classifier.set_submodule(model.kept_last_layer.name, layer)
    return classifier
