"""Read CSV and TSV files, whatever separates their cells."""

import csv
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice, tee
from typing import NamedTuple

from tasks.errors import InputError
from tasks.reading.records import LONGEST_ROW, DataFile, Record
from tasks.reading.tables import HEADER_WITHIN, expected_in, filled_width, header_position, needed_width, table_records

_SAMPLE_LINES = 500


class _Fit(NamedTuple):
    """How well a separator explains the start of a file. The greater is the better."""

    expected_names: int = 0
    regular_rows: int = 0
    width: int = 0
    needed_width: int = 0


def delimited_records(
    file: DataFile, expect: Collection[str], columns: Sequence[str], *, ragged: bool = False
) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))
    sample = list(islice(file.lines(), _SAMPLE_LINES))
    usual_first = ",;\t|" if file.suffix == ".csv" else "\t,;|"
    if columns:  # with no header to go by, the first separator that gives every line so many cells
        filled = [line for line in sample if line.strip()]
        enough = (sign for sign in usual_first if all(line.count(sign) + 1 >= len(columns) for line in filled))
        usual_first = usual_first[0] if ragged else next(enough, usual_first[0])
    fits = {separator: _fit(sample, separator, expect) for separator in usual_first}
    separator = max(fits, key=fits.__getitem__)
    needed = len(columns) or fits[separator].needed_width
    quoted_header = not columns and bool(sample) and sample[0].startswith('"') and '"\t"' in sample[0]
    if separator == "\t" and not quoted_header and _quotes_are_text(file, fits[separator].width, needed):
        lines = enumerate(file.lines(), 1)
        rows = ((f"{file.path}, line {number}", line.rstrip("\n").split("\t")) for number, line in lines)
        return table_records(rows, expect, columns, fewest_cells=needed, ragged=ragged)
    return table_records(_quoted_rows(file, separator), expect, columns, ragged=ragged)


def _fit(sample: Sequence[str], separator: str, expect: Collection[str]) -> _Fit:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows += islice(
            filter(filled_width, csv.reader(sample, delimiter=separator, skipinitialspace=True)), HEADER_WITHIN
        )
    if not rows or len(header := rows[header_position(rows, expect)]) < 2:
        return _Fit()
    regular_rows = sum(len(cells) == len(header) for cells in rows)
    return _Fit(expected_in(header, expect), regular_rows, len(header), needed_width(header, expect))


def _quoted_rows(file: DataFile, separator: str) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(file.lines(), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield f"{file.path}, line {line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{file.path}, line {line}: a quoted cell does not end where it should ({error}). "
            'Close the quote, and write a quote inside a quoted cell as "".'
        ) from None


def _quotes_are_text(file: DataFile, width: int, needed: int) -> bool:
    """Spreadsheets quote the cells of a TSV, but most NLI sets do not, and their bare quotes would join cells or rows.

    A program that quotes writes all `width` cells of a row. Others may stop after the `needed` ones.
    """
    to_parse, unparsed = tee(file.lines())
    reader = csv.reader(to_parse, delimiter="\t", skipinitialspace=True, strict=True)
    lines_before, doubtful_line, has_short_rows = 0, 0, False
    try:
        for cells in reader:
            lines, lines_before = list(islice(unparsed, reader.line_num - lines_before)), reader.line_num
            if len(cells) <= width and "\t" not in "".join(cells):
                has_short_rows |= needed <= len(cells) < width
            elif len(lines) > 1:
                if len(cells) != width or all(line.count("\t") + 1 >= needed for line in lines if line.strip()):
                    return True
            elif len(cells) < width and filled_width(lines[0].split("\t")) <= width:
                if len(cells) < needed:
                    return True
                doubtful_line = doubtful_line or reader.line_num
    except csv.Error:
        return True
    if doubtful_line and has_short_rows:
        raise InputError(
            f"{file.path}, line {doubtful_line}: there is a tab between two quotes, which may or may not end a cell. "
            f"Give every row all {width} cells, or save the file from a spreadsheet."
        )
    return bool(doubtful_line)
