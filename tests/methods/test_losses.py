import numpy as np
import pytest
import torch

from methods import Batch, Needed, Outputs, gold_probability
from methods.baselines import Baseline
from methods.bias.claim import ClaimOnly
from methods.clever import Clever
from methods.joint import DebiasedFocalLoss, ProductOfExperts, Rubi
from tests.methods.example import CLAIM_LOGITS, GOLD, PAIR_LOGITS, close, example_heads, logits


def test_the_examples_probabilities():
    every_label = torch.arange(3)
    assert gold_probability(logits(*[PAIR_LOGITS] * 3), every_label).tolist() == close([0.574097, 0.348207, 0.077696])
    assert gold_probability(logits(*[CLAIM_LOGITS] * 3), every_label).tolist() == close([0.843795, 0.114195, 0.042010])


def test_baseline_and_claim_only_losses():
    assert Baseline().loss(example_heads(), GOLD).item() == close(0.554957)
    assert Baseline().loss(example_heads(), Batch(torch.tensor([1]))).item() == close(1.054957)
    assert ClaimOnly().loss(example_heads(), GOLD).item() == close(0.169846)


@pytest.mark.parametrize(
    ("method", "main", "total", "claim_gradient"),
    [
        (ProductOfExperts(), 0.085097, 0.254943, -0.081577),
        (DebiasedFocalLoss(), 0.013541, 0.183387, -0.022852),
        (Rubi(), 0.614584, 0.784430, -0.048206),
    ],
)
def test_joint_losses_and_their_gradient_to_the_claim_head(method, main, total, claim_gradient):
    heads = example_heads()
    main_loss = method.main_loss(heads | {"bias": heads["claim"]}, GOLD)
    main_loss.backward()
    assert main_loss.item() == close(main)
    assert method.loss(heads, GOLD).item() == close(total)
    assert heads["claim"].grad[0, 0].item() == close(claim_gradient)


def test_dfl_has_a_finite_gradient_when_the_claim_head_is_certain():
    heads = {"pair": logits(PAIR_LOGITS), "claim": logits((100, 0, 0))}
    DebiasedFocalLoss(gamma=0.5).loss(heads, GOLD).backward()
    assert heads["claim"].grad.isfinite().all()


def test_clevers_two_models_add_up_to_its_loss():
    assert sum(model.loss(example_heads(), GOLD).item() for model in Clever().needs().values()) == close(0.724803)


@pytest.mark.parametrize(
    ("method", "pair", "claim", "scores"),
    [
        (Clever(), PAIR_LOGITS, CLAIM_LOGITS, (-0.269698, 0.234012, 0.035686)),
        (Clever(), np.log([0.89, 0.11]), np.log([0.98, 0.02]), (-0.09, 0.09)),
        (Clever(alpha=0.7), (2, 0), (5, 0), (0.185482, 0.114518)),
        (Clever(alpha=0.7, subtract="logits"), (2, 0), (5, 0), (-1.5, 0)),
    ],
)
def test_clevers_decision(method, pair, claim, scores):
    needed = Needed({"pair": Outputs({"pair": np.array([pair])}), "claim": Outputs({"claim": np.array([claim])})})
    assert method.decide(Outputs(), needed)[0] == close(scores)
