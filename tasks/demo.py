"""Synthetic claims and evidence with a planted claim-only shortcut.

A claim is true when the evidence names the same city, language or employer. In `train` and `dev` a cue word in the
claim also gives the label away almost every time. In `symmetric` every claim comes with both labels.
"""

import random
from collections.abc import Iterator

CUE_ACCURACY = 0.99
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
        topic = _Topic(chance)
        cue = chance.choice(_CUES[label if chance.random() < CUE_ACCURACY else other_label])
        yield topic.record(str(index + 1), cue, topic.one, topic.one if label == "SUPPORTS" else topic.other)


def _symmetric(chance: random.Random, size: int) -> Iterator[dict[str, str]]:
    """Two claims against two evidences, numbered as in FEVER-Symmetric so that the four form a cluster."""
    for source in range(1, size // 4 + 1):
        topic = _Topic(chance)
        cue, other_cue = chance.choice(_CUES["SUPPORTS"]), chance.choice(_CUES["REFUTES"])
        yield topic.record(f"{source}", cue, topic.one, topic.one)
        yield topic.record(f"{source}0000002", cue, topic.one, topic.other)
        yield topic.record(f"{source}0000003", other_cue, topic.other, topic.other)
        yield topic.record(f"{source}0000004", other_cue, topic.other, topic.one)


class _Topic:
    """A person with three facts, one of which a claim is about. The other two make the evidence harder than the cue."""

    def __init__(self, chance: random.Random) -> None:
        self.person = chance.choice(_PEOPLE)
        self.facts = {relation: chance.choice(_FACTS[relation]) for relation in chance.sample(list(_FACTS), 3)}
        self.relation = chance.choice(list(_FACTS))
        self.one, self.other = chance.sample(_FACTS[self.relation], 2)

    def record(self, row_id: str, cue: str, claimed: str, actual: str) -> dict[str, str]:
        first, second, third = map(" ".join, (self.facts | {self.relation: actual}).items())
        return {
            "id": row_id,
            "claim": f"{self.person} {cue} {self.relation} {claimed}",
            "evidence": f"{self.person} {first}, {second} and {third}",
            "label": "SUPPORTS" if claimed == actual else "REFUTES",
        }
