"""The table as Markdown."""

import re

from tabulate import tabulate

from bench.report.table import Cell, Table

_EMPHASIS = {"best": "**{}**", "second": "<ins>{}</ins>", None: "{}"}
_SPECIAL = re.compile(r"[\\`*_<>|&$~#]|(?<=\])[(\[:]")


def render(table: Table) -> str:
    headers = ["Method", "n", *(text for name in table.test_sets for text in (escape(name), "Δ"))]
    rows = [
        [escape(row.title), row.seeds, *(text for name in table.test_sets for text in _texts(row.cells[name]))]
        for row in table.rows
    ]
    alignment = ["left", *["right"] * (len(headers) - 1)]
    body = tabulate(rows, headers, tablefmt="pipe", disable_numparse=True, colalign=alignment)
    return f"### {escape(table.heading)}\n\n{body}\n\n{escape(table.caption)}\n"


def escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))


def _texts(cell: Cell) -> tuple[str, str]:
    return _EMPHASIS[cell.rank].format(cell.mean) + cell.after_mean, cell.delta + escape(cell.stars)
