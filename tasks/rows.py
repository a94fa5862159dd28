"""One example, and ways to pick examples that every machine repeats exactly."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from statistics import mode
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from tasks.files import digest
from tasks.words import words

T = TypeVar("T")
if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

LARGE_SHARE = 0.2  # more related rows than this fit neither in a fold nor in a test set
_WORD = re.compile(r"[^\W\u3040-\u9fff]+|\w")  # Chinese and Japanese have no spaces, so each character counts


class Row(NamedTuple):
    """A claim (hypothesis), its evidence (premise) sentences and the index of its label."""

    id: str
    claim: str
    evidence: tuple[str, ...]
    label: int
    cluster: str = ""  # test rows of one cluster are not independent
    weight: float | None = None  # the file's own `weight` field, which only ReW can be told to read
    attribute: str = ""  # its value of the task's attribute, if there is one: in lower case, or "(empty)"
    kept: tuple[tuple[str, str], ...] = ()  # `columns`, in a form that can be hashed and cannot be changed
    related: str = ""  # in a user's training rows: a name that related rows share

    @property
    def evidence_text(self) -> str:
        return " ".join(self.evidence)

    @property
    def columns(self) -> Mapping[str, str]:
        """The text of the task's `keep_columns`, and of those that the set's slices need. A missing value is ""."""
        return MappingProxyType(dict(self.kept))


def training_digest(rows: Sequence[Row]) -> str:
    """Name rows by what a training can see of them."""
    return digest([(row.claim, row.evidence, row.label, row.weight) for row in rows])


def shuffled(count: int, *seed: int) -> "NDArray[np.int64]":
    import numpy as np  # here, as every command imports this module, and NumPy would double --help's time

    # NumPy freezes RandomState's stream across versions; Generator's may change.
    return np.random.RandomState(list(seed)).permutation(count)


def sample(rows: Sequence[T], limit: int | None) -> Sequence[T]:
    """At most `limit` rows, drawn at random (files are often sorted) and alike for every method and seed."""
    if limit is None or limit >= len(rows):
        return rows
    return [rows[index] for index in sorted(shuffled(len(rows), 0)[:limit])]


def sample_clusters(rows: Sequence[Row], limit: int | None, slice_of_row: Sequence[int] = ()) -> Sequence[Row]:
    """At most `limit` rows in whole clusters, drawn at random. The order of the rows decides nothing.

    Each slice gets no more than its share of the limit.
    """
    if limit is None or limit >= len(rows):
        return rows
    slice_of_row = slice_of_row or [0] * len(rows)
    sizes: dict[str, Counter[int]] = defaultdict(Counter)
    for row, part in zip(rows, slice_of_row, strict=True):
        sizes[row.cluster][part] += 1
    room = {part: limit * count // len(rows) for part, count in Counter(slice_of_row).items()}
    chosen = set()
    for cluster in sorted(sizes, key=lambda cluster: digest(["sample", cluster])):
        if all(count <= room[part] for part, count in sizes[cluster].items()):
            chosen.add(cluster)
            for part, count in sizes[cluster].items():
                room[part] -= count
    return [row for row in rows if row.cluster in chosen]


def text_keys(row: Row, plain: Callable[[str], str] = words) -> set[tuple[str, ...]]:
    """What rows with the same texts share, in any order, whether their evidence is one text or several."""
    return {tuple(sorted(map(plain, (row.claim, *texts)))) for texts in (row.evidence, [row.evidence_text])}


def related_sets(rows: Sequence[Row], side: str = "claim") -> list[int]:
    """Number each row's set of related rows. Empty unless the sets join the texts of that side, and part none."""
    if not all(row.related for row in rows):
        return []
    sets, texts = _numbered(row.related for row in rows), _numbered(_side(row, side) for row in rows)
    return sets if len(set(sets)) < len(set(texts)) == len(set(zip(sets, texts, strict=True))) else []


def folds_of(rows: Sequence[Row], folds: int, seed: int, side: str = "claim") -> "NDArray[np.int64]":
    """Each row's fold. Related rows stay in one, and in any case those with the same text on that side."""
    if sets := related_sets(rows, side):
        return even_folds(sets, folds, seed)
    texts = _numbered(_side(row, side) for row in rows)
    return (shuffled(len(set(texts)), seed) % folds)[texts]


def even_folds(sets: Sequence[int], folds: int, seed: int) -> "NDArray[np.int64]":
    """Give each set, the largest first, to the emptiest fold. Fold 0 comes last, as it is the one to be held out."""
    sizes, filled, fold_of_set = Counter(sets), [0] * folds, shuffled(max(sets) + 1, seed)
    for number in sorted(fold_of_set.tolist(), key=sizes.__getitem__, reverse=True):
        fold_of_set[number] = fold = min(reversed(range(folds)), key=filled.__getitem__)
        filled[fold] += sizes[number]
    return fold_of_set[sets]


def _side(row: Row, side: str) -> str:
    return (row.claim if side == "claim" else row.evidence_text).casefold()


def _numbered(names: Iterable[str]) -> list[int]:
    numbers: dict[str, int] = {}
    return [numbers.setdefault(name, len(numbers)) for name in names]


def letters_and_digits(text: str) -> str:
    """Coarser than `words`, so copies of a text stay together. A change would rename stored runs."""
    return " ".join(_WORD.findall(unicodedata.normalize("NFKC", text).casefold())) or text.strip()


def hold_out(rows: Sequence[Row], share: float, *, tight: bool = False) -> tuple[list[Row], list[Row]]:
    """The rest, and about `share` of each label's rows in whole related sets or clusters, whatever their order.

    With `tight`, a set that overshoots the share is taken only after all those that fit.
    """
    keys = [row.related or letters_and_digits(row.cluster) for row in rows]
    labels: dict[str, list[int]] = defaultdict(list)
    for key, row in zip(keys, rows, strict=True):
        labels[key].append(row.label)
    by_label: dict[int, list[str]] = defaultdict(list)
    for key in sorted(labels, key=digest):
        if len(labels[key]) <= max(share, LARGE_SHARE) * len(rows):
            by_label[mode(sorted(labels[key]))].append(key)
    held = set()
    for clusters in by_label.values():
        room = share * sum(len(labels[key]) for key in clusters)
        for needed, key in product((1, 0.5) if tight else (0.5,), clusters):
            if key not in held and needed * len(labels[key]) <= room:
                held.add(key)
                room -= len(labels[key])
    if not held and len(labels) > 1:  # a few large clusters
        held.add(min(sorted(labels), key=lambda key: len(labels[key])))
    return (
        [row for key, row in zip(keys, rows, strict=True) if key not in held],
        [row for key, row in zip(keys, rows, strict=True) if key in held],
    )


def seen_rows(known: Iterable[Row], tests: Mapping[str, Sequence[Row]]) -> dict[str, set[int]]:
    """Find, by test set, the positions of the rows that have all their texts in one known row, in any order."""
    keys = {name: list(map(text_keys, rows)) for name, rows in tests.items()}
    texts = {text for of_rows in keys.values() for of_row in of_rows for key in of_row for text in key}
    # Most rows are ruled out by their claim, which spares reading their evidence.
    seen = {key for row in (known if texts else ()) if words(row.claim) in texts for key in text_keys(row)}
    return {name: {position for position, own in enumerate(keys[name]) if own & seen} for name in tests}
