"""Rows that repeat or contradict each other, and test rows that the training set already holds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter

from tasks import Row
from tasks.words import short_words

_EXAMPLES = 3
_PARTS = {"pair": ("claim", "evidence"), "claim": ("claim",), "evidence": ("evidence_text",)}


@dataclass(frozen=True)
class Finding:
    rows: int
    examples: list[list[str]]  # the ids of rows that belong together


def plain_rows(rows: Sequence[Row]) -> list[Row]:
    """Reduce the texts to their words, and the evidence to one text. The audit's other functions take such rows."""
    reduced = cache(short_words)
    return [row._replace(claim=reduced(row.claim), evidence=(reduced(row.evidence_text),)) for row in rows]


def duplicates(rows: Sequence[Row]) -> Finding:
    """Rows with the claim, evidence and label of an earlier one."""
    copies = defaultdict(list)
    for row in rows:
        copies[row.claim, row.evidence, row.label].append(row.id)
    repeated = [ids for ids in copies.values() if len(ids) > 1]
    return Finding(sum(len(ids) - 1 for ids in repeated), [ids[:2] for ids in repeated[:_EXAMPLES]])


def conflicts(rows: Sequence[Row]) -> Finding:
    """Rows whose claim and evidence also come with another label."""
    ids: dict[tuple[str, tuple[str, ...]], dict[int, str]] = defaultdict(dict)
    for row in rows:
        ids[row.claim, row.evidence].setdefault(row.label, row.id)
    examples = [list(by_label.values())[:2] for by_label in ids.values() if len(by_label) > 1]
    return Finding(sum(len(ids[row.claim, row.evidence]) > 1 for row in rows), examples[:_EXAMPLES])


def leaks(train: Sequence[Row], test: Sequence[Row]) -> dict[str, Finding]:
    """Test rows whose claim and evidence together, whose claim, and whose evidence are in a training row."""
    findings = {}
    for name, fields in _PARTS.items():
        part = attrgetter(*fields)
        trained = {part(row): row.id for row in reversed(train) if part(row)}
        leaked = [[row.id, trained[part(row)]] for row in test if part(row) in trained]
        findings[name] = Finding(len(leaked), leaked[:_EXAMPLES])
    return findings
