"""Tokenise each text once per worker, whatever the number of epochs, seeds and methods."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methods.pretrained.checkpoints import Checkpoint
from tasks import Row
from tasks.rows import sample

MOST_SENTENCES = 5
_CHUNK = 2048  # bounds the tokeniser's working memory
_LENGTHS, _FITTING_SHARE, _MEASURED_ROWS = (128, 256, 512), 0.99, 10_000
_JUDGED_CHARACTERS = 1000  # of each text
Segments = tuple[str, ...]
Tokens = NDArray[np.int32]
"""One example: its token ids over its token types."""


class TokenCache:
    def __init__(self, tokenizer: Any, max_length: int, first: str, claim_length: int | None = None) -> None:
        """`first` is the task's: "claim" or "evidence" for a pair, and "text" for single texts."""
        self.tokenizer, self.max_length, self.first = tokenizer, max_length, first
        self._claim_length = min(claim_length or max_length, max_length)
        self.pad_id: int = tokenizer.pad_token_id or 0  # any token serves, since padding is masked
        if tokenizer.cls_token is None:
            _end_texts_with_line_breaks(tokenizer)
        self._separator: int = tokenizer.sep_token_id
        self._known: defaultdict[str, dict[Segments, Tokens]] = defaultdict(dict)
        self._was_cut: defaultdict[str, dict[Segments, bool]] = defaultdict(dict)

    def limit(self, text: str) -> int:
        return self._claim_length if text == "claim" and self.first != "text" else self.max_length

    def by_row(self, rows: Sequence[Row], text: str) -> list[list[Tokens]]:
        """Each row's examples: its pair, claim or evidence, or for "sentences" the claim paired with each."""
        known = self._known[text]
        inputs = [self._inputs(row, text) for row in rows]
        new = list(dict.fromkeys(segments for parts in inputs for segments in parts if segments not in known))
        known.update(zip(new, self._tokenise(new, self.limit(text)), strict=True))
        return [[known[segments] for segments in parts] for parts in inputs]

    def of(self, rows: Sequence[Row], text: str) -> list[Tokens]:
        return [example for examples in self.by_row(rows, text) for example in examples]

    def pair(self, row: Row) -> Segments:
        """What the tokeniser is given for the view PAIR."""
        return segments_of(row, self.first)

    def first_length(self, example: Tokens) -> int:
        """The tokens up to and including the separator that ends the first segment."""
        return int((example[0] == self._separator).argmax()) + 1

    def truncated_share(self, rows: Sequence[Row], text: str) -> float:
        return sum(self.cut(rows, text)) / len(rows)

    def cut(self, rows: Sequence[Row], text: str) -> list[bool]:
        """Whether each row loses tokens or whole sentences of that text."""
        inputs, limit, was_cut = [self._inputs(row, text) for row in rows], self.limit(text), self._was_cut[text]
        examples = zip((segments for parts in inputs for segments in parts), self.of(rows, text), strict=True)
        full = {segments for segments, example in examples if example.shape[1] == limit}
        unsettled = list(full.difference(was_cut))
        for segments, longer in zip(unsettled, self._tokenise(unsettled, limit + 1), strict=True):
            was_cut[segments] = longer.shape[1] > limit
        return [
            any(map(was_cut.get, parts)) or (text == "sentences" and len(row.evidence) > MOST_SENTENCES)
            for row, parts in zip(rows, inputs, strict=True)
        ]

    def _tokenise(self, inputs: Sequence[Segments], limit: int) -> Iterator[Tokens]:
        for start in range(0, len(inputs), _CHUNK):
            columns = map(list, zip(*inputs[start : start + _CHUNK], strict=True))
            encoded = self.tokenizer(*columns, truncation="longest_first", max_length=limit)
            types = encoded.get("token_type_ids") or [[0] * len(ids) for ids in encoded["input_ids"]]
            for ids, kinds in zip(encoded["input_ids"], types, strict=True):
                yield np.array([ids, kinds], dtype=np.int32)

    def _inputs(self, row: Row, text: str) -> list[Segments]:
        if text == "sentences":
            return [(row.claim, sentence) for sentence in row.evidence[:MOST_SENTENCES] or [""]]
        if text in ("pair", "no evidence"):
            return [self.pair(row if text == "pair" else row._replace(evidence=()))]
        return [(row.claim if text == "claim" else row.evidence_text,)]


def segments_of(row: Row, first: str) -> Segments:
    """A row's texts, in the order in which a model reads them."""
    if first == "text":
        return (row.claim,)
    return (row.claim, row.evidence_text) if first == "claim" else (row.evidence_text, row.claim)


def fitting_length(checkpoint: Checkpoint, rows: Sequence[Row], first: str, text: str) -> int:
    """The least of the usual lengths that holds nearly all rows whole, or else the greatest that the model reads."""
    with checkpoint.naming_load_errors():
        tokens, most = TokenCache(checkpoint.tokenizer(), _LENGTHS[-1], first), checkpoint.most_tokens()
    sizes = [max(example.shape[1] for example in row) for row in tokens.by_row(sample(rows, _MEASURED_ROWS), text)]
    needed = np.quantile(sizes, _FITTING_SHARE, method="inverted_cdf")
    possible = [length for length in _LENGTHS if length <= most] or [int(most)]
    return next((length for length in possible if length >= needed), possible[-1])


def mostly_unknown(tokenizer: Any, rows: Sequence[Row]) -> list[bool]:
    """Whether each row's claim or evidence loses most of its letters to [UNK].

    Tokens would not tell: in a script without spaces, a whole sentence is one [UNK].
    """

    def letters(text: str) -> int:
        return sum(map(str.isalpha, text))

    def is_unknown(text: str) -> bool:
        read = tokenizer.decode(tokenizer.encode(text, add_special_tokens=False), skip_special_tokens=True)
        return letters(read) < letters(text) / 2

    return [any(is_unknown(text[:_JUDGED_CHARACTERS]) for text in (row.claim, row.evidence_text)) for row in rows]


def _end_texts_with_line_breaks(tokenizer: Any) -> None:
    """A decoder's tokeniser joins a pair with nothing between, and gives an empty text no token at all.

    Its end-of-text token would be a poor separator: in pretraining, nothing after it depends on what came before.
    """
    from tokenizers.processors import TemplateProcessing

    (end,) = tokenizer.encode("\n", add_special_tokens=False)[-1:] or [tokenizer.eos_token_id]
    start = [("start", tokenizer.bos_token_id)] if tokenizer.encode("a")[0] == tokenizer.bos_token_id else []
    single = [*(name for name, _ in start), "$A", "end"]
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        single=single, pair=[*single, "$B", "end"], special_tokens=[*start, ("end", end)]
    )
