"""One example, and ways to pick examples that every machine repeats exactly."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import mode
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from tasks.files import digest

T = TypeVar("T")
if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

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

    @property
    def evidence_text(self) -> str:
        return " ".join(self.evidence)

    @property
    def columns(self) -> Mapping[str, str]:
        """The text of the task's `keep_columns`, and of those that the set's slices need. A missing value is ""."""
        return MappingProxyType(dict(self.kept))


def with_columns(row: Row, columns: Mapping[str, str], attribute: str = "") -> Row:
    return row._replace(kept=tuple(columns.items()), attribute=attribute)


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


def folds_by_claim(rows: Sequence[Row], folds: int, seed: int) -> "NDArray[np.int64]":
    """Each row's fold. A claim that comes with several evidences stays in one fold."""
    claims: dict[str, int] = {}
    claim_of_row = [claims.setdefault(row.claim.casefold(), len(claims)) for row in rows]
    return (shuffled(len(claims), seed) % folds)[claim_of_row]


def _letters_and_digits(text: str) -> str:
    """Coarser than `words`, so copies of a text stay together. A change would rename stored runs."""
    return " ".join(_WORD.findall(unicodedata.normalize("NFKC", text).casefold())) or text.strip()


def hold_out(rows: Sequence[Row], share: float) -> tuple[list[Row], list[Row]]:
    """The rest, and about `share` of each label's rows in whole clusters. The order of the rows decides nothing."""
    keys = [_letters_and_digits(row.cluster) for row in rows]
    labels: dict[str, list[int]] = defaultdict(list)
    for key, row in zip(keys, rows, strict=True):
        labels[key].append(row.label)
    by_label: dict[int, list[str]] = defaultdict(list)
    for key in sorted(labels, key=digest):
        by_label[mode(sorted(labels[key]))].append(key)
    held = set()
    for clusters in by_label.values():
        room = share * sum(len(labels[key]) for key in clusters)
        for key in clusters:
            if len(labels[key]) / 2 <= room:
                held.add(key)
                room -= len(labels[key])
    if not held and len(labels) > 1:  # a few large clusters
        held.add(min(sorted(labels), key=lambda key: len(labels[key])))
    return (
        [row for key, row in zip(keys, rows, strict=True) if key not in held],
        [row for key, row in zip(keys, rows, strict=True) if key in held],
    )
