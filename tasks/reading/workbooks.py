"""Read the table in an Excel workbook."""

import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, time
from io import BytesIO
from itertools import islice
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from tasks.errors import InputError, first_line, unknown
from tasks.reading.records import LARGEST_DOCUMENT, DataFile, Record, too_large
from tasks.reading.tables import HEADER_WITHIN, expected_in, filled_width, table_records


def workbook_records(file: DataFile, expect: Collection[str], columns: Sequence[str]) -> Iterator[Record]:
    content = BytesIO(file.whole())
    try:
        if sum(part.file_size for part in zipfile.ZipFile(content).infolist()) > LARGEST_DOCUMENT:
            raise too_large(file.path)
        with warnings.catch_warnings(action="ignore"):  # about styles and drop-down lists, which we do not read
            book = load_workbook(content, read_only=True, data_only=True)
            sheet = _choose_sheet(file, book.worksheets, expect)
            rows = [(f"{file.path}, sheet {sheet.title}, row {n}", cells) for n, cells in enumerate(_rows(sheet), 1)]
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(f"{file.path} is damaged, locked or no xlsx workbook: {first_line(error)}.") from None
    width = max((len(cells) for _, cells in rows), default=0)  # a remark beside the table shifts no cell
    return table_records(((where, cells + [None] * (width - len(cells))) for where, cells in rows), expect, columns)


def _choose_sheet(file: DataFile, sheets: Sequence[Any], expect: Collection[str]) -> Any:
    by_title = {sheet.title: sheet for sheet in sheets}
    if file.member and file.path.suffix.lower() != ".zip":
        if file.member not in by_title:
            raise unknown(f"sheet of {file.path}", file.member, by_title)
        return by_title[file.member]
    fits = {sheet.title: _fit(sheet, expect) for sheet in sheets if sheet.sheet_state == "visible"}
    best = [title for title, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1 and any(fits[best[0]]):
        raise InputError(
            f"{file.path}: the sheets {' and '.join(map(repr, best))} could each be the data. "
            'Keep one of them, or name it in a task file as member = "SHEET".'
        )
    return by_title[best[0]]


def _fit(sheet: Any, expect: Collection[str]) -> tuple[int, bool]:
    head = list(islice(filter(filled_width, _rows(sheet)), HEADER_WITHIN))
    is_table = sum(filled_width(cells) > 1 for cells in head) > 1
    return max((expected_in(cells, expect) for cells in head), default=0), is_table


def _rows(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # some programs declare a size that is too small
    for row in sheet.iter_rows():
        cells = [_value(cell) for cell in row]
        yield cells[: filled_width(cells)]


def _value(cell: Any) -> Any:
    match cell.value:
        case _ if cell.data_type == "e":  # a failed formula, such as #N/A
            return None
        case str(text):
            return unescape(text).replace("\r\n", "\n")
        case datetime() as moment if moment.time() == time():
            return moment.date().isoformat()
    return cell.value
