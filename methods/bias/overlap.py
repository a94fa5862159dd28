"""Word overlap (the four features of Clark et al. 2019 that need no word vectors)."""

from methods.bias.base import register_bias
from methods.bias.fitted import FeatureBias
from tasks import Row
from tasks.features import overlap_features
from tasks.words import has_unspaced_script, short_words, words


@register_bias("overlap", title="Overlap-only")
class WordOverlap(FeatureBias):
    """A linear model of how far the claim's words recur in the evidence."""

    needs_pair = reads_words = True

    def features(self, row: Row) -> list[float]:
        split = short_words if has_unspaced_script(row.claim) else words
        return overlap_features(split(row.claim), split(row.evidence_text))
