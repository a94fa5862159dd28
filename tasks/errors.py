"""The error that users can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Something is wrong with the request or its files. The message is one line and needs no traceback."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    names = list(known)
    close = get_close_matches(name, names, n=1) or get_close_matches(name.lower(), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    choices = f"Choose from: {', '.join(names)}." if names else "There is none to choose from."
    return InputError(f"Unknown {kind} {name!r}.{hint} {choices}")


def first_line(error: BaseException, limit: int = 200) -> str:
    """The start of a library's message, short enough to quote inside one of ours."""
    line = next(iter(str(error).strip().splitlines()), type(error).__name__).rstrip(".")
    return line if len(line) <= limit else line[:limit] + "..."
