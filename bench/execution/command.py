"""What lasts for one whole command: its answer to SIGTERM, and a Ray that several sweeps share."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
_kept: ContextVar[tuple[ExitStack, dict[object, Any]]] = ContextVar("kept")


@contextmanager
def command_scope() -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # the only one that may handle signals
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Ctrl-C: a KeyboardInterrupt
            stack.callback(signal.signal, signal.SIGTERM, before or signal.SIG_DFL)
        stack.callback(_kept.reset, _kept.set((stack, {})))
        yield


@contextmanager
def kept(key: object, open_it: Callable[[], AbstractContextManager[T]]) -> Iterator[T]:
    """Opened at its first use and closed when the command ends or, outside a command, when this block does."""
    with ExitStack() as own:
        stack, opened = _kept.get((own, {}))
        if key not in opened:
            opened[key] = stack.enter_context(open_it())
        yield opened[key]
