"""Tables as Markdown."""

import re
from collections.abc import Sequence

from tabulate import tabulate

from bench.report.papers.claims import Review
from bench.report.table import Cell, Table
from bench.wording import printable

_EMPHASIS = {"best": "**{}**", "second": "<ins>{}</ins>", None: "{}"}
_SPECIAL = re.compile(r"[\\`*_<>|&$~#]|(?<=\])[(\[:]")


def document(*parts: str) -> str:
    return "\n".join(filter(None, parts))


def paragraph(text: str) -> str:
    return text and f"{escape(text)}\n"


def conclusion(heading: str, sentences: Sequence[str]) -> str:
    return as_list(f"{heading}: conclusion", sentences)


def as_list(heading: str, sentences: Sequence[str]) -> str:
    return f"### {escape(heading)}\n\n" + "".join(f"- {escape(sentence)}\n" for sentence in sentences)


def render(table: Table) -> str:
    headers = [table.corner, *(["n"] if table.has_seeds else [])]
    headers += [escape(text) for name in table.groups for text in table.flat_headers(name)]
    entries = [
        [
            escape(entry.title),
            *([entry.seeds] if table.has_seeds else []),
            *(_text(cell) for name in table.groups for cell in entry.cells[name]),
        ]
        for entry in table.entries
    ]
    body = _grid(headers, entries, ["left" if text in (table.corner, *table.prose) else "right" for text in headers])
    return "\n\n".join([f"### {escape(table.heading)}", body, *map(escape, [table.caption, *table.notes])]) + "\n"


def render_review(review: Review) -> str:
    headers = ["Claim", "Published", "This run", "Verdict", "Why"]
    entries = [
        [escape(text) for text in (judged.claim, judged.published, judged.ours, judged.verdict, judged.reason)]
        for judged in review.judged
    ]
    parts = [
        f"### {escape(review.heading)}",
        escape(review.tally),
        _grid(headers, entries, ["left"] * len(headers)),
        escape(review.legend),
        "What differs from the paper:",
        "\n".join(f"- {escape(difference)}" for difference in review.differences),
    ]
    return "\n\n".join(parts) + "\n"


def escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", printable(" ".join(text.split())))


def _grid(headers: Sequence[str], entries: Sequence[Sequence[str]], alignment: Sequence[str]) -> str:
    return tabulate(entries, headers, tablefmt="pipe", disable_numparse=True, colalign=alignment)


def _text(cell: Cell) -> str:
    return _EMPHASIS[cell.rank].format(cell.value) + _SPECIAL.sub(r"\\\g<0>", printable(cell.after_value))
