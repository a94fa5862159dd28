"""Negate English claims by rule: an antonym, another number, another name, or else a negation."""

import random
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from tasks import Row

_OPPOSITES = (
    "first last|before after|won lost|wins loses|winner loser|largest smallest|large small|larger smaller|"
    "oldest youngest|older younger|highest lowest|high low|longest shortest|most least|more less|best worst|"
    "north south|northern southern|east west|eastern western|began ended|begins ends|male female|man woman|"
    "men women|boy girl|father mother|son daughter|brother sister|husband wife|alive dead|always never|"
    "public private|major minor|positive negative|success failure|successful unsuccessful|inside outside|"
    "indoors outdoors|with without|early late|above below|included excluded|includes excludes|legal illegal|"
    "accepted rejected|increased decreased|popular unpopular|professional amateur|capable incapable"
)
_PAIRS = [pair.split() for pair in _OPPOSITES.split("|")]
_ANTONYMS = dict(_PAIRS) | {opposite: word for word, opposite in _PAIRS}
_WORD = re.compile(r"\b[a-z]+\b")
_NUMBER = re.compile(r"(?<![\w.,-])\d{1,9}(?![\w-]|[.,]\d)")
_NAME = re.compile(r"\b(?P<before>[a-z]+) (?P<name>[A-Z][a-z]+(?: [A-Z][a-z]+)*)(?![\w'-]| [A-Z])")
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|can|could|will|would|(?:has|have|had)(?= been\b| \w+ed\b))\b(?!')")
_NEGATION = re.compile(r" not\b")

Edit = tuple[tuple[int, int], str]
"""A span of the claim, and what to put there."""


def negate_by_rule(rows: Sequence[Row]) -> list[str]:
    """One negative claim for each supported row, which depends on the rows alone."""
    names_after: defaultdict[str, list[str]] = defaultdict(list)  # the word before a name hints at its kind
    for row in rows:
        for match in _NAME.finditer(row.claim):
            names_after[match["before"]].append(match["name"])
    return [_negate(row, names_after) for row in rows]


def _negate(row: Row, names_after: Mapping[str, list[str]]) -> str:
    rng = random.Random(row.claim + row.evidence_text)
    # Swapping a detail out of "X is not Y" would most often leave it true.
    if negation := _NEGATION.search(row.claim):
        edits = [(negation.span(), "")]
    else:
        edits = _antonyms(row) + _other_numbers(row, rng) + _other_names(row, names_after, rng)
        edits = edits or [(verb.span(), f"{verb[0]} not") for verb in _AUXILIARY.finditer(row.claim)][:1]
    if not edits:
        return f"It is not true that {row.claim}"
    (start, end), text = rng.choice(edits)
    return row.claim[:start] + text + row.claim[end:]


def _antonyms(row: Row) -> list[Edit]:
    stated = set(_WORD.findall(row.evidence_text))
    return [
        (word.span(), _ANTONYMS[word[0]])
        for word in _WORD.finditer(row.claim)
        if word[0] in _ANTONYMS and word[0] in stated and _ANTONYMS[word[0]] not in stated
    ]


def _other_numbers(row: Row, rng: random.Random) -> list[Edit]:
    """Only a detail that the evidence states is changed, and only to one that it does not."""
    stated = set(_NUMBER.findall(row.evidence_text))
    edits = []
    for number in _NUMBER.finditer(row.claim):
        nearby = (str(other) for other in range(max(1, int(number[0]) - 9), int(number[0]) + 10))
        if number[0] in stated and (others := [other for other in nearby if other not in stated]):
            edits.append((number.span(), rng.choice(others)))
    return edits


def _other_names(row: Row, names_after: Mapping[str, list[str]], rng: random.Random) -> list[Edit]:
    edits = []
    for match in _NAME.finditer(row.claim):
        drawn = rng.choices(names_after[match["before"]], k=10)
        others = [name for name in drawn if name not in row.evidence_text and name not in row.claim]
        if others and match["name"] in row.evidence_text:
            edits.append((match.span("name"), others[0]))
    return edits
