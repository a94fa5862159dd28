import pytest
import torch
from torch import nn

from methods import CLAIM, EVIDENCE, PAIR, Batch, mlp_head
from methods.cicr import CicrLinear, CicrSum
from methods.heads import Network, views_of
from methods.joint import DebiasedFocalLoss, ProductOfExperts, Rubi
from methods.registry import find_method

BATCH = Batch(torch.tensor([0, 1, 2, 0]))


def reached(method, loss_of):
    """The encodings and the heads that a loss sends gradient to."""
    torch.manual_seed(0)
    network = Network(method.network(), 16, 3, seed=1)
    encodings = {text: torch.randn(4, 16, requires_grad=True) for text in ("pair", "claim", "evidence")}
    loss_of(network(encodings)).sum().backward()
    heads = {
        name
        for name, head in network.heads.items()
        if any(weight.grad is not None and weight.grad.any() for weight in head.parameters())
    }
    return {text for text, encoding in encodings.items() if encoding.grad is not None}, heads


@pytest.mark.parametrize("method", [ProductOfExperts(), DebiasedFocalLoss(), Rubi()])
def test_joint_losses_train_the_claim_head_but_not_the_encoder_through_it(method):
    assert reached(method, lambda heads: method.main_loss(heads | {"bias": heads["claim"]}, BATCH)) == (
        {"pair"},
        {"pair", "claim"},
    )
    assert reached(method, lambda heads: method.loss(heads, BATCH)) == ({"pair"}, {"pair", "claim"})


@pytest.mark.parametrize("cls", [CicrLinear, CicrSum])
@pytest.mark.parametrize(("literal", "texts"), [(False, {"pair"}), (True, {"pair", "claim", "evidence"})])
def test_cicrs_fused_loss_trains_all_heads_and_side_encodings_only_if_literal(cls, literal, texts):
    method = cls(claim_weight=0, evidence_weight=0, literal_gradients=literal)
    encodings, heads = reached(method, lambda heads: method.loss(heads, BATCH))
    assert encodings == texts
    assert heads >= {"pair", "claim", "evidence"}


@pytest.mark.parametrize("literal", [False, True])
def test_cicrs_side_losses_never_reach_the_encoder(literal):
    method = CicrSum(literal_gradients=literal)
    encodings, heads = reached(method, lambda heads: heads["claim"] + heads["evidence"])
    assert not encodings
    assert heads >= {"claim", "evidence"}


def test_each_text_is_encoded_once():
    assert views_of(CicrSum().network()) == [PAIR, EVIDENCE.detached(), CLAIM.detached()]
    assert views_of(CicrSum(literal_gradients=True).network()) == [PAIR, EVIDENCE, CLAIM]


def test_a_seed_gives_every_method_the_same_pair_head():
    def pair_weights(name, seed):
        heads = dict(reversed(find_method(name).network().items()))
        return Network(heads, 16, 2, seed).heads["pair"][-1].weight

    assert torch.equal(pair_weights("bert", 1), pair_weights("poe", 1))
    assert torch.equal(pair_weights("bert", 1), pair_weights("cicr-fc", 1))
    assert not torch.equal(pair_weights("bert", 1), pair_weights("bert", 2))


def test_the_bias_head_has_the_authors_shape():
    layers = list(mlp_head(768, 3))
    assert [layer.out_features for layer in layers if isinstance(layer, nn.Linear)] == [768, 384, 192, 3]
    assert sum(isinstance(layer, nn.Tanh) for layer in layers) == 3
