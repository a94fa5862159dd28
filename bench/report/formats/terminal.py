"""A table on a terminal."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from bench.report.table import Cell, Section, Table

_STYLES = {"best": "bold", "second": "underline", None: ""}
_WIDEST_TEXT = 100


def show_conclusion(heading: str, sentences: Sequence[str], console: Console) -> None:
    show_list(f"{heading}: conclusion", sentences, console)


def show_list(heading: str, sentences: Sequence[str], console: Console) -> None:
    console.print(Text(f"\n{heading}\n", style="bold"))
    for sentence in sentences:  # wrapped here, so that a name with a hyphen stays whole
        lines = textwrap.wrap(sentence, min(console.width, _WIDEST_TEXT) - 2, break_on_hyphens=False)
        console.print(Text("- " + "\n  ".join(lines)))


def show_section(section: Section, console: Console) -> None:
    if section.finding:
        console.print(Text(f"\n{section.finding}"), soft_wrap=False)
    for table in section.tables:
        show(table, console)


def show(table: Table, console: Console, *, titles: bool = False) -> None:
    """Print the table. Without `titles`, entries go by the names that commands take."""
    table = table if titles else replace(table, entries=[replace(entry, title=entry.name) for entry in table.entries])
    console.print(Text(f"\n{table.heading}\n", style="bold"))
    for groups in table.panels(console.width, gap=1, flat=True):
        panel = RichTable(box=box.SIMPLE_HEAD, padding=0, show_edge=False)
        panel.add_column(table.corner.lower(), overflow="fold")
        columns = [[Text(entry.seeds) for entry in table.entries]] if table.has_seeds else []
        if table.has_seeds:
            panel.add_column("n", justify="right")
        for name in groups:
            for index, header in enumerate(table.flat_headers(name)):
                cells = [entry.cells[name][index] for entry in table.entries]
                indent = " " if index == 0 and name not in table.prose else ""  # sets the groups apart
                width = len(indent) + max(len(cell.value) for cell in cells)
                panel.add_column(Text(f"{indent}{header}".rjust(width)), no_wrap=name not in table.prose)
                columns.append([_text(cell, width) for cell in cells])
        for entry, *texts in zip(table.entries, *columns, strict=True):
            panel.add_row(Text(entry.title), *texts, style="dim" if entry.kind == "reference" else None)
        console.print(panel, soft_wrap=False)
        console.print()
    for paragraph in (table.caption, *table.notes):
        console.print(Text(paragraph), soft_wrap=False)


def _text(cell: Cell, width: int) -> Text:
    return Text.assemble(" " * (width - len(cell.value)), (cell.value, _STYLES[cell.rank]), cell.after_value)
