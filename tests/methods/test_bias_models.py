import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import softmax

from bench.training.loop import weighted_mean
from methods import Batch, FeatureBias, JointBiasMethod, Needed, Outputs
from methods.bias.base import bias_name, find_bias
from methods.joint import ProductOfExperts
from methods.reweight import ExampleReweighting
from tasks import InputError, Row
from tasks.data import SetReader
from tasks.loading import load_task
from tests.methods.example import GOLD, close, example_heads
from tests.support import json_lines, town_records, town_rows, with_columns


@pytest.mark.parametrize(
    ("claim", "features"),
    [
        ("The actor danced.", [1, 1, 1, math.log(4)]),
        ("The actor paid the doctor", [0, 0, 0.8, math.log(2)]),
        ("the doctor danced", [0, 1, 1, math.log(4)]),
        ("he act", [0, 0, 0, math.log(5)]),  # letters of the evidence, but not its words
        ("a b c d e f g h", [0, 0, 0, 0]),
        ("", [0, 0, 0, math.log(7)]),
    ],
)
def test_overlap_features(claim, features):
    row = Row("1", claim, ("The doctor sat near", "the actor danced ."), 0)
    assert find_bias("overlap").features(row) == close(features)


def test_reweighting_divides_by_the_sum_of_the_weights():
    rows = [Row("1", "a", (), 0), Row("2", "b", (), 1)]
    needed = Needed({"bias": Outputs({"bias": np.log([[0.8, 0.2], [0.6, 0.4]]) + 3})})
    method = ExampleReweighting(bias="overlap")
    weights = method.prepare(rows, needed, seed=1).weights
    losses = method.loss({"pair": torch.tensor([[0.5, 0.5], [0.75, 0.25]]).log()}, Batch(torch.tensor([0, 1])))
    assert weights.tolist() == close([0.2, 0.6])
    assert weighted_mean(losses, torch.tensor(weights)).item() == close(1.213008)  # (0.2 ln 2 + 0.6 ln 4) / 0.8


def test_a_joint_method_reads_a_frozen_bias_model_by_either_name_and_has_no_head_for_it():
    class Released(JointBiasMethod):
        def main_loss(self, heads, batch):
            return torch.nn.functional.cross_entropy(heads["pair"] + heads["claim"], batch.label, reduction="none")

    heads = example_heads()
    batch = Batch(GOLD.label, {"log_bias": heads.pop("claim").log_softmax(-1)})
    for method in (ProductOfExperts(bias="overlap"), Released(bias="overlap")):
        assert method.loss(heads, batch).item() == close(0.085097)
        assert list(method.network()) == ["pair"]
    assert list(ProductOfExperts(bias="overlap").search_space()) == ["alpha"]


def test_a_plug_ins_own_number_called_bias_is_no_bias_model():
    class Shifted(ProductOfExperts):
        bias: float = 0.5

    assert Shifted().loss(example_heads(), GOLD).item() == close(0.254943)


def test_the_attribute_table_holds_label_shares_and_the_overall_ones_for_a_new_value():
    model = find_bias("attribute:genre")
    pairs = [("news", 0)] * 3 + [("fiction", 0), ("fiction", 1), ("fiction", 1), ("travel", 0)]
    rows = [with_columns(Row("", str(n), (), label), {"genre": genre}) for n, (genre, label) in enumerate(pairs)]
    fitted, _ = model.fit_rows(rows[:6], classes=2)
    shares = softmax(model.predict(fitted, rows[2:])["bias"], axis=1)[[0, 1, -1], 0]
    assert shares.tolist() == close([(3 + 5 / 8) / 4, (1 + 5 / 8) / 4, 5 / 8])


def test_a_column_of_shares_is_no_attribute_until_it_has_a_threshold(tmp_path):
    shares = (0.0, 0.17, 0.83, 1.0)
    records = [record | {"share": shares[n % 4]} for n, record in enumerate(town_records(100))]
    (path := tmp_path / "rows.jsonl").write_text(json_lines(records))
    task = replace(load_task(str(path)), bias_columns=("share", "share>=0.5"))
    rows = SetReader(task, None).read_train()[0]
    with pytest.raises(InputError, match=r"--bias 'attribute:share>=0\.5'"):
        find_bias("attribute:share").check(task, rows)
    model = find_bias("attribute:share>=0.5")
    model.check(task, rows)
    assert model.inputs(rows[:4]).tolist() == ["0", "0", "1", "1"]


def test_a_bag_of_words_knows_its_training_rows_by_heart_but_not_out_of_fold():
    labels = np.random.RandomState(0).randint(2, size=200)
    rows = [Row("", f"name{index}", ("lives here",), label) for index, label in enumerate(labels)]
    model = find_bias("words")
    fitted, out_of_fold = model.fit_rows(rows, classes=2)
    assert (model.predict(fitted, rows)["bias"].argmax(axis=1) == labels).all()
    assert softmax(out_of_fold, axis=1) == pytest.approx(0.5, abs=0.02)


def test_features_cannot_see_the_label():
    class Peeks(FeatureBias):
        def features(self, row):
            return [row.label]

    _, logits = Peeks().fit_rows(town_rows(30), classes=2)
    assert np.abs(logits).max() < 1e-3


def test_a_shallow_model_predicts_only_rows_that_it_was_not_trained_on():
    rows, model = town_rows(70), find_bias("shallow:10")
    outputs = {}
    for name, copy in model.frozen(2).items():
        seen = copy.prepare(rows, Needed(), seed=1).rows
        assert len(seen) == 10
        outputs[name] = Outputs({"bias": np.array([[row in seen] for row in rows])})
    assert not model.training_logits(rows, Needed(outputs), 2, seed=1).any()


@pytest.mark.parametrize(
    ("typed", "name"),
    [("Overlap", "overlap"), ("shallow:2000", "shallow"), ("shallow: 500", "shallow:500"), ("attribute:A", None)],
)
def test_a_bias_model_has_one_spelling(typed, name):
    assert bias_name(find_bias(typed)) == (name or typed)


@pytest.mark.parametrize(
    ("typed", "message"),
    [("overlaps", "Did you mean 'overlap'"), ("words:2", "takes nothing"), ("shallow:few", "must be a whole number")],
)
def test_a_name_that_is_no_bias_model_is_refused(typed, message):
    with pytest.raises(InputError, match=message):
        find_bias(typed)
