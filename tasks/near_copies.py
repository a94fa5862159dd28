"""Find texts with nearly the same words, in time that is about linear in their number."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from tasks.linear import Array
from tasks.words import has_unspaced_script, short_words

_BANDS, _BAND_WIDTH = 16, 3  # two texts with a similarity of 0.6 meet in some band 98 times in 100
_CHUNK = 10_000


def similar_pairs(texts: Sequence[str]) -> tuple[Array, Array]:
    """Pairs of positions that MinHash proposes, and the exact Jaccard similarity of each. Takes texts from `words`."""
    from rensa import RMinHash  # here, as built-in tasks do without it

    hashes = np.zeros((len(texts), _BANDS * _BAND_WIDTH), np.uint32)
    for start in range(0, len(texts), _CHUNK):
        chunk = [_tokens(text) for text in texts[start : start + _CHUNK]]
        hashes[start : start + _CHUNK] = RMinHash.digests_from_token_sets(chunk, hashes.shape[1], 0)
    # Only neighbours in a bucket are compared. All pairs would be quadratic where texts follow a template.
    by_text, codes = np.array(sorted(range(len(texts)), key=texts.__getitem__), np.int64), []
    for band in np.hsplit(hashes, _BANDS):
        order = by_text[np.lexsort(band[by_text].T)]
        alike = (band[order[1:]] == band[order[:-1]]).all(axis=1)
        codes.append((order[:-1] * len(texts) + order[1:])[alike])
    pairs = np.column_stack(np.divmod(np.unique(np.concatenate(codes)), len(texts)))
    return pairs, np.fromiter((_jaccard(texts[first], texts[second]) for first, second in pairs), float)


def _jaccard(first: str, second: str) -> float:
    own, other = set(_tokens(first)), set(_tokens(second))
    shared = len(own & other)
    return shared / (len(own) + len(other) - shared)


def _tokens(text: str) -> list[str]:
    """Words. In a script without spaces they are pairs of characters, since long texts share most single ones."""
    if has_unspaced_script(text):
        return list(map("".join, pairwise(short_words(text).split()))) or [text]
    return text.split(" ")
