"""The table that tells a removed shortcut from a moved threshold."""

from bench.judging.summary import Measure, Summary
from bench.names import PRIOR_SHIFT
from bench.report import captions
from bench.report.table import Section, Style
from bench.report.tables import Column, captioned, difference_column, score_column, table_entries
from bench.wording import listed

_OVER_SHIFT = "Δ shift"
_OPTIONS = {"Acc.": {}, "Match": {"metric": "matched_accuracy"}, "AUROC": {"metric": "auroc"}}  # by column
_MEANINGS = {"Acc.": "accuracy (Acc.)", "Match": "accuracy at a matched threshold (Match)", "AUROC": "AUROC"}


def controls_section(summary: Summary) -> Section | None:
    """Return None if no entry has scores, but only answers."""
    stored, columns = summary.stored, {}
    over_shift = {_OVER_SHIFT: {"against": PRIOR_SHIFT}} if PRIOR_SHIFT in stored.methods else {}
    for title, options in (_OPTIONS | over_shift).items():
        measures = {name: summary.measure(name, **options) for name in summary.test_sets}
        if any(measure.results.keys() & stored.methods.keys() for measure in measures.values()):
            columns[title] = measures
    if len(columns) < 2:
        return None
    groups = {name: [_column(title, columns[title][name]) for title in columns] for name in summary.test_sets}
    meanings = listed([_MEANINGS[title] for title in columns if title in _MEANINGS])
    sentences = [
        f"{captions.heading(stored.protocol)}: {meanings} in percent, mean over n seeds.",
        f"Stars: significant difference from {summary.title(summary.options.against)}.",
        f"{_OVER_SHIFT} is accuracy minus that of prior-shift, and its stars test that." if over_shift else "",
        "A gain that shows only in accuracy may be a moved threshold.",
    ]
    tested = [measure for measures in columns.values() for measure in measures.values()]
    notes = captions.metric_notes(stored, [measure.metric for measure in tested])
    notes += [*captions.mark_notes(summary), captions.test_note(summary, tested)]
    heading, entries = "Removed shortcut, or moved threshold?", table_entries(summary.entries, groups)
    return Section("Controls", [captioned(heading, columns, entries, sentences, notes)])


def _column(title: str, measure: Measure) -> Column:
    style = Style(differences=False, deviations=False, marks=title == "Acc.")
    return difference_column(measure) if title == _OVER_SHIFT else score_column(measure.summary, measure.results, style)
