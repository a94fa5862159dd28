"""Rows that repeat or contradict each other, and test rows that the training set already holds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import NamedTuple

from tasks import Row
from tasks.words import short_words

_EXAMPLES = 3
_PARTS = {"pair": attrgetter("claim", "evidence"), "claim": attrgetter("claim"), "evidence": attrgetter("evidence")}


class Plain(NamedTuple):
    """A row whose texts are reduced to their words."""

    id: str
    claim: str
    evidence: str
    label: int
    attribute: str


@dataclass(frozen=True)
class Finding:
    rows: int
    examples: list[list[str]]  # the ids of rows that belong together


def plain_rows(rows: Sequence[Row]) -> list[Plain]:
    reduced = cache(short_words)
    return [Plain(row.id, reduced(row.claim), reduced(row.evidence_text), row.label, row.attribute) for row in rows]


def duplicates(rows: Sequence[Plain]) -> Finding:
    """Rows with the claim, evidence and label of an earlier one."""
    copies = defaultdict(list)
    for row in rows:
        copies[row.claim, row.evidence, row.label].append(row.id)
    repeated = [ids for ids in copies.values() if len(ids) > 1]
    return Finding(sum(len(ids) - 1 for ids in repeated), [ids[:2] for ids in repeated[:_EXAMPLES]])


def conflicts(rows: Sequence[Plain]) -> Finding:
    """Rows whose claim and evidence also come with another label."""
    ids: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for row in rows:
        ids[row.claim, row.evidence].setdefault(row.label, row.id)
    examples = [list(by_label.values())[:2] for by_label in ids.values() if len(by_label) > 1]
    return Finding(sum(len(ids[row.claim, row.evidence]) > 1 for row in rows), examples[:_EXAMPLES])


def leaks(train: Sequence[Plain], test: Sequence[Plain]) -> dict[str, Finding]:
    """Test rows whose claim and evidence together, whose claim, and whose evidence are in a training row."""
    findings = {}
    for name, part in _PARTS.items():
        trained = {part(row): row.id for row in reversed(train) if part(row)}
        leaked = [[row.id, trained[part(row)]] for row in test if part(row) in trained]
        findings[name] = Finding(len(leaked), leaked[:_EXAMPLES])
    return findings
