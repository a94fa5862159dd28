"""Tokenise each text once per worker, whatever the number of epochs, seeds and methods."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bench.training.packing import Tokens
from tasks import Row

CLAIM_TOKENS = 64
_CHUNK = 2048  # bounds the tokeniser's working memory


class TokenCache:
    def __init__(self, tokenizer: Any, max_length: int, first: str) -> None:
        self.tokenizer, self.max_length, self.claim_first = tokenizer, max_length, first == "claim"
        self.pad_id: int = tokenizer.pad_token_id or 0
        self._known: dict[str, dict[tuple[str, ...], Tokens]] = {}

    def limit(self, text: str) -> int:
        return min(self.max_length, CLAIM_TOKENS) if text == "claim" else self.max_length

    def of(self, rows: Sequence[Row], text: str) -> list[Tokens]:
        """The tokens of each row's pair, claim or evidence."""
        known = self._known.setdefault(text, {})
        inputs = [self._segments(row, text) for row in rows]
        new = [segments for segments in dict.fromkeys(inputs) if segments not in known]
        for start in range(0, len(new), _CHUNK):
            chunk = new[start : start + _CHUNK]
            columns = map(list, zip(*chunk, strict=True))
            encoded = self.tokenizer(*columns, truncation="longest_first", max_length=self.limit(text))
            types = encoded.get("token_type_ids") or [[0] * len(ids) for ids in encoded["input_ids"]]
            for segments, ids, kinds in zip(chunk, encoded["input_ids"], types, strict=True):
                known[segments] = np.array([ids, kinds], dtype=np.int32)
        return [known[segments] for segments in inputs]

    def _segments(self, row: Row, text: str) -> tuple[str, ...]:
        if text != "pair":
            return (row.claim if text == "claim" else row.evidence_text,)
        return (row.claim, row.evidence_text) if self.claim_first else (row.evidence_text, row.claim)
