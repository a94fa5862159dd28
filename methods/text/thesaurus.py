"""Synonyms for EDA: the task's own, or WordNet's."""

from collections.abc import Callable, Sequence
from functools import cache

import nltk

from methods.base import Unavailable
from tasks import InputError, Task
from tasks.files import cache_folder
from tasks.network import NotFetched
from tasks.sources.downloads import fetch_url

WORDNET_URL = (
    "https://raw.githubusercontent.com/nltk/nltk_data/550b6625bcef1f2abff2ff770a5a0d272c9c6b2a"
    "/packages/corpora/wordnet.zip"
)
WORDNET_SHA256 = "cbda5ea6eef7f36a97a43d4a75f85e07fccbb4f23657d27b4ccbc93e2646ab59"

Synonyms = Callable[[str], Sequence[str]]
"""From a lower-case word to the words that may replace it."""


def synonym_lookup(task: Task) -> Synonyms:
    if task.thesaurus:
        thesaurus = {word.lower(): synonyms for word, synonyms in task.thesaurus.items()}
        return lambda word: thesaurus.get(word, ())
    require_wordnet()
    return _wordnet_synonyms


def require_wordnet() -> None:
    """Find WordNet where NLTK looks for it, or fetch it into our cache."""
    folder = cache_folder() / "nltk_data"
    if str(folder) not in nltk.data.path:
        nltk.data.path.append(str(folder))
    if _has_wordnet():
        return
    fix = "Set NLTK_DATA to a folder that holds corpora/wordnet.zip."
    try:
        fetch_url("WordNet", WORDNET_URL, WORDNET_SHA256, folder / "corpora" / "wordnet.zip", fix)
    except NotFetched:  # a dry run, which lists it and trains nothing
        return
    except InputError as error:
        raise Unavailable(str(error)) from None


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
