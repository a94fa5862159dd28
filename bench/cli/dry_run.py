"""What --dry-run does about things that are not on this machine."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, ParamSpec

from bench.cli.console import plain_console
from bench.wording import counted
from tasks.network import NotFetched, downloads_off

if TYPE_CHECKING:
    from rich.console import Console

    from bench.planning.request import Request

Flags = ParamSpec("Flags")


def offline_in_a_dry_run(command: Callable[Flags, None]) -> Callable[Flags, None]:
    """With --dry-run, the command fetches nothing, and ends by listing what it would have fetched."""

    @wraps(command)
    def wrapped(*arguments: Flags.args, **flags: Flags.kwargs) -> None:

        if not flags.get("dry_run"):
            return command(*arguments, **flags)
        console = plain_console()
        with downloads_off() as wanted:
            try:
                command(*arguments, **flags)
            except NotFetched:
                console.print("The stages can be listed once the task is fetched.")
            finally:
                if wanted:
                    console.print("\n  ".join(["Would fetch:", *wanted]))

    return wrapped


def describe_unplanned(request: "Request", seeds: int, console: "Console") -> None:
    """A stage is named after its rows and its encoder, so without them nothing can be looked up."""
    from bench.planning.request import describe

    methods = ", ".join(choice.method.name + choice.method.changes() for choice in request.choices)
    console.print(f"{describe(request.task)}: its stages can be listed once its data and encoder are fetched.")
    console.print(f"Would run, unless stored: {methods}, with {counted(seeds, 'seed')}.")
