"""Worked examples of JTT, LfF, AFR, DFR, group balancing, GroupDRO and adversarial removal."""

import math

import numpy as np
import pytest
import torch
from scipy.special import softmax

from bench.models.batches import as_tensor
from bench.training.loop import weighted_mean
from methods import Batch, Needed, Outputs, Row, TrainingSet, Unavailable
from methods.adversarial import ReversedGradient
from methods.last_layer import split_off
from methods.registry import EXTRA, find_method
from tasks.linear import linear_logits
from tasks.loading import load_task
from tests.methods.example import GOLD, close, example_heads, logits
from tests.support import town_rows, with_columns

PAIR_LOSS, CLAIM_LOSS = 0.554957, 0.169846  # of the worked example


def rows_in(*groups):
    return [with_columns(Row(str(n), f"text {n}", (), label), {}, value) for n, (label, value) in enumerate(groups)]


def with_losses(*losses):
    """Logits that have these cross-entropies for label 0."""
    return {"pair": logits(*((-loss, math.log(1 - math.exp(-loss))) for loss in losses))}


def test_jtt_adds_copies_of_the_rows_that_a_short_training_gets_wrong():
    method, rows = find_method("jtt"), rows_in((0, ""), (1, ""), (1, ""))
    first = Outputs({"pair": np.array([[1, 0], [1, 0], [0, 1]])})
    assert [row.id for row in method.prepare(rows, Needed({"first": first}), 1).rows] == [*"012", *"1111"]
    assert method.with_settings({"first_epochs": "1"}).needs()["first"].recipe_changes() == {"epochs": 1}


def lff_state(*smoothed):
    """Of three rows with label 0, and one with label 1."""
    return {"smoothed": torch.tensor(smoothed, dtype=torch.float64), "labels": torch.tensor([0, 0, 0, 1])}


def test_lffs_biased_model_records_smoothed_losses_as_shares_of_their_labels_largest():
    state, row = lff_state(1, 2, 0, 9) | {"losses": torch.zeros(4, 2).double()}, torch.tensor([2, 0, 2])
    batch = Batch(row * 0, {"row": row}, weight=torch.tensor([1, 1, 0]), epoch=torch.tensor(1), state=state)
    losses = find_method("lff").needs()["biased"].loss(with_losses(1, 2, 1), batch)
    assert losses.tolist() == close([0.719164, 1.076290, 0.719164])  # (1 - p^0.7) / 0.7
    assert state["smoothed"].tolist() == close([1.3, 2, 0.3, 9])  # 0.7 of the old loss and 0.3 of the new
    assert state["losses"].flatten().tolist() == close([0, 0.65, 0, 0, 0, 0.15, 0, 0])


def test_lff_in_two_stages_gives_the_weights_of_two_models_side_by_side():
    random, labels, epochs = torch.Generator().manual_seed(0), torch.arange(12) % 2, 3
    steps = [
        (epoch, rows, torch.randn(2, 4, 2, generator=random) * 2)  # the logits of the biased model and the main one
        for epoch in range(epochs)
        for rows in torch.randperm(12, generator=random).split(4)
    ]

    def losses_of(method, side, columns):
        data = TrainingSet(rows_in(*((label, "") for label in labels.tolist())))
        state = {name: as_tensor(values) for name, values in method.initial_state(data, epochs).items()}
        found = []
        for epoch, rows, outputs in steps:
            own = {"row": rows} | {name: values[rows] for name, values in columns.items()}
            batch = Batch(labels[rows], own, epoch=torch.tensor(epoch), state=state)
            found.append(method.loss({"pair": outputs[side]}, batch))
        return found, state

    _, recorded = losses_of(find_method("lff").needs()["biased"], 0, {})
    ours, _ = losses_of(find_method("lff"), 1, {"biased_losses": recorded["losses"]})
    averages = torch.zeros(2, 12)
    for (epoch, rows, outputs), found in zip(steps, ours, strict=True):
        losses = -outputs.log_softmax(-1)[:, range(4), labels[rows]]
        averages[:, rows] = 0.7 * averages[:, rows] + 0.3 * losses if epoch else losses
        largest = torch.stack([averages[:, labels == label].amax(1) for label in (0, 1)], 1)
        biased, main = averages[:, rows] / largest[:, labels[rows]]
        assert found.tolist() == close((biased / (biased + main) * losses[1]).tolist())


def test_lff_weighs_a_row_by_the_biased_models_share_of_this_epochs_relative_losses():
    heads, columns = with_losses(1), {"biased_losses": torch.tensor([[0.1, 0.75]]), "row": torch.tensor([0])}
    batch = Batch(GOLD.label, columns, epoch=torch.tensor(1), state=lff_state(1, 4, 0, 9))
    loss = find_method("lff").loss(heads, batch)
    loss.backward()
    assert loss.item() == close(0.75)  # 0.75 / (0.75 + 1 / 4)
    assert heads["pair"].grad[0, 0].item() == close(0.75 * (math.exp(-1) - 1))  # none goes through the weight


@pytest.mark.parametrize(("gamma", "expected"), [("2", [0.145565, 0.323961, 0.530474]), ("100000", [0, 1, 0])])
def test_afr_weighs_a_row_by_its_error_and_its_labels_rarity(gamma, expected):
    scores = torch.tensor([[0.8, 0.2], [0.4, 0.6], [0.5, 0.5]], dtype=torch.float64).log()
    weights = find_method("afr").with_settings({"gamma": gamma}).weights(scores, torch.tensor([0, 0, 1]))
    assert weights.tolist() == close(expected)  # exp(-1.6) / 2, exp(-0.8) / 2 and exp(-1), normalised


def spurious_features():
    """The first feature gives the label. The second gives the attribute, which agrees with it in nine rows of ten."""
    groups = [(0, "0"), (1, "1")] * 90 + [(0, "1"), (1, "0")] * 10
    signs = 2 * np.array([(label, int(value)) for label, value in groups]) - 1
    features = signs + np.random.RandomState(0).normal(0, 0.1, signs.shape)
    return np.array([[0, -0.5, 0], [0, 0.5, 0]]), features, rows_in(*groups)


def predicted(layer, features):
    return (features @ layer[:, :-1].T + layer[:, -1]).argmax(-1).tolist()


def test_afr_moves_the_layer_towards_its_errors_unless_the_penalty_holds_it():
    layer, features, rows = spurious_features()
    free = find_method("afr").with_settings({"gamma": "4"})
    assert predicted(free.refit(layer, features, rows, 1), features) == [row.label for row in rows]
    assert free.with_settings({"penalty": "20"}).refit(layer, features, rows, 1) == pytest.approx(layer, abs=0.02)


def test_dfr_drops_the_feature_that_balanced_groups_make_useless_whatever_its_scale():
    layer, features, rows = spurious_features()
    features = features * [0.01, 1] + [5, -3]
    fitted = find_method("dfr").refit(layer, features, rows, 1)
    assert predicted(fitted, features) == [row.label for row in rows]
    assert fitted[:, 1] == pytest.approx([0, 0], abs=0.02)


@pytest.mark.parametrize("classes", [2, 3])
def test_dfr_is_as_sure_as_it_is_right_and_its_scale_changes_no_label(classes, monkeypatch):
    labels = np.arange(1800) % classes
    features = 1.2 * np.eye(classes)[labels] + np.random.RandomState(0).normal(size=(1800, classes))
    rows, layer = rows_in(*((label, "a") for label in labels)), np.zeros((classes, classes + 1))
    monkeypatch.setattr("methods.dfr._INVERSE_PENALTIES", (1,))
    shares = softmax(linear_logits(find_method("dfr").refit(layer, features, rows, 1), features), axis=1)
    assert shares.max(1).mean() == pytest.approx((shares.argmax(1) == labels).mean(), abs=0.025)
    monkeypatch.setattr("methods.dfr._softmax_scale", lambda log_odds: 1)
    unscaled = softmax(linear_logits(find_method("dfr").refit(layer, features, rows, 1), features), axis=1)
    assert (unscaled.argmax(1) == shares.argmax(1)).all()
    assert unscaled.max(1).mean() > shares.max(1).mean() + 0.05


def test_the_last_layer_is_fitted_on_training_rows_whose_claims_the_encoder_never_saw():
    method, rows = find_method("dfr"), town_rows(200)
    encoder, layer = (one.prepare(rows, Needed(), 1).rows for one in (method.needs()["first"], method))
    assert sorted([*encoder, *layer]) == sorted(rows)
    assert not {row.claim for row in encoder} & {row.claim for row in layer}
    assert 30 < len(layer) < 50
    assert method.needs() == find_method("afr").needs()


def test_dfr_refuses_held_out_rows_that_lack_a_group(task_file):
    rows = rows_in(*[(0, "a"), (1, "a")] * 30)
    rare = split_off(rows)[0][0]
    rows[rows.index(rare)] = with_columns(rare, {}, "b")
    with pytest.raises(Unavailable, match="fewer than two"):
        find_method("dfr").check(load_task(str(task_file)), rows)


def test_group_balancing_gives_every_group_the_same_chance():
    rows = rows_in((0, "a"), (0, "a"), (0, "a"), (0, "a"), (1, "a"), (0, ""), (0, ""))
    assert find_method("group-balance").prepare(rows, Needed(), 1).sampling.tolist() == [*[0.25] * 4, 1, 0.5, 0.5]


def test_group_dro_moves_weight_to_the_worst_group_from_step_to_step():
    """The groups' losses are 2, 0.5 and, without rows, 0. The last row only fills the batch up."""
    method, group = find_method("group-dro").with_settings({"eta": "1"}), torch.tensor([0, 0, 1, 0])
    weight, state = torch.tensor([1.0, 1, 1, 0]).double(), {"log_q": torch.zeros(3).double()}
    batch = Batch(group * 0, {"group": group}, weight, state=state)
    for step in (1, 2):
        q = np.exp([2 * step, 0.5 * step, 0])
        loss = weighted_mean(method.loss(with_losses(1, 3, 0.5, 1), batch), weight)
        assert loss.item() == close(q @ [2, 0.5, 0] / q.sum())
    assert not state["log_q"].requires_grad


def test_adversarial_removal_adds_the_claims_loss_and_reverses_its_gradient():
    method = find_method("adversarial").with_settings({"loss_weight": "0.4", "reversal": "0.1"})
    assert method.loss(example_heads(), GOLD).item() == close(PAIR_LOSS + 0.4 * CLAIM_LOSS)
    reversal, features = method.network()["claim"].build(8, 3)[0], logits((1, -2))
    assert isinstance(reversal, ReversedGradient)
    reversal(features).sum().backward()
    assert (reversal(features).tolist(), features.grad.tolist()) == ([[1, -2]], [[-0.1, -0.1]])


def test_a_method_says_whose_group_labels_it_reads():
    reading = {name: find_method(name).group_labels for name in EXTRA if find_method(name).group_labels}
    assert reading == {"dfr": "validation", "group-balance": "training", "group-dro": "training"}
    assert find_method("poe").with_stored({"bias": "attribute"}).group_labels == "training"
