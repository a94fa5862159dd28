"""Let a long generation say how far it has come."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
listener: ContextVar[Callable[[float], None]] = ContextVar("listener", default=lambda share: None)
"""Is told the share that is done. A worker sets it for each generation."""


def with_progress(items: Sequence[T]) -> Iterator[T]:
    for done, item in enumerate(items, 1):
        yield item
        listener.get()(done / len(items))
