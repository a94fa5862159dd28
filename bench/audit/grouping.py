"""Keep rows with the same claim or evidence together: in the audit's folds, and by --group in a run's split."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from bench.audit.overlap import Plain
from tasks import InputError
from tasks.linear import Array
from tasks.reading.fields import field_name, text, texts_of
from tasks.reading.paths import has, lookup
from tasks.reading.records import Record
from tasks.spec import SplitSpec

_SMALLEST_SHARE = 0.05  # of rows that share their evidence, for the advice to be worth giving
_LARGEST_GROUP = 0.1  # as a share of the rows; larger ones make a fifth hard to hold out
_MOST_RECORDS = 50_000


@dataclass(frozen=True)
class SharedEvidence:
    rows: int  # whose evidence also comes with another claim
    group: str | None  # the column that keeps them together, if there is one


def linked_rows(claim_of_row: Array, evidence_of_row: Array) -> Array:
    """Each row's cluster: the rows that a chain of shared texts joins, or its claim's if such chains grow too long."""
    evidence_of_row = evidence_of_row + claim_of_row.max() + 1
    texts = evidence_of_row.max() + 1
    links = coo_matrix((np.ones(len(claim_of_row)), (claim_of_row, evidence_of_row)), shape=(texts, texts))
    clusters = connected_components(links, directed=False)[1][claim_of_row]
    return clusters if np.bincount(clusters).max() <= _LARGEST_GROUP * len(clusters) else claim_of_row


def shared_evidence(rows: Sequence[Plain], records: Iterable[Record], split: SplitSpec) -> SharedEvidence | None:
    """`records` are read only if many rows share their evidence."""
    shared = sum(_divided([row.evidence for row in rows], [row.claim for row in rows]))
    if shared < _SMALLEST_SHARE * len(rows):
        return None
    return SharedEvidence(shared, _best_column(list(islice(records, _MOST_RECORDS)), split))


def _best_column(records: Sequence[Record], split: SplitSpec) -> str | None:
    """The one that divides the fewest rows' texts, if fewer than a split by claim does. Of equals, the finest."""
    readable = {}
    for position, record in enumerate(records):
        with suppress(InputError):  # a rejected row may lack its texts
            readable[position] = texts_of(record, split)
    records = [records[position] for position in readable]
    claims = [claim.casefold() for claim, _ in readable.values()]
    evidence = [" ".join(sentences).casefold() for _, sentences in readable.values()]

    def divided(groups: Sequence[str]) -> int:
        return sum(map(max, _divided(claims, groups), _divided(evidence, groups)))

    found = {}
    for name in dict.fromkeys([field_name(records[0], split, "evidence"), *records[0].fields] if records else []):
        with suppress(InputError):  # a list cannot name a group
            values = [text(lookup(one, name), one, "group") if has(one, name) else None for one in records]
            groups = [(value or "").casefold() or claim for value, claim in zip(values, claims, strict=True)]
            sizes = Counter(groups)
            if None not in values and max(sizes.values()) <= _LARGEST_GROUP * len(records):
                found[name] = divided(groups), -len(sizes)
    best = min(found, key=found.__getitem__, default=None)
    return best if best and found[best][0] < divided(claims) else None


def _divided(texts: Sequence[str], groups: Sequence[str]) -> list[bool]:
    """For each row, whether its text is also in another group."""
    groups_of: dict[str, set[str]] = defaultdict(set)
    for one, group in zip(texts, groups, strict=True):
        groups_of[one].add(group)
    return [bool(one) and len(groups_of[one]) > 1 for one in texts]
