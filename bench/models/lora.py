"""LoRA (Hu et al. 2021): train a low-rank update of each linear layer, and leave the pretrained weights as they are."""

import warnings
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from tasks import InputError

_ALPHA = 32  # an update is scaled by alpha / rank, so one learning rate suits a range of ranks
_ADAPTER = "default"


def require_peft() -> None:
    if not find_spec("peft"):
        raise InputError("--lora needs the package peft. Run: pip install peft")


def add_adapters(model: Any, rank: int) -> None:
    """In place, from torch's generator. The model still saves and loads weights as the stock one does."""
    require_peft()
    from peft import LoraConfig, inject_adapter_in_model
    from peft.tuners.lora import LoraLayer

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # GPT-2's layers are transposed, which peft handles
        inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=_ALPHA, target_modules="all-linear"), model, _ADAPTER)
    for layer in model.modules():
        if isinstance(layer, LoraLayer) and isinstance(layer, torch.nn.Module):
            layer.register_state_dict_post_hook(_save_merged)
            layer.register_load_state_dict_pre_hook(_load_merged)


@torch.no_grad()
def _save_merged(layer: Any, state: dict[str, Tensor], prefix: str, *unused: object) -> None:
    """So that whatever reads stored weights needs to know nothing of LoRA, and runs without peft."""
    for name in [name for name in state if name.startswith(prefix)]:
        del state[name]
    layer.base_layer.state_dict(destination=state, prefix=prefix)
    state[f"{prefix}weight"] = state[f"{prefix}weight"] + layer.get_delta_weight(_ADAPTER)


def _load_merged(layer: Any, state: dict[str, Tensor], prefix: str, *unused: object) -> None:
    """The loaded weights become the frozen ones, and the adapter starts again from no update."""
    for name in layer.base_layer.state_dict():
        state[f"{prefix}base_layer.{name}"] = state.pop(prefix + name)
    state[f"{prefix}lora_A.{_ADAPTER}.weight"] = layer.lora_A[_ADAPTER].weight
    state[f"{prefix}lora_B.{_ADAPTER}.weight"] = torch.zeros_like(layer.lora_B[_ADAPTER].weight)
