"""What every file format is read into, and the bytes and lines that they all start from."""

import gzip
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple, cast

from tasks.errors import InputError

LONGEST_ROW = 1_000_000  # characters
LARGEST_DOCUMENT = 1_000_000_000  # bytes, once unpacked, of a file that cannot be read row by row
# How R, pandas, spreadsheets, databases and statistics programs write a missing value. A claim may be any of these.
NO_VALUE = ("", "-", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", ".", "?")


class Record(NamedTuple):
    where: str  # file and line, for messages
    fields: dict[str, Any]  # by `name_key`
    from_cells: bool = False  # a table has no lists, so one may be written out in a cell
    as_written: Sequence[tuple[str, Any]] = ()  # each column's own name and value, in the file's order


def too_long(where: str) -> InputError:
    return InputError(f"{where}: the row has more than {LONGEST_ROW:,} characters, which is the limit.")


def too_large(path: Path) -> InputError:
    return InputError(f"{path} unpacks to more than the limit of {LARGEST_DOCUMENT:,} bytes. Save it as JSON Lines.")


@dataclass(frozen=True)
class DataFile:
    """A file that is plain, gzipped, or a zip's member."""

    path: Path
    member: str | None = None  # of a zip, or the sheet of a workbook

    @property
    def suffix(self) -> str:
        """The ending that tells the format."""
        return PurePath((self._zipped or self.path.name).lower().removesuffix(".gz")).suffix

    @property
    def _zipped(self) -> str | None:
        return self.member if self.path.suffix.lower() == ".zip" else None

    def open(self) -> IO[bytes]:
        if self._zipped:
            return zipfile.Path(self.path, self._zipped).open("rb")
        return cast(IO[bytes], gzip.open(self.path) if self.path.suffix.lower() == ".gz" else self.path.open("rb"))

    def whole(self) -> bytes:
        content = bytearray()
        with self.open() as file:
            while chunk := file.read(1 << 24):
                content += chunk
                if len(content) > LARGEST_DOCUMENT:
                    raise too_large(self.path)
        return bytes(content)

    def lines(self) -> Iterator[str]:
        """Every kind of line end arrives as a newline, also inside quotes."""
        number = 1
        with TextIOWrapper(self.open(), encoding="utf-8-sig") as file:
            try:
                while line := file.readline(LONGEST_ROW + 1):
                    if len(line) > LONGEST_ROW:
                        raise too_long(f"{self.path}, line {number}")
                    yield line
                    number += 1
            except UnicodeDecodeError as error:
                raise self.not_utf8(error, number) from None

    def not_utf8(self, error: UnicodeDecodeError, first_line: int = 1) -> InputError:
        """`first_line` is the line on which the undecoded bytes start."""
        line = first_line + error.object.count(b"\n", 0, error.start)
        return InputError(f'{self.path}, line {line}: this is not UTF-8 text. Save it as UTF-8 (Excel: "CSV UTF-8").')
