"""The `check` command."""

import typer

from bench.cli import options
from bench.console import plain_console
from bench.request import Machine


def check(
    model: options.Model = None,
    precision: options.Precision = "auto",
    threads: options.Threads = 1,
    plain: options.Plain = False,
) -> None:
    """Tell in about a minute whether this machine is ready, and how long the FEVER table would take on it."""
    from bench.check import findings

    console, ready = plain_console(), True
    for verdict, text in findings(model, Machine(precision=precision, threads=threads, plain=plain)):
        console.print(f"{verdict:7}{text}")
        ready &= verdict != "FAILED"
    console.print("This machine is ready." if ready else "This machine is not ready. Each failure above names its fix.")
    raise typer.Exit(0 if ready else 1)
