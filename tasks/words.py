"""Reduce a text to what copies of it share."""

import re
import string
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_MINUS = re.compile(r"[-\u2010-\u2013](?<![\w)%-].)(?=[$€£.]?\d)")  # not the hyphen of "3-5" or "B-52"
_SIGNS = "%‰#"  # Unicode counts these as punctuation
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_SYLLABIC = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer
_UNSPACED = re.compile(f"[{_SYLLABIC}\u3040-\u9fff]")
_CONSONANTS, _LEADING_VOWELS = "\u0e01-\u0e2e\u0e81-\u0eae\u1000-\u102a\u1780-\u17b3", "\u0e40-\u0e44\u0ec0-\u0ec4"
_STACKERS = "\u1039\u17d2"  # these put the next consonant under the last
_SYLLABLE_EDGE = re.compile(
    f"(?<=[^ {_LEADING_VOWELS}{_STACKERS}])(?=[{_CONSONANTS}{_LEADING_VOWELS}])|(?<=[{_SYLLABIC}])(?=[^ {_SYLLABIC}])"
)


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


def short_words(text: str) -> str:
    """`words`, in which each consonant of Thai, Lao, Burmese and Khmer is a word, with the vowels around it."""
    return _SYLLABLE_EDGE.sub(" ", words(text)) if has_unspaced_script(text) else words(text)


def has_unspaced_script(text: str) -> bool:
    return not text.isascii() and bool(_UNSPACED.search(text))


def lacks_spaces(texts: Iterable[str]) -> bool:
    """Whether scripts without spaces make up more of the texts than a few foreign names would."""
    return sum(len(_UNSPACED.findall(text) if not text.isascii() else ()) - len(text) / 100 for text in texts) > 0


def as_written(phrase: str) -> str:
    """Undo the spaces that `short_words` puts into a script that has none."""
    return re.sub(f"(?<={_UNSPACED.pattern}) (?={_UNSPACED.pattern})", "", phrase)
