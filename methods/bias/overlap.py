"""Word overlap (the four features of Clark et al. 2019 that need no word vectors)."""

from math import log

from methods.bias.base import register_bias
from methods.bias.fitted import FeatureBias
from tasks import Row
from tasks.words import words


@register_bias("overlap", title="Overlap-only")
class WordOverlap(FeatureBias):
    """A linear model of how far the claim's words recur in the evidence."""

    def features(self, row: Row) -> list[float]:
        claim, evidence = words(row.claim), words(row.evidence_text)
        claim_words, evidence_words = claim.split(), evidence.split()
        known = set(evidence_words)
        share = sum(word in known for word in claim_words) / max(len(claim_words), 1)
        is_run = f" {claim} " in f" {evidence} "
        return [is_run, share == 1, share, log(max(len(evidence_words) - len(claim_words), 1))]
