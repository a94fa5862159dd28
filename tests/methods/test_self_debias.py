import pytest
import torch

from methods import PAIR, Batch
from methods.heads import Network, views_of
from methods.self_debias import AttentionClassifier, SelfDebiasing
from tests.bench.training.support import path_of, started
from tests.support import save_encoder

LABEL = Batch(torch.tensor([0]))


def test_the_loss_and_that_the_weight_trains_nothing():
    pair, shallow = (torch.tensor([row], dtype=torch.float64, requires_grad=True) for row in ([1, 0.5, -1], [2, 0, -1]))
    loss = SelfDebiasing().loss({"pair": pair, "shallow": shallow}, LABEL)
    assert loss.item() == pytest.approx(0.256533, abs=1e-6)
    loss.backward()
    assert shallow.grad[0, 0].item() == pytest.approx(0.843795 - 1, abs=1e-6)


def test_the_shallow_head_shares_the_pairs_pass_and_does_not_train_the_encoder():
    heads, states = SelfDebiasing().network(), torch.randn(1, 5, 8, requires_grad=True)
    encodings = {"pair": torch.randn(1, 8), heads["shallow"].reads.key: (states, torch.ones(1, 5, dtype=torch.bool))}
    SelfDebiasing().loss(Network(heads, 8, 3, seed=1)(encodings), LABEL).backward()
    assert views_of(heads) == [PAIR]
    assert states.grad is None


def test_attention_ignores_padding():
    head, states = AttentionClassifier(8, 3), torch.randn(1, 5, 8)
    present = torch.arange(5)[None] < 3
    torch.testing.assert_close(head(states, present), head(states[:, :3], present[:, :3]))


@pytest.mark.parametrize(("layers", "setting", "read"), [(12, 4, 4), (6, 4, 2), (2, 4, 1), (2, 2, 1), (2, 12, 2)])
def test_the_layer_lies_at_the_same_share_of_any_encoders_depth(tmp_path, layers, setting, read):
    path, method = path_of(save_encoder(tmp_path / "bert", num_hidden_layers=layers)), SelfDebiasing(setting)
    with started(path, method) as ours:
        inputs = ours.batches[0]
        states, present = ours.model.encode(inputs)[method.network()["shallow"].reads.key]
        ids, types = inputs["pair grid"][:2].flatten(1)[:, None, inputs["pair first"][0] :][..., : present[0].sum()]
        stock = ours.model.encoder.model(input_ids=ids, token_type_ids=types, output_hidden_states=True)
    torch.testing.assert_close(states[0, present[0]], stock.hidden_states[read][0])
    assert not states[~present].any()
