import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from bench.judging.matching import Matching
from bench.judging.metrics import auroc, worst_group
from bench.judging.predictions import Scores
from bench.store.scales import scale_of
from tasks.coarse import CoarseLabels
from tests.bench.simulation import CASES, rejection_rates


def noisy(labels, rows=300):
    random = np.random.default_rng(0)
    gold = random.choice(labels, rows, p=softmax(np.arange(labels) / 2))
    return np.eye(labels)[gold] + random.normal(size=(rows, labels)) - np.arange(labels), gold


@pytest.mark.parametrize("labels", [2, 3, 5])
def test_auroc_is_scikit_learns_for_logits_and_for_probabilities(labels):
    logits, gold = noisy(labels)
    shares = softmax(logits, axis=1)
    expected = roc_auc_score(gold, shares if labels > 2 else shares[:, 1], multi_class="ovr")
    for stored in (logits, shares, 100 * shares):
        assert auroc(Scores.read(stored, scale_of(stored)).margins(), gold).mean() == pytest.approx(expected)


def test_in_auroc_a_tie_counts_a_half():
    margins = np.array([1.0, 2, 2, 3])[:, None] * [-1, 1]
    assert auroc(margins, np.array([0, 0, 1, 1])).mean() == 3.5 / 4


def test_bare_answers_are_no_scores():
    answers = np.array([[1, 0, 0], [0, 0.5, 0.5]])
    assert Scores.read(answers, scale_of(answers)) is None


@pytest.mark.parametrize("labels", [2, 3, 5])
def test_matching_gives_each_label_as_often_as_dev_has_it_wherever_the_threshold_was(labels):
    logits, gold = noisy(labels)
    for scores in (Scores.read(logits, "logits"), Scores.read(logits + 3 * np.arange(labels), "logits")):
        answers = Matching(scores, gold).answers(scores)
        assert abs(np.bincount(answers) - np.bincount(gold)).max() <= (labels > 2)


@pytest.mark.parametrize("rule", ["argmax", "sum"])
def test_matching_on_a_dev_set_with_coarser_labels(rule):
    (logits, gold), coarse = noisy(3), CoarseLabels(("a", "other"), (0, 1, 1), rule)
    scores, gold = Scores.read(logits, "logits"), np.minimum(gold, 1)
    assert Matching(scores, gold, coarse).answers(scores, coarse).sum() == gold.sum()


def test_the_worst_group_is_one_that_has_rows():
    assert worst_group(np.array([1, 1, 0, 1, 1]), np.array([0, 0, 3, 3, 3])).mean() == pytest.approx(2 / 3)


def test_each_metrics_test_holds_its_level():
    rates = rejection_rates(250, **CASES["Row noise"])
    assert rates.max() <= 0.08
    assert rates.mean() >= 0.02


def test_a_moved_threshold_is_significant_in_accuracy_but_not_under_the_controls():
    metrics = ["accuracy", "auroc", "matched_accuracy"]
    accuracy, *controls = rejection_rates(60, metrics, **CASES["Only a moved threshold"])
    assert accuracy > 0.5
    assert max(controls) <= 0.1


def test_each_metrics_test_finds_a_true_gain():
    assert rejection_rates(20, row_noise=0.5, gain=0.8).min() >= 0.8
