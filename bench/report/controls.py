"""The table that tells a removed shortcut from a moved threshold."""

from bench.judging.summary import Measure
from bench.judging.verdict import Outcome, Verdict
from bench.names import Metric
from bench.report import captions
from bench.report.table import Section, Style
from bench.report.tables import Column, captioned, score_column, table_entries
from bench.report.verdict import difference_cell

_METRICS: dict[str, Metric] = {"Acc.": "accuracy", "Match": "matched_accuracy", "AUROC": "auroc"}


def controls_section(verdict: Verdict) -> Section | None:
    """Return None if no entry has scores, but only answers."""
    summary, stored = verdict.summary, verdict.summary.stored
    measures = {
        name: [summary.measure(name, metric=metric) for metric in _METRICS.values()] for name in summary.test_sets
    }
    tested = [measure for own in measures.values() for measure in own]
    if not any(measure.metric == "auroc" and measure.results.keys() & stored.methods.keys() for measure in tested):
        return None
    groups = {name: [*map(_column, own), _leads(verdict, name)] for name, own in measures.items()}
    sentences = [
        f"{captions.heading(stored.protocol)}: accuracy (Acc.), accuracy at a matched threshold (Match), AUROC and the "
        "lead over the baseline's own curve, in percent, mean over n seeds.",
        f"Stars: significant difference from {summary.title(summary.options.against)}.",
        "A gain that shows only in accuracy may be a moved threshold.",
    ]
    notes = [*captions.metric_notes(stored, _METRICS.values()), *captions.mark_notes(summary)]
    heading, entries = "Removed shortcut, or moved threshold?", table_entries(summary.entries, groups)
    notes.append(f"{captions.test_note(summary, tested)} A lead's star is that of the verdict.")
    return Section("Controls", [captioned(heading, [*_METRICS, "Lead"], entries, sentences, notes)])


def _column(measure: Measure) -> Column:
    style = Style(differences=False, deviations=False, marks=measure.metric == "accuracy")
    return score_column(measure.summary, measure.results, style)


def _leads(verdict: Verdict, test_set: str) -> Column:
    lines = (line for line in verdict.lines if line.target.title == test_set)
    return {line.method: difference_cell(line.lead, line.outcome == Outcome.LEADS, intervals=False) for line in lines}
