"""The verdict across tasks or encoders, as a section of a report."""

from collections.abc import Mapping
from dataclasses import replace

from bench.judging.across import overall
from bench.judging.verdict import DISQUALIFIED, Outcome, Verdict, significant_gains
from bench.names import BASELINE
from bench.report.records import Records
from bench.report.table import Cell, Section, TableEntry
from bench.report.tables import captioned
from bench.report.verdict import CSV_COLUMNS, VerdictText, difference_cell, place
from bench.wording import counted, listed


def across_section(tables: Mapping[str, Verdict]) -> Section:
    """`tables` are the verdicts by their names."""
    methods, texts = overall(tables), {name: VerdictText(verdict) for name, verdict in tables.items()}
    rows = [(name, *row) for name, text in texts.items() for row in text.records().rows]
    csv = Records(["table", *CSV_COLUMNS], rows).as_csv()
    counted_tables = [name for name in tables if any(name in method.lines for method in methods.values())]
    left_out = [f"{name}: {texts[name].sentences()[0]}" for name in tables if name not in counted_tables]
    if not methods:
        return Section("Verdict", [], csv, finding=" ".join(left_out), leads=True)
    gained = significant_gains({name: method.gain for name, method in methods.items()})
    leading = significant_gains({name: methods[name].lead for name in gained})
    leading = [
        name for name in leading if all(line.outcome not in DISQUALIFIED for line in methods[name].lines.values())
    ]
    entries = []
    for name, method in methods.items():
        cells = {
            "Gain": difference_cell(method.gain, name in gained),
            "Lead": difference_cell(method.lead, name in leading),
            "Verdict": Cell(words=outcomes(name, {table: tables[table] for table in method.lines})),
        }
        entries.append(
            TableEntry(name, method.title, {title: [cell] for title, cell in cells.items()}, str(len(method.lines)))
        )
    firsts = listed([f"{place(tables[name].targets[0])} of {name}" for name in counted_tables])
    summary = tables[counted_tables[0]].summary
    baseline = "the baseline" if summary.options.against == BASELINE else summary.title(summary.options.against)
    sentences = [
        f"Mean gain over {baseline}, and mean lead over its best threshold, in points of {summary.metric_title} on "
        f"{firsts}.",
        "n: the tables that count.",
        "Brackets: uncorrected 95% intervals for these tasks, and not for others.",
        "*: significant after Holm's correction.",
        "Each table's own tests give its verdict.",
    ]
    heading = f"Verdict across {counted(len(counted_tables), 'table')}"
    table = replace(captioned(heading, [""], entries, sentences, left_out), prose=("Verdict",))
    winners = listed([methods[name].title for name in leading]) or "no method"
    finding = f"On average, {winners} gained significantly more than a moved threshold."
    return Section("Verdict", [table], csv, ["across"], finding, leads=True)


def outcomes(method: str, tables: Mapping[str, Verdict]) -> str:
    """Say where it wins and loses: in each table its leads, or else its outcome on the first target, and its losses."""
    where: dict[str, list[str]] = {outcome: [] for outcome in (*Outcome, "loses")}
    for name, verdict in tables.items():
        lines = [line for line in verdict.lines if line.method == method]
        leading = [line for line in lines if line.outcome == Outcome.LEADS]
        if leading or lines[0].outcome != Outcome.WORSE:
            sets = f" ({listed([place(line.target) for line in leading])})" if leading else ""
            where[(leading or lines)[0].outcome].append(name + sets)
        if lost := [place(measure) for measure in verdict.losses(method) if measure.kind != "hard"]:
            where["loses"].append(f"{name} ({listed(lost)})")
    return "; ".join(f"{listed(names)}: {outcome}" for outcome, names in where.items() if names)
