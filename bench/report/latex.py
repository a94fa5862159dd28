"""The table as LaTeX. It needs the booktabs package and no other."""

from bench.report.table import ONE_CLASS_MARK, Cell, Table, TableRow
from bench.store.formats import slug

_SETS_PER_PANEL = 3  # what fits the text width of a paper without scaling
_EMPHASIS = {"best": r"\textbf{%s}", "second": r"\underline{%s}", None: "%s"}
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # after \\ they would be read as its arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$", "Δ": r"$\Delta$", ONE_CLASS_MARK: r"$\dagger$"}
)


def render(table: Table, task: str) -> str:
    panels = table.panels(_SETS_PER_PANEL)
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table*}[tp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\begin{{tabular}}{{@{{}}lr{'r@{}lr@{}l' * len(panels[0])}@{{}}}}",
        r"\toprule",
        "\n\\midrule[\\heavyrulewidth]\n".join(_panel(table, test_sets) for test_sets in panels),
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{escape(table.caption)}}}",
        rf"\label{{tab:{slug(task)}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def escape(text: str) -> str:
    return " ".join(text.split()).translate(_ESCAPES)


def _panel(table: Table, test_sets: list[str]) -> str:
    lines = [
        _line(["", "", *(_spanning(4, escape(name)) for name in test_sets)]),
        " ".join(rf"\cmidrule(lr){{{4 * index - 1}-{4 * index + 2}}}" for index in range(1, len(test_sets) + 1)),
        _line(["Method", "$n$", *[_spanning(2, "Accuracy"), _spanning(2, r"$\Delta$")] * len(test_sets)]),
    ]
    for references in (True, False):
        if rows := [_row(row, test_sets) for row in table.rows if row.is_reference == references]:
            lines += [r"\midrule", *rows]
    return "\n".join(lines)


def _row(row: TableRow, test_sets: list[str]) -> str:
    return _line([escape(row.title), row.seeds, *(text for name in test_sets for text in _texts(row.cells[name]))])


def _texts(cell: Cell) -> tuple[str, ...]:
    """Mean, deviation, difference and marks each have a column, so that decimal points line up."""
    spread = (rf"\,$\pm$\,{cell.std}" if cell.std else "") + r"$^\dagger$" * cell.one_class
    delta, stars = cell.delta and f"${cell.delta}$", cell.stars and f"$^{{{cell.stars}}}$"
    return _EMPHASIS[cell.rank] % cell.mean, spread, delta, stars


def _spanning(columns: int, text: str) -> str:
    return rf"\multicolumn{{{columns}}}{{c}}{{{text}}}"


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
