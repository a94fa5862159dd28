"""A table as LaTeX. It needs the booktabs package and no other."""

import re
from itertools import groupby

from bench.report.formats.latex_text import MARKS, escape
from bench.report.table import WRAPPED_TITLE, Cell, Table, TableEntry
from bench.store.formats import slug

_TEXT_WIDTH, _GAP = 98, 2  # in characters: what fits 5.5 inches, a narrow conference page, without scaling
_LINES_PER_PAGE, _CAPTION_WIDTH = 56, 66  # in lines of the table, and the caption's characters that displace one
_EMPHASIS = {"best": r"\textbf{%s}", "second": r"\underline{%s}", None: "%s"}


def render(table: Table, label: str) -> str:
    """Panels that would not fit one page continue in a further float."""
    panels, floats = table.panels(_TEXT_WIDTH, _GAP), []
    caption = f"\\caption{{{escape(table.caption)}}}\n\\label{{tab:{slug(label)}}}{_notes(table)}"
    room = _LINES_PER_PAGE - len(" ".join([table.caption, *table.notes])) // _CAPTION_WIDTH
    while panels:
        count = max(1, room // (len(table.entries) + 4))
        floats.append(_float(table, panels[:count], caption))
        panels, room, caption = panels[count:], _LINES_PER_PAGE - 1, r"\addtocounter{table}{-1}\caption{Continued.}"
    return "\n".join([r"% Needs \usepackage{booktabs}", *floats]) + "\n"


def _notes(table: Table) -> str:
    paragraphs = "\\par\n".join(map(escape, table.notes))
    return paragraphs and f"\n\\par\\smallskip\\parbox{{\\linewidth}}{{\\scriptsize\n{paragraphs}\\par}}"


def _float(table: Table, panels: list[list[str]], caption: str) -> str:
    columns = "l" + ("r" if table.has_seeds else "") + "r@{}l" * (len(table.columns) * len(panels[0]))
    lines = [
        r"\begin{table*}[tp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
        r"\toprule",
        "\n\\midrule[\\heavyrulewidth]\n".join(_panel(table, groups) for groups in panels),
        r"\bottomrule",
        r"\end{tabular}",
        caption,
        r"\end{table*}",
    ]
    return "\n".join(lines)


def _panel(table: Table, groups: list[str]) -> str:
    corner, width = [table.corner, *(["$n$"] if table.has_seeds else [])], 2 * len(table.columns)
    names = [_spanning(width, escape(name)) for name in groups]
    if len(table.columns) == 1:
        if not any(cell.after_value for entry in table.entries for name in groups for cell in entry.cells[name]):
            names = [f"{escape(name)} &" for name in groups]  # flush right, like the bare figures below
        names = [f"& {escape(name)}" if name in table.prose else text for name, text in zip(groups, names, strict=True)]
        lines = [_line([*corner, *names])]
    else:
        starts = [len(corner) + width * index + 1 for index in range(len(groups))]
        lines = [
            _line([""] * len(corner) + names),
            " ".join(rf"\cmidrule(lr){{{start}-{start + width - 1}}}" for start in starts),
            _line(corner + [_spanning(2, escape(column)) for column in table.columns] * len(groups)),
        ]
    for _, entries in groupby(table.entries, key=lambda entry: entry.kind):
        lines += [r"\midrule", *(_entry(table, entry, groups) for entry in entries)]
    return "\n".join(lines)


def _entry(table: Table, entry: TableEntry, groups: list[str]) -> str:
    title = escape(entry.title)
    if table.prose and len(entry.title) > WRAPPED_TITLE:
        title = _wrapped(re.sub(r",|\{\[\}|(?<!\\)=", r"\g<0>\\allowbreak{}", title), WRAPPED_TITLE / _TEXT_WIDTH)
    texts = [title, *([entry.seeds] if table.has_seeds else [])]
    for name in groups:
        if name in table.prose:
            texts += ["", _wrapped(escape(entry.cells[name][0].words), table.room_for_prose(_TEXT_WIDTH, _GAP))]
        else:
            texts += [text for cell in entry.cells[name] for text in _texts(cell)]
    return _line(texts)


def _wrapped(text: str, share_of_line: float) -> str:
    return rf"\parbox[t]{{{share_of_line:.2f}\linewidth}}{{\raggedright {text}\strut}}"


def _texts(cell: Cell) -> tuple[str, str]:
    """What follows a figure has a column of its own, so that decimal points line up."""
    value = f"${escape(cell.value)}$" if re.match(r"[+-]", cell.value) else escape(cell.value)
    marks = cell.marks and f"$^{{{cell.marks.translate(str.maketrans(MARKS))}}}$"
    interval = cell.words and f"~${cell.words}$"
    return _EMPHASIS[cell.rank] % value, (cell.std and rf"\,$\pm$\,{cell.std}") + marks + interval


def _spanning(columns: int, text: str) -> str:
    return rf"\multicolumn{{{columns}}}{{c}}{{{text}}}"


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
