"""A table for a paper, as a user's TOML file describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import groupby
from pathlib import Path
from typing import Literal, get_args

from bench.judging.metrics import NEEDS
from bench.judging.results import Options, Results
from bench.judging.summary import Measure, Summary, checked_summary, main_measures, summarise
from bench.names import Metric, Test
from bench.report.table import Style, Table
from bench.report.tables import score_table
from tasks.errors import InputError, unknown
from tasks.schema import from_table
from tasks.task_files import blaming, read_toml

_MOST_DIGITS = 4
Chosen = dict[str, str] | tuple[str, ...]  # names with their titles, or names alone


@dataclass(frozen=True)
class Layout:
    """The file's keys. Those that are None take the command's flags."""

    path: Path
    task: str | None = None
    protocol: str | None = None
    metric: Metric | None = None
    against: str | None = None
    test: Test | None = None
    family: Literal["stored", "shown"] = "stored"  # the methods that Holm's correction runs over
    digits: int = 1
    differences: bool = True
    deviations: bool = True
    caption: str = ""
    notes: bool = True
    rows: Chosen = field(default_factory=dict)
    columns: Chosen = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not 0 <= self.digits <= _MOST_DIGITS:
            raise InputError(f"digits must be from 0 to {_MOST_DIGITS}, not {self.digits}.")

    @classmethod
    def read(cls, path: Path) -> "Layout":
        content = read_toml(path, "table file")
        with blaming(path):
            for part in ("rows", "columns"):
                keys = {key_field.name for key_field in fields(cls)} - {"test"}  # which may well be a test set's name
                if isinstance(content.get(part), dict) and (misplaced := [key for key in content[part] if key in keys]):
                    raise InputError(
                        f"The key {misplaced[0]!r} stands below [{part}], and so counts as one. Move it up."
                    )
            return from_table(cls, content, path=path)

    @property
    def name(self) -> str:
        return self.path.stem

    def table(self, stored: Results, flags: Options) -> Table:
        own = {name: value for name in ("metric", "against", "test") if (value := getattr(self, name)) is not None}
        with blaming(self.path):
            options = replace(flags, **own)
            whole = checked_summary(stored, options)
            every_entry = summarise(stored, replace(options, metric="accuracy"))
            titles, measures = self._entry_titles(every_entry), self._measures(whole)
        shown = [self._narrowed(measure, titles) for measure in measures]
        style = Style(self.digits, self.differences, self.deviations, self.caption, self.notes)
        table = score_table(every_entry.showing(titles), shown, style)
        if len(list(groupby(entry.kind for entry in table.entries))) > 2:  # rules would cut up the user's order
            return replace(table, entries=[replace(entry, kind="main") for entry in table.entries])
        return table

    def _entry_titles(self, summary: Summary) -> dict[str, str]:
        stored = {entry.name: entry.method.title for entry in summary.entries}
        chosen = _titled(self.rows, "row") or dict.fromkeys(stored, "")
        found = {_find("row", name, stored): title for name, title in chosen.items()}
        return {name: title or stored[name] for name, title in found.items()}

    def _measures(self, summary: Summary) -> list[Measure]:
        measures = [_measure(summary, name, title) for name, title in _titled(self.columns, "column").items()]
        titles = [measure.title for measure in measures]
        if twice := [title for title in titles if titles.count(title) > 1]:
            raise InputError(f"Two columns have the title {twice[0]!r}. Give each its own.")
        return measures or main_measures(summary)

    def _narrowed(self, measure: Measure, titles: Mapping[str, str]) -> Measure:
        summary = measure.summary
        if self.family == "shown":
            summary = summarise(summary.stored, summary.options, list(titles), [measure.test_set])
            summary = replace(summary, left_out=frozenset(measure.family).difference(titles))
        return replace(measure, summary=summary.showing(titles))


def _titled(chosen: Chosen, kind: str) -> dict[str, str]:
    if isinstance(chosen, dict):
        return {name: title.strip() for name, title in chosen.items()}
    if twice := [name for name in chosen if chosen.count(name) > 1]:
        raise InputError(f"The {kind} {twice[0]!r} is listed twice.")
    return dict.fromkeys(chosen, "")


def _find(kind: str, name: str, known: Mapping[str, object]) -> str:
    if name in known:
        return name
    if alike := [candidate for candidate in known if candidate.casefold() == name.strip().casefold()]:
        return alike[0]
    raise unknown(kind, name, known)


def _measure(summary: Summary, column: str, title: str) -> Measure:
    """A column is a test set, or SET:METRIC."""
    stored, metric = summary.stored, summary.options.metric
    name, colon, own = column.rpartition(":")
    if not colon or column in stored.sets:
        name, own = column, metric
    name, own = _find("test set", name, stored.sets), _find("metric", own, dict.fromkeys(get_args(Metric)))
    measure = summary.measure(name, metric=own)
    if not measure.results:
        raise InputError(f"No result on {name} has {own}. {NEEDS.get(measure.metric, '')}".strip())
    return replace(measure, title=title or (name if own == metric else f"{name} {measure.summary.metric_title}"))
