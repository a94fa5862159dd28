"""Word overlap (the four features of Clark et al. 2019 that need no word vectors)."""

from methods.bias.base import register_bias
from methods.bias.fitted import FeatureBias
from tasks import Row
from tasks.features import overlap_features
from tasks.words import words


@register_bias("overlap", title="Overlap-only")
class WordOverlap(FeatureBias):
    """A linear model of how far the claim's words recur in the evidence."""

    needs_pair = True

    def features(self, row: Row) -> list[float]:
        return overlap_features(words(row.claim), words(row.evidence_text))
