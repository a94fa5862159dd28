"""Say which rows are related, so that no split puts them on both sides."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from tasks.errors import InputError
from tasks.linear import Array
from tasks.near_copies import similar_pairs
from tasks.rows import LARGE_SHARE, Row, hold_out, letters_and_digits, text_keys
from tasks.spec import Task
from tasks.words import words

# By similarity, the share of a label that large sets may hold. Loose chains are no copies, and a test set needs them.
_SIMILARITIES = {0.9: 0.5, 0.8: 0.5, 0.7: 0.2, 0.6: 0.2}
_FEW_ROWS = 10  # so many rows of one label never make a set large
_TEMPLATE_SHARE, _FEW_COPIES = 0.02, 100  # above both, near copies are taken for the rows of a template


class _Relation(NamedTuple):
    name: str  # completes "rows with"
    links: csr_array  # rows by the things that they may share
    is_near: bool = False
    most_in_large_sets: float = 0.5


class Relations:
    """The ways in which some rows are related, the closest first."""

    def __init__(self, rows: Sequence[Row], task: Task, *, near_copies: bool = True) -> None:
        self._rows, self._labels = rows, np.array([row.label for row in rows])
        self._claim = "text" if task.single_text else "claim"
        self._cluster = task.train.group or task.train.cluster or task.first
        plain, coarse = cache(words), cache(letters_and_digits)
        self._claims = [coarse(row.claim) for row in rows]
        self._by_claim = _Relation(f"the same {self._claim}", _links([claim] for claim in self._claims))
        self._by_cluster = _Relation(f"the same {self._cluster}", _links([coarse(row.cluster)] for row in rows))
        keys = [text_keys(row, plain) for row in rows]
        sides = {self._claim: [plain(row.claim) for row in rows]}
        self._further = []
        if not task.single_text:
            sides["evidence"] = [plain(row.evidence_text) for row in rows]
            self._further = [
                _Relation("the same texts in another order", _links(keys)),
                _Relation("the same evidence", _links([text] if text else [] for text in sides["evidence"])),
                _Relation("a text in common", _links(filter(None, sum(own, ())) for own in keys)),
            ]
        if near_copies:
            near = [_near_copies(side, texts) for side, texts in sides.items()]
            self._further += [relation for of_sides in zip(*near, strict=True) for relation in of_sides]

    def sets(self, positions: Array, *, clusters_first: bool = False) -> tuple[Array, list[str]]:
        """Number the sets of related rows among those at `positions`, and name the relations that had to give way.

        The first relation always holds: the claim, or else the cluster, such as a --group.
        """
        first, second = (self._by_cluster, self._by_claim) if clusters_first else (self._by_claim, self._by_cluster)
        labels, dropped = self._labels[positions], []
        sets = _joined(np.arange(len(positions)), first.links[positions])
        for relation in (second, *self._further):
            joined = _joined(sets, relation.links[positions])
            too_large = _prevents_a_split(joined, labels, relation)
            sets = np.unique(np.where(too_large, sets, joined + len(sets)), return_inverse=True)[1]
            if sets.max() > joined.max():
                dropped.append(relation.name)
        return sets, list(dict.fromkeys(dropped))

    def training_rows(self, notes: list[str], positions: Array | None = None) -> list[Row]:
        """The rows, each with the name of its set in `related`, by which folds and validation rows are split off."""
        positions = np.arange(len(self._rows)) if positions is None else positions
        sets, dropped = self.sets(positions)
        if dropped:
            notes.append(f"train: folds keep related rows together, {_but(dropped)}.")
        names = _first_names(sets, [self._claims[position] for position in positions])
        return [self._rows[row]._replace(related=name) for row, name in zip(positions.tolist(), names, strict=True)]

    def hold_out(self, share: float, origin: str) -> tuple[Array, list[Row], str]:
        """The positions of the training rows, the test rows with their set as cluster, and words for their origin."""
        sets, dropped = self.sets(np.arange(len(self._rows)), clusters_first=True)
        names = _first_names(sets, [row.cluster for row in self._rows])
        # Where no clusters were joined, the split stays the one that stored runs have.
        tight = sets.max() + 1 < self._by_cluster.links.shape[1]
        held = {row.id: row for row in hold_out(list(map(_with_cluster, self._rows, names)), share, tight=tight)[1]}
        if not held:
            raise InputError(f"{origin} cannot be split, because all of its rows have the same {self._cluster}.")
        rest = np.flatnonzero([row.id not in held for row in self._rows])
        # Clusters and claims together may join every row. Both still hold if such test rows are not scored.
        trained = {self._claims[position] for position in rest}
        test = [row for row in held.values() if letters_and_digits(row.claim) not in trained]
        if not test:
            raise InputError(
                f"{origin} cannot be split by {self._cluster}: every test row's {self._claim} would be trained on. "
                "Give another --group, or none."
            )
        described = f"held out from {origin} with their related rows"
        if dropped := [name for name in dropped if name != self._by_claim.name]:
            described += f", {_but(dropped)}"
        if len(test) < len(held):
            described += f"; without {len(held) - len(test):,} whose {self._claim} is trained on"
        return rest, test, described


def _with_cluster(row: Row, cluster: str) -> Row:
    return row if row.cluster == cluster else row._replace(cluster=cluster)


def _but(dropped: Sequence[str]) -> str:
    return f"but not all those with {' or '.join(dropped)}, which would join too many"


def _links(keys_of_row: Iterable[Iterable[Hashable]]) -> csr_array:
    numbers: dict[Hashable, int] = defaultdict(count().__next__)
    columns, ends = [], [0]
    for keys in keys_of_row:
        columns += [numbers[key] for key in keys]
        ends.append(len(columns))
    return csr_array((np.ones(len(columns), bool), columns, ends), shape=(len(ends) - 1, len(numbers)))


def _near_copies(side: str, texts: Sequence[str]) -> Iterator[_Relation]:
    different = list(dict.fromkeys(filter(None, texts)))
    links, (pairs, similarity) = _links([text] if text else [] for text in texts), similar_pairs(different)
    for least, most in _SIMILARITIES.items():
        starts, ends = pairs[similarity >= least].T
        chains = _components(starts, ends, len(different))
        chained = csr_array((links.data, chains[links.indices], links.indptr), shape=links.shape)
        yield _Relation(f"a similar {side}", chained, is_near=True, most_in_large_sets=most)


def _components(starts: Array, ends: Array, nodes: int) -> Array:
    edges = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(nodes, nodes))
    return connected_components(edges, directed=False)[1]


def _joined(sets: Array, links: csr_array) -> Array:
    """Join the sets that have a link in common, and number them from 0."""
    rows, keys = links.nonzero()
    joined = _components(sets[rows], keys + len(sets), len(sets) + links.shape[1])[sets]
    return np.unique(joined, return_inverse=True)[1]


def _prevents_a_split(sets: Array, labels: Array, relation: _Relation) -> Array:
    """Mark the rows of large sets, if these hold much of some label's rows. Otherwise they can all be trained on."""
    of_label = np.bincount(labels)
    _, cell, sizes = np.unique(sets * len(of_label) + labels, return_inverse=True, return_counts=True)
    most = np.maximum(LARGE_SHARE * of_label, _FEW_ROWS)
    if relation.is_near:
        most = np.minimum(most, np.maximum(_TEMPLATE_SHARE * of_label, _FEW_COPIES))
    crowded = sizes[cell] > most[labels]
    large = np.isin(sets, sets[crowded | (np.bincount(sets)[sets] > LARGE_SHARE * len(sets))])
    if relation.is_near and large.mean() > 0.5:  # templated data, whose smaller sets are only the rarer templates
        return np.ones_like(large)
    return large & (np.bincount(labels, large) > relation.most_in_large_sets * of_label).any()


def _first_names(sets: Array, names: Sequence[str]) -> list[str]:
    """For each row, the least name in its set, so that the order of the rows decides nothing."""
    least: dict[int, str] = {}
    for number, name in zip(sets.tolist(), names, strict=True):
        least[number] = min(least.get(number, name), name)
    return [least[number] for number in sets.tolist()]
