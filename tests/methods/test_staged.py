import numpy as np
import pytest
import torch
from scipy.special import softmax

from methods import Batch, Needed, Outputs, Unavailable, calibration
from methods.staged import DirichletPoe, TemperaturePoe
from tests.methods.example import CLAIM_LOGITS, GOLD, close, example_heads
from tests.support import town_rows

BIAS_LOGITS = np.array([CLAIM_LOGITS], dtype=float)
WEIGHT, BIAS = np.array([[0.5, 0.1, 0], [0, 0.5, 0], [0, 0, 0.5]]), np.array([0, 0.2, 0])


def loss_against(method, log_bias):
    return method.loss(example_heads(), Batch(GOLD.label, {"log_bias": torch.as_tensor(log_bias)}))


def test_temperature_scaling_and_its_loss():
    log_bias = calibration.temperature_scaled(BIAS_LOGITS, 2)
    assert np.exp(log_bias[0]) == close([0.628532, 0.231224, 0.140244])
    assert loss_against(TemperaturePoe(), log_bias).item() == close(0.225802)


def test_dirichlet_scaling_its_loss_and_its_objective():
    log_bias = calibration.dirichlet_scaled(BIAS_LOGITS, WEIGHT, BIAS)
    assert np.exp(log_bias[0]) == close([0.544837, 0.304135, 0.151029])
    assert loss_against(DirichletPoe(), log_bias).item() == close(0.319245)
    assert calibration.dirichlet_objective(BIAS_LOGITS, np.array([0]), WEIGHT, BIAS, 0.01) == close(0.615269)


def test_no_gradient_reaches_the_frozen_bias():
    log_bias = torch.tensor(BIAS_LOGITS, requires_grad=True)
    loss_against(TemperaturePoe(), log_bias).backward()
    assert log_bias.grad is None


@pytest.fixture
def true_logits_and_labels():
    chance = np.random.default_rng(0)
    true = chance.normal(size=(6000, 3))
    return true, (true + chance.gumbel(size=true.shape)).argmax(axis=1)


def test_the_fitted_temperature_undoes_overconfidence(true_logits_and_labels):
    true, labels = true_logits_and_labels
    assert calibration.fit_temperature(3 * true, labels) == pytest.approx(3, rel=0.05)


def test_the_fitted_dirichlet_map_undoes_overconfidence_and_a_shift(true_logits_and_labels):
    true, labels = true_logits_and_labels
    distorted = 2 * true + [1.5, 0, -1]
    penalty = calibration.choose_penalty(distorted, labels, np.arange(len(labels)) % 5 == 0)
    calibrated = calibration.dirichlet_scaled(distorted, *calibration.fit_dirichlet(distorted, labels, penalty))
    assert penalty <= 0.01
    assert np.abs(np.exp(calibrated) - softmax(true, axis=1)).mean() < 0.02


@pytest.mark.parametrize("method", [TemperaturePoe(), DirichletPoe(folds=3)])
def test_the_calibrator_sees_each_row_through_the_model_that_never_trained_on_its_claim(method, monkeypatch):
    rows, outputs = town_rows(90), {}
    for name, fold_model in method.needs().items():
        trained_claims = {row.claim for row in fold_model.prepare(rows, Needed(), seed=2).rows}
        assert trained_claims
        outputs[name] = Outputs({"claim": np.array([[row.claim in trained_claims, 5] for row in rows])})
    monkeypatch.setattr(type(method), "calibrate", lambda self, logits, rows, seed: (logits, {}))
    assert method.prepare(rows, Needed(outputs), seed=2).columns["log_bias"].tolist() == [[0, 5]] * 90


def test_too_few_claims_for_the_folds_is_said_before_training():
    with pytest.raises(Unavailable, match="at least 5 different"):
        DirichletPoe().check(None, town_rows(4))
