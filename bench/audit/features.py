"""One side of the rows, claims or evidence, as words and word pairs."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count

import numpy as np
from scipy.sparse import csr_matrix

_MOST_PHRASES = 300_000
_MOST_WEIGHTS = 20_000_000  # a probe has one for each phrase and label


class Texts:
    """Each different text once, with the phrases that it shares with another. Takes texts as `short_words` gives them.

    Phrases are numbers here, because making a string of every word pair would be the slowest part of an audit.
    """

    def __init__(self, texts: Sequence[str], classes: int) -> None:
        numbers: dict[str, int] = defaultdict(count().__next__)
        self.of_row = np.array([numbers[text] for text in texts])
        self.count = len(numbers)
        vocabulary: dict[str, int] = defaultdict(count().__next__)
        word = np.fromiter(map(vocabulary.__getitem__, chain.from_iterable(t.split(" ") for t in numbers)), np.int64)
        owner = np.repeat(np.arange(self.count, dtype=np.int32), [text.count(" ") + 1 for text in numbers])
        self._words = list(vocabulary)

        within = owner[:-1] == owner[1:]
        pairs = ((word[:-1] + 1) * len(self._words) + word[1:])[within]
        codes, column = np.unique(np.concatenate([word, pairs]), return_inverse=True)
        holds = csr_matrix((np.ones(len(column), bool), (np.concatenate([owner, owner[1:][within]]), column)))
        holders = np.bincount(holds.indices)
        limit = min(_MOST_PHRASES, _MOST_WEIGHTS // classes, int((holders > 1).sum()))
        kept = np.argsort(-holders, kind="stable")[:limit]
        self.holds, self._codes = holds[:, kept].astype(np.float32), codes[kept]  # texts by phrases

    def phrase(self, column: int) -> str:
        first, last = divmod(int(self._codes[column]), len(self._words))
        return f"{self._words[first - 1]} {self._words[last]}" if first else self._words[last]
