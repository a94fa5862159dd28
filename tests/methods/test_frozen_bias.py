import numpy as np
import pytest
import torch
from scipy.special import log_softmax

from methods import Batch, Needed, Outputs, calibration
from methods.conf_reg import ConfidenceRegularisation
from methods.learned_mixin import LearnedMixin, LearnedMixinWithEntropy
from methods.staged import StagedProductOfExperts
from tests.methods.example import CLAIM_LOGITS, GOLD, close, example_heads, logits
from tests.support import town_rows

ROWS = [row._replace(label=0) for row in town_rows(6)]
FOLDS = {f"fold {fold}": Outputs({"claim": np.tile(CLAIM_LOGITS, (6, 1))}) for fold in range(2)}


def first_row(method, **more_needs):
    columns = method.prepare(ROWS, Needed(FOLDS | more_needs), seed=1).columns
    return Batch(GOLD.label, {name: torch.tensor(column[:1], requires_grad=True) for name, column in columns.items()})


def test_uncalibrated_staged_poe_has_the_joint_poes_main_loss():
    method = StagedProductOfExperts()
    assert method.loss(example_heads(), first_row(method)).item() == close(0.085097)


def test_learned_mixin_its_gate_and_its_entropy():
    heads, batch = example_heads() | {"gate": logits((0,))}, first_row(LearnedMixin())
    plain = LearnedMixin().loss(heads, batch).item()
    assert (LearnedMixin().gated_bias(heads, batch) / batch.columns["log_bias"])[0].tolist() == close([0.693147] * 3)
    assert plain == close(0.155763)
    assert LearnedMixinWithEntropy(entropy_weight=1).loss(heads, batch).item() - plain == close(0.759547)
    assert LearnedMixinWithEntropy().loss(heads, batch).item() == close(0.178550)


def test_the_gate_learns_through_the_encoder_and_the_bias_stays_frozen():
    method, gate = LearnedMixinWithEntropy(), logits((0,))
    batch = first_row(method)
    method.loss(example_heads() | {"gate": gate}, batch).backward()
    assert gate.grad.item() != 0
    assert batch.columns["log_bias"].grad is None
    assert method.network()["gate"].reads.trains_encoder


def test_confidence_regularisations_target_and_loss():
    method = ConfidenceRegularisation()
    batch = first_row(method, teacher=Outputs({"pair": np.log(np.tile([0.9, 0.07, 0.03], (6, 1))) + 5}))
    assert batch.columns["target"][0].tolist() == close([0.442696, 0.297065, 0.260239])
    assert method.loss(example_heads(), batch).item() == close(1.223967)


def test_reliability_bins():
    log_probabilities = log_softmax(np.log([[0.52, 0.48], [0.02, 0.98], [0.96, 0.04], [1, 1e-300]]), axis=1)
    bins = calibration.reliability(log_probabilities, np.array([1, 1, 1, 0]))
    assert bins[0] == pytest.approx([1, 0.52, 0])
    assert bins[-1] == pytest.approx([3, 0.98, 2 / 3])
    assert not bins[1:-1].any()
