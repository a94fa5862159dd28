"""A bag of words."""

from collections.abc import Sequence

import numpy as np

from methods.base import Array, Unavailable
from methods.bias.base import register_bias
from methods.bias.fitted import FittedBias, Parameters, text_array, texts_of
from tasks import Row, Task
from tasks.linear import FEW_LABELS, fit_linear, linear_logits, phrase_features, size_problem
from tasks.words import lacks_spaces


@register_bias("words", title="Words-only")
class BagOfWords(FittedBias):
    """A linear model of the words and word pairs of claim and evidence. It cannot compare the two."""

    reads_words = True

    def check(self, task: Task, rows: Sequence[Row]) -> None:
        super().check(task, rows)
        texts = self.inputs(rows)
        phrases_of = phrase_features(unspaced=lacks_spaces(texts)).build_analyzer()
        if not any(map(phrases_of, texts)):
            raise Unavailable("The training rows hold no word of two or more letters.")
        if len(task.labels) > FEW_LABELS:
            phrases = len({phrase for text in texts for phrase in phrases_of(text)})
            if problem := size_problem("a bag of words", len(task.labels), len(rows), phrases):
                raise Unavailable(problem)

    def inputs(self, rows: Sequence[Row]) -> Array:
        return np.array([f"{row.claim} {row.evidence_text}" for row in rows], dtype=object)

    def fit(self, inputs: Array, labels: Array, classes: int) -> Parameters:
        phrases = phrase_features(unspaced=(unspaced := lacks_spaces(inputs)))
        weights = fit_linear(phrases.fit_transform(inputs), labels, classes)
        fitted = {"phrases": text_array(phrases.get_feature_names_out()), "idf": phrases.idf_, "weights": weights}
        return fitted | ({"unspaced": np.ones(1)} if unspaced else {})

    def logits(self, fitted: Parameters, inputs: Array) -> Array:
        phrases = phrase_features(texts_of(fitted["phrases"]), unspaced="unspaced" in fitted)
        phrases.idf_ = fitted["idf"]
        return linear_logits(fitted["weights"], phrases.transform(inputs))
