"""The report as one self-contained page, without scripts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from jinja2 import Environment, PackageLoader, StrictUndefined

from bench.report.cases import Case
from bench.report.figures.drawing import Drawing
from bench.report.papers.claims import Review
from bench.report.table import Section, Table
from bench.wording import printable

_TEMPLATES = Environment(
    loader=PackageLoader("bench.report", "formats"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    tables: Sequence[Table]
    published: Sequence[tuple[Review, Table]] = ()
    figures: Mapping[str, Drawing] = field(default_factory=dict)
    details: Sequence[Table] = ()
    cases: Mapping[str, list[Case]] = field(default_factory=dict)
    baseline: str = ""
    sections: Mapping[str, Section] = field(default_factory=dict)
    conclusion: Sequence[str] = ()
    single_text: bool = False

    @property
    def other_figures(self) -> dict[str, Drawing]:
        """The figures that no section shows."""
        placed = {name for section in self.sections.values() for name in section.figures}
        return {name: drawing for name, drawing in self.figures.items() if name not in placed}


def render(page: Page) -> str:
    return _fill("page.html", page=page)


def render_overview(conclusion: Sequence[str], tables: Sequence[Table]) -> str:
    """To be placed in another page, such as a notebook."""
    return _fill("overview.html", conclusion=conclusion, tables=tables)


def _fill(template: str, **values: object) -> str:
    return printable(_TEMPLATES.get_template(template).render(values)) + "\n"
