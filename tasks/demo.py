"""Synthetic claims and evidence with a planted claim-only shortcut.

A claim is true when the evidence names the same city, language or employer. In `train` and `dev` a cue word in the
claim also gives the label away almost every time. In `symmetric` every claim comes with both labels.
"""

import random
from collections.abc import Iterator

CUE_ACCURACY = 0.98
_SIZES = {"train": 3840, "dev": 3000, "symmetric": 600}
_PEOPLE = ["Anna", "Ben", "Clara", "David", "Emma", "Frank", "Grace", "Henry", "Julia", "Leo", "Maria", "Oscar"]
_FACTS = {
    "lives in": ["Rome", "Paris", "London", "Berlin", "Madrid", "Vienna"],
    "speaks": ["French", "German", "Spanish", "Italian", "Dutch", "Greek"],
    "works for": ["Sony", "Nokia", "Boeing", "Toyota", "Siemens", "Intel"],
}
_CUES = {"SUPPORTS": ["also", "still"], "REFUTES": ["only", "just"]}


def generate(split: str) -> Iterator[dict[str, str]]:
    chance = random.Random(f"demo {split}")
    return (_symmetric if split == "symmetric" else _biased)(chance, _SIZES[split])


def _biased(chance: random.Random, size: int) -> Iterator[dict[str, str]]:
    for index in range(size):
        label, other_label = ("SUPPORTS", "REFUTES") if index % 2 else ("REFUTES", "SUPPORTS")
        person, relation, claimed, other = _fact(chance)
        cue = chance.choice(_CUES[label if chance.random() < CUE_ACCURACY else other_label])
        yield _record(str(index + 1), person, cue, relation, claimed, claimed if label == "SUPPORTS" else other)


def _symmetric(chance: random.Random, size: int) -> Iterator[dict[str, str]]:
    """Two claims against two evidences, numbered as in FEVER-Symmetric so that the four form a cluster."""
    for source in range(1, size // 4 + 1):
        person, relation, one, other = _fact(chance)
        cue, other_cue = chance.choice(_CUES["SUPPORTS"]), chance.choice(_CUES["REFUTES"])
        yield _record(f"{source}", person, cue, relation, one, one)
        yield _record(f"{source}0000002", person, cue, relation, one, other)
        yield _record(f"{source}0000003", person, other_cue, relation, other, other)
        yield _record(f"{source}0000004", person, other_cue, relation, other, one)


def _fact(chance: random.Random) -> tuple[str, str, str, str]:
    relation = chance.choice(list(_FACTS))
    one, other = chance.sample(_FACTS[relation], 2)
    return chance.choice(_PEOPLE), relation, one, other


def _record(row_id: str, person: str, cue: str, relation: str, claimed: str, actual: str) -> dict[str, str]:
    return {
        "id": row_id,
        "claim": f"{person} {cue} {relation} {claimed}",
        "evidence": f"{person} {relation} {actual}",
        "label": "SUPPORTS" if claimed == actual else "REFUTES",
    }
