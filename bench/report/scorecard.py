"""One line for each method: its source, its published gain, and what the stored runs show."""

from collections.abc import Mapping

from bench.judging.verdict import Verdict
from bench.names import BASELINE
from bench.report import captions
from bench.report.across import outcomes
from bench.report.formats import markdown
from bench.report.papers.published import experiments, literature
from bench.report.table import Cell, Mark, Table, TableEntry
from bench.report.tables import points
from bench.report.verdict import place
from bench.request import SEEDS
from bench.wording import listed
from tasks.errors import InputError

_PAPERS_CHALLENGES = ("symmetric-v1", "hard", "hans")
_SOURCE, _PUBLISHED, _VERDICT = "Formula from", "Published gain", "Verdict"


def scorecard(tables: Mapping[str, Verdict], sources: Mapping[str, str], offered: tuple[str, ...]) -> str:
    """Write it as Markdown. `sources` are by built-in method, and those `offered` are listed even without a run."""
    lines = {
        name: {
            line.method: line
            for line in verdict.on(verdict.targets[0])
            if line.is_judged and line.target.compared_seeds(line.method) >= SEEDS
        }
        for name, verdict in tables.items()
        if verdict.targets
    }
    widest_first = sorted(lines, key=lambda name: (-len(lines[name]), name))
    if not (lines := {name: lines[name] for name in widest_first if lines[name]}):
        raise InputError(f"A scorecard takes a method that has a verdict from {SEEDS} seeds, and there is none.")
    entries = []
    for method in dict.fromkeys([*offered, *(method for own in lines.values() for method in own)]):
        cells = {_SOURCE: Cell(words=sources.get(method.partition("[")[0], "")), _PUBLISHED: _published_gain(method)}
        for name, own in lines.items():
            line = own.get(method)
            cells[name] = Cell(" / ".join(points(of.mean) for of in (line.gain, line.lead) if of) if line else "")
        measured = {name: tables[name] for name, own in lines.items() if method in own}
        cells[_VERDICT] = Cell(words=outcomes(method, measured) or "not measured")
        if method != BASELINE:
            entries.append(TableEntry(method, method, {title: [cell] for title, cell in cells.items()}))
    caption = (
        f"Under each task: the gain over the baseline / the lead over its best threshold, in points, from {SEEDS} "
        f"seeds or more, on {listed([f'{place(tables[name].targets[0])} of {name}' for name in lines])}."
    )
    notes = [
        f"Published gains are over BERT-base, so ours need not match them. {Mark.ORACLE} Chosen on the test set.",
        *(
            f"{name}: {captions.training_rows(protocol)} with {captions.describe_training(protocol)}."
            for name, protocol in ((name, tables[name].summary.stored.protocol) for name in lines)
        ),
        "Each task's folder has its intervals and its other test sets. report --scorecard wrote this page.",
    ]
    prose = (_SOURCE, _PUBLISHED, _VERDICT)
    return markdown.render(Table("Scorecard", [*entries[0].cells], [""], entries, caption, (*notes,), prose=prose))


def _published_gain(method: str) -> Cell:
    """Take the first paper that has the method."""
    for paper in (*experiments(), *literature()):
        test_set = next((name for name in paper.test_sets if name in _PAPERS_CHALLENGES), paper.test_sets[-1])
        wanted = next((claim.published_as for claim in paper.claims if claim.method == method), method)
        for (name, on), (figure, _) in paper.figures.items():
            if (name.partition("[")[0], on) == (wanted, test_set) and (BASELINE, on) in paper.figures:
                gain = points((float(figure) - float(paper.figures[BASELINE, on][0])) / 100)
                where = f"the worst group of {paper.task}" if paper.metric == "worst_group" else f"{on} of {paper.task}"
                cited = paper.paper.citation.partition(",")[0].partition(" (")[0]
                return Cell(words=f"{gain}{Mark.ORACLE * (wanted != method)} on {where} ({cited})")
    return Cell()
