import numpy as np
import pytest
from scipy.special import log_softmax

from bench.judging.predictions import predicted_labels
from bench.store.scales import scale_of
from tasks import Row
from tasks.coarse import CoarseLabels
from tasks.features import subtract_bias
from tasks.splits import Split

# The second row is the one on which the rules differ.
SHARES = np.array([[0.6, 0.1, 0.3], [0.4, 0.35, 0.25], [0.2, 0.1, 0.7], [0.55, 0.45, 0]])
with np.errstate(divide="ignore"):
    LOGITS = np.log(SHARES) + np.arange(4)[:, None]


def two_labels(rule):
    rows = [Row("", "", (), label) for label in (0, 1, 1, 0)]
    return Split(rows, "", "", CoarseLabels(("first", "rest"), (0, 1, 1), rule))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scores", [SHARES, 100 * SHARES, SHARES + 0.003, LOGITS, log_softmax(LOGITS, axis=1)])
def test_each_rule_gives_the_same_answers_on_any_scale(scores):
    assert predicted_labels(scores).tolist() == [0, 0, 2, 0]
    assert predicted_labels(scores, two_labels("argmax")).tolist() == [0, 0, 1, 0]
    assert predicted_labels(scores, two_labels("sum"), scale_of(scores)).tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("alpha", [0, 0.5, 1, 1.5])
def test_differences_of_probabilities_are_added_as_they_are(alpha):
    pair, bias = np.random.default_rng(0).normal(size=(2, 200, 3)).astype(np.float32)
    scores = subtract_bias(pair, bias, alpha)
    found = predicted_labels(scores, two_labels("sum"), scale_of(scores))
    assert (found == (scores[:, 1:].sum(axis=1) > scores[:, 0])).all()


@pytest.mark.parametrize("logits", [[[0.1, 0, -0.1]] * 2, np.log([[0.4, 0.3, 0.3], [0.3, 0.4, 0.3]])])
def test_logits_that_happen_to_have_one_total_stay_logits(logits):
    assert scale_of(np.array(logits)) == "logits"
