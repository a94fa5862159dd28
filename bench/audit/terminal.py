"""An audit as people read it."""

from collections.abc import Iterator, Sequence

from tabulate import tabulate

from bench.audit import Audit
from bench.audit.overlap import Finding
from bench.audit.phrases import GiveAway
from bench.audit.probes import FEWEST_TEXTS, Probe
from bench.audit.verdict import Conclusion
from tasks.linear import FOLDS


def audit_lines(audit: Audit, verdict: Conclusion) -> Iterator[str]:
    for paragraph in _paragraphs(audit, verdict):
        yield from map(_printable, paragraph.split("\n"))


def _paragraphs(audit: Audit, verdict: Conclusion) -> Iterator[str]:
    yield f"{audit.task} ({audit.origin}): {audit.rows_read:,} rows read, {audit.rows_used:,} used."
    yield from (f"Note: {note}" for note in audit.notes)
    yield f"\nAccuracy from one side alone, in percent with 95% intervals ({FOLDS} folds, grouped by the text read)"
    yield _table(
        ["Probe", "Accuracy", "Majority", "Gain in points", ""],
        [[f"{side}-only", *_probe_cells(probe)] for side, probe in audit.probes.items()],
    )
    yield from _phrases("claims", audit.give_aways, audit)
    if "evidence" in audit.shortcuts:
        yield from _phrases("evidence", audit.evidence_give_aways, audit)
    yield "\nOverlap, whatever the letter case and punctuation"
    yield f"  Duplicates of an earlier row: {_finding(audit.duplicates)}"
    yield f"  Rows whose claim and evidence also have another label: {_finding(audit.conflicts)}"
    if audit.test_sets:
        yield "\nTest rows, and the leaks: those whose pair, claim or evidence is also in a training row"
        findings = {
            name: [test.duplicates, test.conflicts, *test.leaks.values()] for name, test in audit.test_sets.items()
        }
        yield _table(
            ["Set", "Rows", "Duplicates", "Conflicts", "Pair", "Claim", "Evidence"],
            [
                [name, f"{test.rows:,}", *(f"{finding.rows:,}" for finding in findings[name])]
                for name, test in audit.test_sets.items()
            ],
        )
    yield f"\nVerdict: {verdict.verdict}. {verdict.explanation}"
    yield f"Next:\n  {verdict.next_command}"


def _probe_cells(probe: Probe | None) -> list[str]:
    if probe is None:
        return ["", "", "", f"not measured: fewer than {FEWEST_TEXTS} different texts"]
    return [
        "{:.1f} ({:.1f} to {:.1f})".format(probe.accuracy, *probe.accuracy_interval),
        f"{probe.majority:.1f}",
        "{:+.1f} ({:+.1f} to {:+.1f})".format(probe.gain, *probe.gain_interval),
        "above the majority" if probe.shortcut else "",
    ]


def _phrases(side: str, by_label: dict[str, list[GiveAway]], audit: Audit) -> Iterator[str]:
    rows = [
        [
            "" if position else f"{label} ({audit.labels[label] / audit.rows_used:.0%} of rows)",
            *(found.phrase, f"{found.lmi * 1e6:,.0f}", f"{found.p_label:.2f}", f"{found.texts:,}"),
        ]
        for label, phrases in by_label.items()
        for position, found in enumerate(phrases)
    ]
    yield f"\nGive-away phrases in the {side}{'' if rows else ': none beyond chance'}"
    if rows:
        yield _table(["Label", "Phrase", "LMI x 10^6", "p(label | phrase)", "Texts"], rows)


def _finding(finding: Finding) -> str:
    examples = "; ".join(" and ".join(ids) for ids in finding.examples)
    return f"{finding.rows:,} (such as {examples})" if finding.rows else "none"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    text = tabulate([list(map(_printable, row)) for row in rows], header, disable_numparse=True)
    return "\n".join(f"  {line}" for line in text.split("\n"))


def _printable(text: str) -> str:
    """A label or an id may hold codes that a terminal would obey."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
