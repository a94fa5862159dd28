"""The `compare` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bench.cli.stored import CoarseRule, OneProtocol, OneTask, Out, Test
from bench.console import plain_console
from tasks.errors import InputError


def compare(
    a: Annotated[str, Argument(help="A method of the table, such as clever or 'poe[alpha=0.5]'.")],
    b: Annotated[str, Argument(help="The method to compare it with.")],
    task: OneTask = None,
    protocol: OneProtocol = None,
    out: Out = Path("results"),
    test: Test = "crossed",
    examples: Annotated[int, Option(min=0, help="Flipped rows to show, each way and for each test set.")] = 1,
    flips: Annotated[Path | None, Option(help="Write every flipped row to this CSV file.")] = None,
    coarse_rule: CoarseRule = None,
) -> None:
    """Show A minus B on each test set: interval, p, the smallest detectable difference, and rows that flipped."""
    from bench.judging.results import Results
    from bench.judging.stored import one_protocol
    from bench.report.comparison import Comparison
    from bench.store.own_files import write_file
    from bench.store.scores import ScoreStore

    console, out = plain_console(), out.expanduser()
    if flips and flips.expanduser().is_dir():
        raise InputError(f"--flips {flips} is a folder. Name a file.")
    stored = Results(ScoreStore(out), one_protocol(out, task, protocol, coarse_rule))
    comparison = Comparison(stored, a, b, test)
    comparison.show(console, examples)
    if flips:
        for note in write_file(flips.expanduser(), comparison.flips_as_csv()):
            console.print(note)
        console.print(f"\nWrote the flipped rows to {flips}")
