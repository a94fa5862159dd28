"""Reports that are made on request from the tasks' tables. Each is remembered, so that new scores leave none stale."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any, Literal

from rich.console import Console

from bench.console import plain_console
from bench.judging.results import Options, Results
from bench.judging.summary import summarise
from bench.judging.verdict import Verdict
from bench.report import ACROSS, write_across, write_laid_out, write_suite_report
from bench.report.layout import Layout
from bench.report.scorecard import scorecard
from bench.store.formats import Damaged, naming_damage, read_json, slug, write_json
from bench.store.own_files import is_ours, write_files, written
from bench.store.scores import Protocol, ScoreStore
from tasks.errors import InputError
from tasks.files import digest

_REMEMBERED, _SCORECARD = "runs/reports", "README.md"


@dataclass(frozen=True)
class DerivedReport:
    kind: Literal["across", "scorecard", "suite", "table"]
    options: Options = field(default_factory=Options)
    name: str = ""  # a suite's, or a table file's
    layout: dict[str, Any] = field(default_factory=dict)  # that file's keys

    @classmethod
    def of_layout(cls, layout: Layout, options: Options) -> "DerivedReport":
        keys = {key: value for key, value in asdict(layout).items() if key not in ("path", "task")}  # local paths
        return cls("table", options, layout.path.name, keys)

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
        shown = [[protocol.task, protocol.id, protocol.coarse_rule] for protocol in protocols]
        key = digest(self.place(Path(), protocols).as_posix())
        write_json(out / _REMEMBERED / f"{key}.json", asdict(self) | {"protocols": shown})
        return list(protocols)

    def place(self, out: Path, protocols: Sequence[Protocol]) -> Path:
        """Its folder, or its main file."""
        if self.kind == "table":
            return out / protocols[0].task / "tables" / f"{PurePath(self.name).stem}.tex"
        return out / {"across": ACROSS, "scorecard": _SCORECARD, "suite": slug(self.name)}[self.kind]

    def files(self, out: Path, protocols: Sequence[Protocol]) -> list[Path]:
        if (place := self.place(out, protocols)).is_dir():
            return [folder / name for folder in (place, place / "figures") for name in written(folder)["files"]]
        return [place, place.with_suffix(".md")] if self.kind == "table" else [place]


def renew_reports(out: Path, tasks: Collection[str], console: Console, *, except_suite: str | None = None) -> None:
    """Write those again that show one of the tasks. One that the user has edited or deleted is theirs."""
    for path in sorted(out.glob(f"{_REMEMBERED}/*.json")):
        try:
            report, shown = _recall(path, ScoreStore(out))
        except Damaged as damage:
            console.print(f"Note: {damage.finding} Repeat your report commands, as one may be out of date.")
            path.unlink(missing_ok=True)
            continue
        if any(protocol.task in tasks for protocol in shown) and report.name != except_suite:
            _renew(report, out, shown, console)


def _recall(path: Path, store: ScoreStore) -> tuple[DerivedReport, list[Protocol]]:
    stored = {(protocol.task, protocol.id): protocol for protocol in store.protocols(skip_damaged=True)}
    with naming_damage(path):
        content = read_json(path)
        rules = {(task, key): rule for task, key, rule in content.pop("protocols")}
        shown = [replace(stored[name], coarse_rule=rule) for name, rule in rules.items() if name in stored]
        return DerivedReport(options=Options(**content.pop("options")), **content), shown


def _renew(report: DerivedReport, out: Path, protocols: list[Protocol], console: Console) -> None:
    place, files = report.place(out, protocols), report.files(out, protocols)
    if not files or not all(map(is_ours, files)):
        return
    try:
        with (quiet := plain_console()).capture():
            report.write(out, protocols, quiet)
        console.print(f"Renewed {place}")
    except InputError as error:
        for file in files:
            file.unlink(missing_ok=True)
        console.print(f"Note: removed {place}, which is out of date. Mend this, and repeat its report: {error}")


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
