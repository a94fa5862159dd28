"""Find the header of a table, and pair it with the cells of each row below."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any

from tasks.errors import InputError
from tasks.reading.records import Record
from tasks.words import name_key

Cells = Sequence[Any]
HEADER_WITHIN = 50  # rows that are not empty


def filled_width(cells: Cells) -> int:
    """How many cells there are up to the last one that is not empty."""
    width = len(cells)
    while width and (cells[width - 1] is None or not str(cells[width - 1]).strip()):
        width -= 1
    return width


def names_in(cells: Cells) -> list[str]:
    return ["" if cell is None else name_key(str(cell)) for cell in cells]


def expected_in(cells: Cells, expect: Collection[str]) -> int:
    """How many expected names the row holds. One alone counts as none, since a title or a value may be that word."""
    found = len(set(names_in(cells)).intersection(expect))
    return found if found > 1 else 0


def header_position(rows: Sequence[Cells], expect: Collection[str]) -> int:
    """The row with the most expected names, or else the first that is as wide as most. Titles are narrower."""
    found = [expected_in(cells, expect) for cells in rows]
    if any(found):
        return found.index(max(found))
    widths = [filled_width(cells) for cells in rows]
    usual = max(Counter(widths).items(), key=lambda item: (item[0] > 1, item[1], item[0]))[0]
    return next(position for position, width in enumerate(widths) if width >= usual)


def needed_width(header: Cells, expect: Collection[str]) -> int:
    """How many cells a row needs to reach every column that is read."""
    if not expected_in(header, expect):
        return filled_width(header)
    return max(position for position, name in enumerate(names_in(header), 1) if name in expect)


def _is_fence(cells: Cells) -> bool:
    """Whether it is the line that a chat model puts around a table."""
    return len(cells) == 1 and str(cells[0]).strip() == "```"


def _is_a_row(names: Sequence[str], below: Sequence[Sequence[str]], expect: Collection[str]) -> bool:
    """Whether a header has no expected name, and has what only rows have: a sentence, or a value that recurs below."""
    pairs = (pair for cells in below if cells != names for pair in zip(names, cells, strict=False))
    recurring = {name for name, cell in pairs if name and name == cell}
    has_expected = any(name in expect and name not in recurring for name in names)
    return not has_expected and bool(recurring or any(name.count(" ") > 3 for name in names))


def table_records(
    numbered: Iterable[tuple[str, Cells]],
    expect: Collection[str],
    columns: Sequence[str] = (),
    *,
    fewest_cells: int = 0,
    ragged: bool = False,
) -> Iterator[Record]:
    """`columns` names the first columns of a table without a header. `ragged` rows may have any number of cells."""
    rows = ((where, cells) for where, cells in numbered if filled_width(cells) and not _is_fence(cells))
    if not (head := list(islice(rows, HEADER_WITHIN))):
        return
    if columns:
        start, header = 0, [*columns, *[""] * (len(head[0][1]) - len(columns))]
        names = names_in(header)
    else:
        start = header_position([cells for _, cells in head], expect) + 1
        header = ["" if cell is None else str(cell) for cell in head[start - 1][1]]
        names = names_in(header)
        if expect and _is_a_row(names, [names_in(cells) for _, cells in head[start:]], expect):
            raise InputError(
                f"{head[start - 1][0]}: the table seems to have no header, since it starts with {str(header)[:200]}. "
                'Add a line of column names, or give them in a task file, as in columns = ["id", "claim"]. '
                "If this is the header, name its columns with flags such as --claim, --text and --label."
            )
        for name, count in Counter(filter(None, names)).items():
            if count > 1 and (name in expect or not expect):
                raise InputError(f"{head[start - 1][0]}: {count} columns are called {name!r}. Rename all but one.")
    named = len(names) if columns else filled_width(names)
    for where, cells in chain(head[start:], rows):
        if not ragged and len(cells) > len(names) and filled_width(cells) > named:
            raise InputError(
                f"{where}: {filled_width(cells)} cells, but the table has {named} columns. "
                "A text that holds the separator needs quotes around it."
            )
        if not ragged and len(cells) < fewest_cells:
            raise InputError(
                f"{where}: only {len(cells)} of the table's {named} columns. Is a quote left open in the file?"
            )
        if name_key(str(cells[0])[:100]) == names[0] and names_in(cells[:named]) == names[:named]:
            continue  # the header again, where files were joined
        fields = dict.fromkeys(names) | dict(zip(names, cells, strict=False))
        fields.pop("", None)
        yield Record(where, fields, from_cells=True, as_written=list(zip_longest(header, cells, fillvalue="")))
