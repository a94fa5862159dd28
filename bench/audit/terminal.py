"""An audit as people read it."""

from collections.abc import Iterator, Sequence

from tabulate import tabulate

from bench.audit import Audit
from bench.audit.attribute import Attribute
from bench.audit.overlap import Finding
from bench.audit.phrases import GiveAway
from bench.audit.probes import FEWEST_TEXTS, SLIGHT, STRONG, Probe
from bench.audit.verdict import Conclusion
from tasks.linear import FOLDS

_MOST_VALUES = 12


def audit_lines(audit: Audit, verdict: Conclusion) -> Iterator[str]:
    for paragraph in _paragraphs(audit, verdict):
        yield from map(_printable, paragraph.split("\n"))


def _paragraphs(audit: Audit, verdict: Conclusion) -> Iterator[str]:
    yield f"{audit.task} ({audit.origin}): {audit.rows_read:,} rows read, {audit.rows_used:,} used."
    yield from (f"Note: {note}" for note in audit.notes)
    yield from _probes(audit)
    if audit.attribute:
        yield from _groups(audit.attribute)
    yield from _phrases("texts" if audit.single_text else "claims", audit.give_aways, audit)
    if "evidence" in audit.shortcuts:
        yield from _phrases("evidence", audit.evidence_give_aways, audit)
    yield from _repeats(audit)
    graded = f" ({verdict.grade})" if verdict.verdict == "shortcut" else ""
    yield f"\nVerdict: {verdict.verdict}{graded}. {verdict.explanation}"
    yield f"\nNext: {verdict.on_next}".rstrip()
    yield f"  {verdict.next_command}"


def _probes(audit: Audit) -> Iterator[str]:
    yield f"\nBias models on rows that they have not seen ({FOLDS} folds), in percent with 95% intervals"
    yield _table(
        ["Bias model", "Accuracy", "Gain on the majority", "Balanced", "Strength", "Grade"],
        [[f"{name}-only", *_probe_cells(name, probe)] for name, probe in audit.probes.items()],
    )
    if measured := next(filter(None, audit.probes.values()), None):
        yield (
            f"  The majority label scores {measured.majority:.1f}. Strength is 0 at a balanced accuracy of "
            f"{measured.chance:.1f} and 100 at 100.\n"
            f"  It is slight from {SLIGHT} and strong from {STRONG}, if chance cannot explain it."
        )
    if not all(audit.probes.values()):
        yield f"  A bias model needs {FEWEST_TEXTS} different texts to be measured."


def _probe_cells(name: str, probe: Probe | None) -> list[str]:
    if probe is None:
        return ["", "", "", "", "not measured"]
    return [
        f"{probe.accuracy:.1f}",
        f"{probe.gain:+z.1f} ({probe.gain_interval[0]:+z.1f} to {probe.gain_interval[1]:+z.1f})",
        f"{probe.balanced_accuracy:.1f}",
        "{} ({} to {})".format(*map(round, (probe.strength, *probe.strength_interval))),
        "by value, below" if name == "attribute" else probe.grade or "not graded",
    ]


def _groups(attribute: Attribute) -> Iterator[str]:
    shown = attribute.values[:_MOST_VALUES]
    yield f"\nGroups: rows by label, for each value of {attribute.name}"
    yield _table(
        ["Value", *shown[0].groups, "Points to", "Share", "In all rows", "Strength", "Grade"],
        [
            [
                *(value.value, *(f"{count:,}" for count in value.groups.values())),
                *(value.label, f"{value.share:.1f}", f"{value.overall_share:.1f}"),
                *(f"{value.strength:z.0f}", value.grade),
            ]
            for value in shown
        ],
    )
    if len(shown) < len(attribute.values):
        yield f"  These are the most telling of {len(attribute.values):,} values. --json gives all."


def _repeats(audit: Audit) -> Iterator[str]:
    parts = {"claim": "Text"} if audit.single_text else {"pair": "Pair", "claim": "Claim", "evidence": "Evidence"}
    whole, leaked = (
        ("text also has", "text") if audit.single_text else ("claim and evidence also have", "pair, claim or evidence")
    )
    yield "\nRepeated rows, whatever the letter case and punctuation"
    yield f"  Duplicates of an earlier row: {_finding(audit.duplicates)}"
    yield f"  Rows whose {whole} another label: {_finding(audit.conflicts)}"
    yield f"  Rows that are related to another, and so stay with it in a split: {audit.related_rows:,}"
    if audit.test_sets:
        yield f"\nTest rows, and the leaks: those whose {leaked} is also in a training row"
        rows = []
        for name, test in audit.test_sets.items():
            findings = [test.duplicates, test.conflicts, *(test.leaks[part] for part in parts)]
            rows.append([name, f"{test.rows:,}", *(f"{finding.rows:,}" for finding in findings)])
        yield _table(["Set", "Rows", "Duplicates", "Conflicts", *parts.values()], rows)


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
