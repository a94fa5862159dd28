"""Synonyms for EDA: the task's own, or WordNet's."""

import io
from collections.abc import Callable, Sequence
from functools import cache

import nltk

from methods.base import Unavailable
from tasks import Task
from tasks.files import cache_folder

Synonyms = Callable[[str], Sequence[str]]
"""From a lower-case word to the words that may replace it."""


def synonym_lookup(task: Task) -> Synonyms:
    if task.thesaurus:
        thesaurus = {word.lower(): synonyms for word, synonyms in task.thesaurus.items()}
        return lambda word: thesaurus.get(word, ())
    require_wordnet()
    return _wordnet_synonyms


def require_wordnet() -> None:
    """Find WordNet where NLTK looks for it, or have NLTK fetch it into our cache."""
    folder = cache_folder() / "nltk_data"
    if str(folder) not in nltk.data.path:
        nltk.data.path.append(str(folder))
    if not _has_wordnet():
        nltk.download("wordnet", download_dir=str(folder), quiet=True, print_error_to=io.StringIO())
    if not _has_wordnet():
        raise Unavailable(
            "WordNet is not installed and NLTK could not download it. "
            "Set NLTK_DATA to a folder that holds corpora/wordnet.zip."
        )


def _has_wordnet() -> bool:
    for resource in ("corpora/wordnet", "corpora/wordnet.zip"):
        try:
            nltk.data.find(resource)
        except LookupError:
            continue
        return True
    return False


@cache
def _wordnet_synonyms(word: str) -> Sequence[str]:
    from nltk.corpus import wordnet

    names = {name.lower().replace("_", " ") for synset in wordnet.synsets(word) for name in synset.lemma_names()}
    return sorted(names - {word})
