"""Synthetic claims and evidence with a planted claim-only shortcut, and a known best score.

The evidence is certain, or hearsay that is sometimes wrong. In `train` and `dev` a cue word in the claim is right more
often than hearsay, so a model gains by leaning on it. In `symmetric` every claim comes with both labels.
"""

import random
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_SIZES = {"train": 6400, "dev": 2000, "symmetric": 2000}
_EVIDENCE_SHARES = {"certain": 0.4, "right hearsay": 0.45, "wrong hearsay": 0.15}
_CUE_SHARES = {"right": 0.675, "wrong": 0.075, "none": 0.25}
_SYMMETRIC_CUE_SHARES = {"SUPPORTS": 0.375, "REFUTES": 0.375, "none": 0.25}
_PEOPLE = ["Anna", "Ben", "Clara", "David", "Emma", "Frank", "Grace", "Henry", "Julia", "Leo", "Maria", "Oscar"]
_FACTS = {
    "lives in": ["Rome", "Paris", "London", "Berlin", "Madrid", "Vienna"],
    "speaks": ["French", "German", "Spanish", "Italian", "Dutch", "Greek"],
    "works for": ["Sony", "Nokia", "Boeing", "Toyota", "Siemens", "Intel"],
}
_CUES = {"SUPPORTS": ["also ", "still "], "REFUTES": ["only ", "just "], "none": [""]}
_OPPOSITE = {"SUPPORTS": "REFUTES", "REFUTES": "SUPPORTS"}


class _Claim(NamedTuple):
    person: str
    cue: str
    relation: str
    value: str


def generate(split: str) -> Iterator[dict[str, str]]:
    rng = random.Random(f"demo {split}")
    return (_symmetric if split == "symmetric" else _biased)(rng, _SIZES[split])


def _biased(rng: random.Random, size: int) -> Iterator[dict[str, str]]:
    kinds = zip(_in_shares(_CUE_SHARES, size, rng), _in_shares(_EVIDENCE_SHARES, size, rng), strict=True)
    for index, (cue, evidence) in enumerate(kinds):
        label = "SUPPORTS" if index % 2 else "REFUTES"
        claim = _draw_claim({"right": label, "wrong": _OPPOSITE[label], "none": "none"}[cue], rng)
        yield _record(str(index + 1), claim, label, evidence, rng)


def _symmetric(rng: random.Random, size: int) -> Iterator[dict[str, str]]:
    """Numbered as in FEVER-Symmetric, so that a claim's two rows form a cluster."""
    evidence = iter(_in_shares(_EVIDENCE_SHARES, size, rng))
    for number, cue_label in enumerate(_in_shares(_SYMMETRIC_CUE_SHARES, size // 2, rng), 1):
        claim = _draw_claim(cue_label, rng)
        yield _record(f"{number}", claim, "SUPPORTS", next(evidence), rng)
        yield _record(f"{number}0000002", claim, "REFUTES", next(evidence), rng)


def _in_shares(shares: Mapping[str, float], size: int, rng: random.Random) -> list[str]:
    """In random order but exact numbers, so that the best score is exact too."""
    return rng.sample(list(shares), size, counts=[round(share * size) for share in shares.values()])


def _draw_claim(cue_label: str, rng: random.Random) -> _Claim:
    relation = rng.choice(list(_FACTS))
    return _Claim(rng.choice(_PEOPLE), rng.choice(_CUES[cue_label]), relation, rng.choice(_FACTS[relation]))


def _record(row_id: str, claim: _Claim, label: str, evidence: str, rng: random.Random) -> dict[str, str]:
    agrees = (label == "SUPPORTS") != (evidence == "wrong hearsay")
    stated = claim.value if agrees else rng.choice([value for value in _FACTS[claim.relation] if value != claim.value])
    source = "Records show" if evidence == "certain" else "People say"
    return {
        "id": row_id,
        "claim": f"{claim.person} {claim.cue}{claim.relation} {claim.value}",
        "evidence": f"{source} {claim.person} {claim.relation} {stated}",
        "label": label,
    }
