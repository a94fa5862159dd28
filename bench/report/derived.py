"""Reports that are made on request from the tasks' tables. Each is remembered, so that new scores leave none stale."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any, Literal

from rich.console import Console

from bench.judging.results import Options, Results
from bench.judging.summary import summarise
from bench.judging.verdict import Verdict
from bench.report import ACROSS, write_across, write_laid_out, write_suite_report
from bench.report.layout import Layout
from bench.report.scorecard import scorecard
from bench.store.formats import slug, write_json
from bench.store.own_files import write_files
from bench.store.scores import Protocol, ScoreStore
from tasks.coarse import CoarseRule
from tasks.files import digest

REMEMBERED, _SCORECARD = "runs/reports", "README.md"


@dataclass(frozen=True)
class DerivedReport:
    kind: Literal["across", "scorecard", "suite", "table"]
    options: Options = field(default_factory=Options)
    name: str = ""  # a suite's, or a table file's
    layout: dict[str, Any] = field(default_factory=dict)  # that file's keys
    protocol: str | None = None  # these two as the user gave them
    coarse_rule: CoarseRule | None = None

    def __post_init__(self) -> None:
        Layout(Path(), **self.layout)  # a stored one may not fit

    def laid_out(self, layout: Layout) -> "DerivedReport":
        keys = {key: value for key, value in asdict(layout).items() if key not in ("path", "task")}  # local paths
        return replace(self, name=layout.path.name, layout=keys, protocol=layout.protocol or self.protocol)

    def write(
        self, out: Path, protocols: Sequence[Protocol], console: Console, verdicts: Sequence[Verdict] = ()
    ) -> list[Protocol]:
        """Return the protocols that it shows. `verdicts` are those of the first protocols, if they are at hand."""
        if self.kind == "suite":
            protocols = write_suite_report(out, self.name, protocols, console, self.options)
        elif self.kind == "table":
            write_laid_out(out, protocols[0], Layout(Path(self.name), **self.layout), console, self.options)
        else:
            others = (Results(ScoreStore(out), protocol) for protocol in protocols[len(verdicts) :])
            tables = _by_name([*verdicts, *(Verdict(summarise(stored, self.options)) for stored in others)])
            (write_across if self.kind == "across" else _write_scorecard)(out, tables, console)
        shown = [(protocol.task, protocol.id) for protocol in protocols]
        key = digest(self.place(Path(), shown).as_posix())
        write_json(out / REMEMBERED / f"{key}.json", {"report": asdict(self), "shows": shown, "removed": False})
        return list(protocols)

    def place(self, out: Path, shown: Sequence[tuple[str, str]]) -> Path:
        """Its folder, or its main file. `shown` has each protocol's task and id."""
        if self.kind == "table":
            return out / shown[0][0] / "tables" / f"{PurePath(self.name).stem}.tex"
        return out / {"across": ACROSS, "scorecard": _SCORECARD, "suite": slug(self.name)}[self.kind]


def _write_scorecard(out: Path, tables: dict[str, Verdict], console: Console) -> None:
    from methods.registry import ALL, EXTRA, registered  # here, as no other report needs torch

    text = scorecard(tables, {name: method.source for name, method in registered().items()}, (*ALL, *EXTRA))
    console.print(
        *write_files(out, {_SCORECARD: text}, add=True), f"Wrote the scorecard to {out / _SCORECARD}", sep="\n"
    )


def _by_name(verdicts: list[Verdict]) -> dict[str, Verdict]:
    """Name each by its task, with as much more as tells them apart."""
    protocols = [verdict.summary.stored.protocol for verdict in verdicts]
    for pattern in ("{0.task}", "{0.task} with {1}", "{0.task} with {1} ({0.id})"):
        names = [pattern.format(protocol, PurePath(protocol.encoder).name) for protocol in protocols]
        if len(set(names)) == len(names):
            break
    return dict(zip(names, verdicts, strict=True))
