"""A part of the report that only some results give, such as the slices."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.report.table import Table


@dataclass(frozen=True)
class Section:
    """Its tables go to the page, and to a .tex and a .md file. `bench.report.SECTIONS` names the files."""

    title: str
    tables: Sequence[Table] = ()
    csv: str = ""  # the content of a .csv file beside them
    figures: Sequence[str] = ()  # the names of those drawings that the page shows here
    finding: str = ""  # what the tables show, in a sentence or two above them
    leads: bool = False  # it comes before the main table, and is printed in the terminal too
