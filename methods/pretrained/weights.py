"""Make sure that a loaded transformers model holds the checkpoint's weights, and nothing of an earlier task."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

_EARLIER_TASK_KEYS = (
    "finetuning_task",
    "_num_labels",
    "sbert_ce_default_activation_function",
    "sentence_transformers",
)


def require_weights(model: Any, loading: Mapping[str, Any], *, new_head: bool) -> None:
    """transformers draws at random what it does not find. With a `new_head`, the head and the pooler may be drawn."""
    body = "" if model.base_model is model else f"{model.base_model_prefix}."

    def is_needed(name: str) -> bool:
        return not new_head or name.startswith(body)

    for name, found, wanted in sorted(loading["mismatched_keys"]):
        if is_needed(name):
            raise ValueError(f"its tensor {name} has the shape {list(found)}, and config.json asks for {list(wanted)}")
    missing = sorted(filter(is_needed, loading["missing_keys"]))
    if new_head:
        missing = [name for name in missing if not name.startswith(f"{body}pooler.")]
    if missing:
        rest = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        cause = f"its weights lack the tensor {missing[0]}{rest}"
        for name in sorted(loading["unexpected_keys"]):
            if name.endswith(missing[0]):
                raise ValueError(f"{cause}. Save them without the prefix {name.removesuffix(missing[0])!r}")
        raise ValueError(cause)


def copy_into_memory(model: Any) -> None:
    """Loaded tensors are mapped from their file: they would change with it, and kill the process if it shrank."""
    for tensor in chain(model.parameters(), model.buffers()):
        tensor.data = tensor.data.clone()


def forget_earlier_task(model: Any) -> None:
    """A fine-tuned checkpoint's configuration describes a head that is gone."""
    config = model.config
    config.problem_type, config.architectures = None, [type(model).__name__]
    config.id2label = {
        index: f"LABEL_{index}" for index in range(2 if model.base_model is model else config.num_labels)
    }
    config.label2id = {label: index for index, label in config.id2label.items()}
    for key in _EARLIER_TASK_KEYS:
        vars(config).pop(key, None)
