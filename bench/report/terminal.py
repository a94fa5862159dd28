"""The table on a terminal."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from bench.report.table import Cell, Table

_STYLES = {"best": "bold", "second": "underline", None: ""}
_COLUMNS_PER_SET = 25
_COLUMNS_FOR_SEEDS = 8


def show(table: Table, console: Console) -> None:
    room = console.width - max(len(row.name) for row in table.rows) - _COLUMNS_FOR_SEEDS
    console.print(Text(f"\n{table.heading}", style="bold"))
    for test_sets in table.panels(max(1, room // _COLUMNS_PER_SET)):
        panel = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        panel.add_column("method", overflow="fold")
        panel.add_column("n", justify="right")
        for name in test_sets:
            panel.add_column(Text(f"  {name}"), no_wrap=True)
            panel.add_column("    Δ", no_wrap=True)
        for row in table.rows:
            cells = (text for name in test_sets for text in _texts(row.cells[name]))
            panel.add_row(Text(row.name), row.seeds, *cells, style="dim" if row.is_reference else None)
        console.print(panel, soft_wrap=False)
    console.print(Text(table.caption), soft_wrap=False)


def _texts(cell: Cell) -> tuple[Text, Text]:
    accuracy = Text.assemble(" " * (6 - len(cell.mean)), (cell.mean, _STYLES[cell.rank]), cell.after_mean)
    return accuracy, Text(f"{cell.delta:>5}{cell.stars}")
