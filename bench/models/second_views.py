"""Refuse heads that seem to see a row twice and do not: a loss between them would teach the encoder nothing."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

from torch import nn

from bench.models.cost import width_of
from methods import Head, Unavailable, View
from methods.heads import AGAIN, Network, views_of

_FIX = "For a second view, read PAIR.again() for new dropout, or PAIR.of(NAME) for a variant that prepare() gives."
_OF_A_HEAD = ("classif", "summary", "qa_", "cls_", "pooler")  # in the names of rates that the encoder does not use


def check_second_views(heads: Mapping[str, Head], config: Mapping[str, Any], classes: int) -> None:
    """`config` is the encoder's."""
    keys = {name: head.reads.key for name, head in heads.items() if isinstance(head.reads, View)}
    if on_one_view := [(first, second) for first, second in combinations(keys, 2) if keys[first] == keys[second]]:
        modules = Network(heads, width_of(config), classes, 0).heads
        for first, second in on_one_view:
            if _compute_alike(modules[first], modules[second]):
                raise Unavailable(f"Its heads {first} and {second} do the same to the same encoding. {_FIX}")
    if any(view.variant == AGAIN for view in views_of(heads)) and _lacks_dropout(config):
        raise Unavailable("It reads a text again with new dropout, and this encoder has none. Choose another --model.")


def _compute_alike(first: nn.Module, second: nn.Module) -> bool:
    same_without_weights = type(first) is type(second) and not first.state_dict()
    return first is second or (same_without_weights and repr(vars(first)) == repr(vars(second)))


def _lacks_dropout(config: Mapping[str, Any]) -> bool:
    named = (config.get("text_config") or config).items()
    rates = [rate for name, rate in named if "drop" in name and not name.startswith(_OF_A_HEAD)]
    return bool(rates) and not any(rates)
