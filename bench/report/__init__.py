"""Tables from stored scores. Needs no GPU, Ray, model, data or method's code."""

from pathlib import Path

from rich.console import Console

from bench.report import csv_files, latex, markdown, terminal
from bench.report.summary import summarise
from bench.report.table import build_table
from bench.store.scores import Protocol, ScoreStore
from tasks.files import write_text


def write_report(out: Path, protocol: Protocol, console: Console) -> None:
    """Print the protocol's table, and write it to `out/<task>/` in every format."""
    summary = summarise(ScoreStore(out), protocol)
    table = build_table(summary)
    files = {
        "table.tex": latex.render(table, protocol.task),
        "table.md": markdown.render(table),
        "scores.csv": csv_files.scores(summary),
        "summary.csv": csv_files.summary(summary),
    }
    for name, text in files.items():
        write_text(out / protocol.task / name, text)
    terminal.show(table, console)
    console.print(f"\nWrote {', '.join(files)} to {out / protocol.task}")
