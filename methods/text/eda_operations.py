"""EDA's four operations as nlpaug augmenters. Words that they do not touch keep their case, digits and punctuation."""

import random
import re
from collections.abc import Sequence

from nlpaug.augmenter.word import RandomWordAug, WordAugmenter
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from methods.text.progress import with_progress
from methods.text.thesaurus import Synonyms

_PLAIN_WORD = re.compile(r"(\W*)([^\W\d_]+(?:-[^\W\d_]+)*)(\W*)")


def words_to_change(length: int, alpha: float) -> int:
    return max(1, int(alpha * length))


def candidates(operations: Sequence[WordAugmenter], n_aug: int) -> list[WordAugmenter]:
    return list(operations) * (n_aug // 4 + 1)


def vary(claims: Sequence[str], synonyms: Synonyms, alpha: float, n_aug: int, seed: int) -> list[list[str]]:
    """`n_aug` variants of each claim. Only the candidates that survive the shuffle are computed."""
    pool = candidates([Replace(synonyms, alpha), Insert(synonyms, alpha), Swap(alpha), Delete(alpha)], n_aug)
    state = random.getstate()  # nlpaug draws from the global generator
    random.seed(seed)
    try:
        return [
            [operation.augment(claim)[0] for operation in random.sample(pool, n_aug)] for claim in with_progress(claims)
        ]
    finally:
        random.setstate(state)


def _split_behind_blank(text: str) -> list[str]:
    """nlpaug changes letter case around position 0, so a blank stands there. It drops blanks when it joins."""
    return ["", *text.split()]


class Swap(RandomWordAug):  # type: ignore[misc]
    """Swaps any two positions, where nlpaug would swap neighbours."""

    def __init__(self, alpha: float) -> None:
        super().__init__("swap", aug_p=alpha, tokenizer=_split_behind_blank, reverse_tokenizer=" ".join)

    def _get_random_aug_idxes(self, tokens: list[str]) -> list[int]:
        length = len(tokens) - 1
        return random.choices(range(1, len(tokens)), k=words_to_change(length, self.aug_p)) if length > 1 else []

    def _get_swap_position(self, position: int, last: int) -> int:
        return random.choice([other for other in range(1, last + 1) if other != position])


class Delete(RandomWordAug):  # type: ignore[misc]
    """Deletes each word by chance, where nlpaug would delete a fixed number."""

    def __init__(self, alpha: float) -> None:
        super().__init__("delete", aug_p=alpha, tokenizer=_split_behind_blank, reverse_tokenizer=" ".join)

    def _get_random_aug_idxes(self, tokens: list[str]) -> list[int]:
        positions = range(1, len(tokens))
        doomed = [position for position in positions if random.random() < self.aug_p]
        return random.sample(doomed, min(len(doomed), len(positions) - 1))


class _SynonymAugmenter(WordAugmenter):  # type: ignore[misc]
    def __init__(self, action: str, synonyms: Synonyms, alpha: float) -> None:
        super().__init__(action, aug_p=alpha, stopwords=ENGLISH_STOP_WORDS, tokenizer=str.split)
        self.synonyms = synonyms

    def replaceable(self, tokens: list[str]) -> list[str]:
        """The lower-case words that have a synonym. Numbers and abbreviations such as U.S. are left alone."""
        words = (match[2].lower() for token in tokens if (match := _PLAIN_WORD.fullmatch(token)))
        return [word for word in words if self.synonyms(word)]


class Replace(_SynonymAugmenter):
    def __init__(self, synonyms: Synonyms, alpha: float) -> None:
        super().__init__("substitute", synonyms, alpha)

    def substitute(self, text: str) -> str:
        tokens = self.tokenizer(text)
        words = [word for word in dict.fromkeys(self.replaceable(tokens)) if not self.is_stop_words(word)]
        chosen = self.sample(words, min(len(words), words_to_change(len(tokens), self.aug_p)))
        synonym_of = {word: random.choice(self.synonyms(word)) for word in chosen}

        def replaced(token: str) -> str:
            match = _PLAIN_WORD.fullmatch(token)
            if not match or match[2].lower() not in synonym_of:
                return token
            return match[1] + self.align_capitalization(match[2], synonym_of[match[2].lower()]) + match[3]

        return " ".join(map(replaced, tokens))


class Insert(_SynonymAugmenter):
    def __init__(self, synonyms: Synonyms, alpha: float) -> None:
        super().__init__("insert", synonyms, alpha)

    def insert(self, text: str) -> str:
        tokens = self.tokenizer(text)
        if words := self.replaceable(tokens):
            for word in random.choices(words, k=words_to_change(len(tokens), self.aug_p)):
                tokens.insert(random.randrange(len(tokens)), random.choice(self.synonyms(word)))
        return " ".join(tokens)
