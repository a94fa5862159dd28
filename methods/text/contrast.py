"""CrossAug's second step: carry the difference between a claim and its negation over to the evidence."""

from itertools import takewhile

from nltk.tokenize import word_tokenize

from tasks import Row

_LONGEST_SPAN = 3


def contrastive_rows(row: Row, negative_claim: str, refutes: int) -> list[Row]:
    """The one or three rows that a supported row yields. None if the claim did not change: its label would be wrong."""
    claim, negative = _words(row.claim), _words(negative_claim)
    if not negative or _letters(negative_claim) == _letters(row.claim):
        return []
    rows = [row._replace(claim=negative_claim, label=refutes)]
    span, replacement = _differing_spans(claim, negative)
    short = 1 <= len(span) <= _LONGEST_SPAN and 1 <= len(replacement) <= _LONGEST_SPAN
    if short and (evidence := _replace_once(row.evidence, span, replacement)):
        rows += [row._replace(evidence=evidence, label=refutes), row._replace(claim=negative_claim, evidence=evidence)]
    return rows


def _words(text: str) -> list[str]:
    return word_tokenize(text, preserve_line=True)  # no sentence splitting, so no NLTK data


def _letters(text: str) -> str:
    return "".join(text.casefold().split()).rstrip(".")


def _differing_spans(claim: list[str], negative: list[str]) -> tuple[list[str], list[str]]:
    start = _common_prefix(claim, negative)
    claim, negative = claim[start:], negative[start:]
    end = _common_prefix(claim[::-1], negative[::-1])
    return claim[: len(claim) - end], negative[: len(negative) - end]


def _common_prefix(first: list[str], second: list[str]) -> int:
    return sum(takewhile(bool, (a == b for a, b in zip(first, second, strict=False))))


def _replace_once(evidence: tuple[str, ...], span: list[str], replacement: list[str]) -> tuple[str, ...] | None:
    sentences = [_words(sentence) for sentence in evidence]
    places = [
        (index, start)
        for index, words in enumerate(sentences)
        for start in range(len(words))
        if words[start : start + len(span)] == span
    ]
    if len(places) != 1:
        return None
    index, start = places[0]
    sentences[index][start : start + len(span)] = replacement
    return (*evidence[:index], " ".join(sentences[index]), *evidence[index + 1 :])
