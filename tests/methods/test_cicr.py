import numpy as np
import pytest
import torch
from torch import nn

from methods import Needed, Outputs, Trained
from methods.cicr import CicrLinear, CicrSum, Dictionary, LinearFusion, SumFusion
from tests.methods.example import GOLD, close, example_heads, logits


def fused(fusion, **changed):
    heads = example_heads() | changed
    return heads | {"fused": fusion(heads["pair"], heads["evidence"], heads["claim"])}


def stored(heads, arrays=None):
    return Outputs({name: values.detach().numpy() for name, values in heads.items()}, arrays or {})


def test_sum_fusion_and_losses():
    heads = fused(SumFusion())
    assert heads["fused"][0].tolist() == close([-0.039953, -0.513015, -2.126928])
    assert CicrSum(claim_weight=0, evidence_weight=0).loss(heads, GOLD).item() == close(0.557988)
    assert CicrSum().loss(heads, GOLD).item() == close(1.667665)


def test_sum_fusion_is_stable_far_below_zero():
    assert fused(SumFusion(), pair=logits((-2000, 0, 0)))["fused"].isfinite().all()


def test_the_constants_loss_and_its_slope():
    outputs, method, step = stored(fused(SumFusion())), CicrSum(), 1e-5
    slope = (method.constant_loss(outputs, step) - method.constant_loss(outputs, -step)) / (2 * step)
    assert method.constant_loss(outputs, 0) == close(0.913716)
    assert slope == close(0.071810)


@pytest.mark.parametrize(
    ("constant", "effect"), [(0, (0.086975, 0.180132, -0.813666)), (0.5, (0.008634, -0.199754, -1.433781))]
)
def test_sum_decides_with_the_fitted_constant_unless_one_is_set(constant, effect):
    heads = fused(SumFusion())
    assert CicrSum().decide(stored(heads, {"constant": np.array(constant)}), Needed())[0] == close(effect)
    assert CicrSum(constant=constant).decide(stored(heads, {"constant": np.array(9)}), Needed())[0] == close(effect)


@pytest.fixture
def linear_fusion():
    fusion = LinearFusion(3).double()
    fusion.pair_weight.data[0, 1] = 0.5
    return fusion


def test_linear_fusion_and_loss(linear_fusion):
    heads = fused(linear_fusion)
    assert heads["fused"][0].tolist() == close([3.45, 0.4, -2])
    assert CicrLinear(claim_weight=0, evidence_weight=0).loss(heads, GOLD).item() == close(0.050365)


@pytest.mark.parametrize("claim", [(2, 0, -1), (-7, 3, 40)])
@pytest.mark.parametrize(("constant", "effect"), [(0, (1.45, 0.4, -1)), (0.5, (0.2, -0.6, -2))])
def test_the_claim_cancels_in_the_linear_decision(linear_fusion, claim, constant, effect):
    method = CicrLinear(constant=constant)
    outputs = stored(fused(linear_fusion, claim=logits(claim)), method.fusion_arrays(linear_fusion))
    assert method.decide(outputs, Needed())[0] == close(effect)


def test_the_dictionary():
    dictionary = Dictionary(2, 3).double()
    dictionary.entries.data = torch.tensor([[1, 0], [0, 1], [1, 1]], dtype=torch.float64)
    nn.init.eye_(dictionary.query.weight)
    nn.init.eye_(dictionary.key.weight)
    assert dictionary.attention(logits((1, 0)))[0].tolist() == close([0.422319, 0.155362, 0.422319])
    assert dictionary(logits((1, 0)))[0].tolist() == close([1.844638, 0.577681])


def test_finish_recovers_the_constant_that_made_the_logits():
    claim = logits((2, 0, -1), (-1, 1, 0), (0, -3, 1))
    constant = torch.full_like(claim, 0.7)
    outputs = stored(fused(SumFusion(), claim=claim, pair=constant, evidence=constant))
    arrays = CicrSum().finish(Trained(nn.ModuleDict({"fused": SumFusion()}), lambda: outputs.logits))
    assert arrays["constant"] == pytest.approx(0.7, abs=1e-3)
