import pytest
import torch

from bench.training.loop import weighted_mean
from methods import Batch, Generated, Needed, Unavailable
from methods.rew import Reweighting, claim_bigrams, give_aways, largest_bias, learn_extra_weights
from tasks import Row
from tasks.features import lmi
from tests.methods.example import PAIR_LOGITS, close, logits
from tests.support import town_rows

CUE, RARE, NEUTRAL = ("did", "not"), ("only", "ever"), ("new", "york")


def test_lmi():
    assert lmi(together=8, phrase=10, label=30, total=100) == close(0.078466)


@pytest.mark.parametrize(("extra", "bias"), [((0, 0, 0), 0.666667), ((0, 0, 1), 0.5)])
def test_the_bias_of_a_bigram_in_two_refuted_rows_and_a_supported_one(extra, bias):
    weights = torch.tensor(extra, dtype=torch.float64)
    assert largest_bias(weights, torch.arange(3), torch.tensor([1, 1, 0]), (1, 2)).item() == close(bias)


def test_the_weighted_loss():
    needed = Needed(generated={"weights": Generated(arrays={"extra": torch.tensor([1.0, 0.0]).numpy()})})
    weights = Reweighting().prepare(town_rows(2), needed, seed=1).weights
    losses = Reweighting().loss({"pair": logits(PAIR_LOGITS, PAIR_LOGITS)}, Batch(torch.tensor([0, 1])))
    assert weighted_mean(losses, torch.tensor(weights)).item() == close(0.721624)


def test_the_ten_commonest_words_go_before_bigrams_are_formed():
    common = "a b c d e f g h i j"
    rows = [Row("", claim, (), 0) for claim in (common, common, "Did A not, U.S. 1990")]
    assert claim_bigrams(rows)[2] == [("did", "not"), ("not", "u"), ("u", "s"), ("s", "1990")]


def test_give_aways_are_each_labels_top_bigrams_seen_five_times():
    bigrams = [[CUE]] * 5 + [[RARE]] * 4 + [[NEUTRAL]] * 9
    assert give_aways(bigrams, [1] * 4 + [0] + [1] * 4 + [0] * 9, top=1) == [CUE, NEUTRAL]


def test_learned_weights_balance_a_give_away_and_only_go_up():
    labels = [1] * 16 + [0] * 4 + [0, 1] * 5
    weights = 1 + learn_extra_weights([[CUE]] * 20 + [[NEUTRAL]] * 10, labels, [CUE])
    assert weights[:16].sum() / weights[:20].sum() == pytest.approx(0.5, abs=0.03)
    assert weights.min() >= 1
    assert weights[20:].tolist() == [1] * 10


def test_weights_can_come_from_the_file():
    rows, method = [row._replace(weight=0.5) for row in town_rows(2)], Reweighting(from_file=True)
    assert not method.needs()
    assert method.prepare(rows, Needed(), seed=1).weights.tolist() == [1.5, 1.5]
    with pytest.raises(Unavailable, match="no weight field"):
        method.check(None, town_rows(2))


def test_a_larger_penalty_keeps_the_weights_smaller():
    bigrams, labels = [[CUE]] * 20, [1] * 18 + [0] * 2
    free, held = (learn_extra_weights(bigrams, labels, [CUE], penalty) for penalty in (1e-10, 0.03))
    assert 0 < held.max() < free.max()
    assert Reweighting(penalty=0.03).needs()["weights"].penalty == 0.03
