"""Small helpers for messages and captions."""

import re
from collections.abc import Sequence

REPLACEMENT = "\N{REPLACEMENT CHARACTER}"
# Control codes other than tab and newline, switches of the writing direction, and what cannot be encoded.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Replace the characters that a terminal, a page or LaTeX would obey rather than show."""
    return _UNPRINTABLE.sub(REPLACEMENT, text.replace("\r\n", "\n"))


def shortened(text: str, most: int) -> str:
    """Put a user's text on one line, and cut it after `most` characters."""
    line = printable(" ".join(text.split()))
    return line[:most] + "..." * (len(line) > most)


def in_percent(share: float) -> float:
    """Scale a share, and drop the floating-point noise that would decide a tie when it is rounded."""
    return round(100 * float(share), 9)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def listed(items: Sequence[str], last: str = "and", most: int | None = None) -> str:
    """Join them as "a, b and c", or with `most` of 2, "a, b and 3 more"."""
    if most and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most} more"]
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
