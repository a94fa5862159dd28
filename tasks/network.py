"""The switch that every download obeys."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tasks.errors import InputError

_wanted: ContextVar[list[str] | None] = ContextVar("wanted", default=None)


class NotFetched(InputError):
    """Something is not on this machine, and downloads are off."""


@contextmanager
def downloads_off() -> Iterator[list[str]]:
    """Yields a list that gains words for each thing that would have been fetched."""
    wanted: list[str] = []
    token = _wanted.set(wanted)
    try:
        yield wanted
    finally:
        _wanted.reset(token)


def require_network(what: str) -> None:
    """Call this before opening any connection to fetch `what`."""
    if (wanted := _wanted.get()) is not None:
        if what not in wanted:
            wanted.append(what)
        raise NotFetched(f"Downloads are off, and this machine lacks {what}.")
