"""Reduce a text to what copies of it share."""

import re
import string
import unicodedata
from functools import lru_cache

_MINUS = re.compile(r"[-\u2010-\u2013](?<![\w)%-].)(?=[$€£.]?\d)")  # not the hyphen of "3-5" or "B-52"
_SIGNS = "%‰#"  # Unicode counts these as punctuation
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """What the spellings of one column's or label's name share."""
    key = " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").split()).casefold()
    return key.removesuffix(".") or key


def plain_words(text: str) -> list[str]:
    """As Sagawa et al. 2020 split MNLI's hypotheses."""
    return text.translate(_NO_PUNCTUATION).lower().split()


class _Spacing(dict[int, str]):
    """For `str.translate`: punctuation becomes a space, and what is a word by itself gets spaces around it."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if category in ("Sm", "Sc", "So") or character in _SIGNS:
            self[code] = f" {character} "
        elif character != "_" and (category[0] not in "LMN" or "\ufe00" <= character <= "\ufe0f"):  # emoji styles
            self[code] = " "
        elif "\u3040" <= character <= "\u9fff":  # Chinese and Japanese have no spaces, so each character counts
            self[code] = f" {character} "
        else:
            self[code] = character
        return self[code]


_SPACING = _Spacing()


def words(text: str) -> str:
    """A text without letter case, spacing and punctuation. Vowel signs, accents, minus signs and symbols stay."""
    folded = _MINUS.sub("\N{MINUS SIGN}", unicodedata.normalize("NFKC", text).casefold())
    return " ".join(folded.translate(_SPACING).split()) or text.strip()
