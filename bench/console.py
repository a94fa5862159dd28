"""The console on which every command prints."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from bench.wording import printable

if TYPE_CHECKING:
    from rich.console import Console


def plain_console(*, stderr: bool = False) -> "Console":
    """Prints text as it is: a name such as poe[alpha=0.5] is not markup, and a line is not broken."""
    from rich.console import Console
    from rich.segment import Segment

    class PlainConsole(Console):
        def render(self, *arguments: Any, **options: Any) -> Iterator[Segment]:
            for segment in super().render(*arguments, **options):
                yield segment if segment.control else segment._replace(text=printable(segment.text))

    return PlainConsole(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=stderr)
