import random

import numpy as np
import pytest
import torch

from methods import Generated, Generation, Method, Needed, Outputs, Trained, TrainingSet, hooks
from tasks import Row
from tasks.loading import load_task

ROWS = [Row(str(n), claim, ("so it is",), n % 2) for n, claim in enumerate("dcba")]


def with_hook(name, function, base=Method):
    return type("Hooked", (base,), {name: lambda self, *given: function(*given)})()


def prepared(value):
    return hooks.prepare(with_hook("prepare", lambda *given: value), ROWS, Needed(), 1)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (ROWS, "must return a TrainingSet, not list"),
        (TrainingSet([]), "no rows"),
        (TrainingSet(None), "must be a list"),
        (TrainingSet(["text"]), "must be a Row, not str"),
        (TrainingSet([ROWS[0]._replace(evidence="text")]), "tuple of texts"),
        *((TrainingSet([ROWS[0]._replace(label=label)]), "labels run from 0 to 1") for label in (2, -100, 0.5, "0")),
        (TrainingSet(ROWS, np.zeros(4)), "all zero"),
        (TrainingSet(ROWS, np.full(4, 1e-60)), "all zero"),
        (TrainingSet(ROWS, [1, 1, -0.1, 1]), "negative, for 1 of 4"),
        *((TrainingSet(ROWS, [1, 1, bad, 1]), "not finite") for bad in (np.nan, np.inf, 1e300)),
        (TrainingSet(ROWS, np.ones((4, 1))), "one weight for each row"),
        (TrainingSet(ROWS, np.ones(3)), "4 rows, but 3 entries in weights"),
        (TrainingSet(ROWS, columns={"c": list("abcd")}), "numbers for each row in the column 'c'"),
        (TrainingSet(ROWS, arrays={"a": None}), "array of numbers as 'a'"),
    ],
)
def test_a_training_set_that_cannot_be_learned_from_is_refused(value, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        prepared(value)


def test_some_rows_may_have_no_weight_and_labels_may_come_from_numpy():
    result = prepared(TrainingSet([row._replace(label=np.int64(1)) for row in ROWS], [0, 1, 2, 0]))
    assert result.weights.tolist() == [0, 1, 2, 0]
    assert {type(row.label) for row in result.rows} == {int}


def test_prepare_may_change_all_that_it_is_handed():
    def vandal(rows, needed, seed):
        rows.sort(key=lambda row: row.claim)
        needed.outputs["o"].logits["pair"] += 1
        needed.generated["g"].rows.clear()
        needed.generated["g"].arrays["a"] += 1
        return TrainingSet(rows)

    rows, zeros = list(ROWS), np.zeros(2)
    needed = Needed({"o": Outputs({"pair": zeros})}, {"g": Generated(rows, {"a": zeros})})
    assert hooks.prepare(with_hook("prepare", vandal), rows, needed, 1).rows == ROWS[::-1]
    assert (rows, zeros.tolist()) == (ROWS, [0, 0])


def test_generate_and_check_may_change_the_task_and_the_rows():
    def vandal(task, rows):
        rows.clear()
        task.test.clear()
        return Generated()

    task, rows = load_task("demo"), list(ROWS)
    hooks.check(with_hook("check", vandal), task, rows)
    hooks.generate(with_hook("generate", lambda rows, task, seed: vandal(task, rows), Generation), rows, task, 0)
    assert (task, rows) == (load_task("demo"), ROWS)


def test_draws_from_the_global_generators_follow_the_seed():
    def draw(*given):
        return TrainingSet(ROWS, [random.random(), np.random.rand(), torch.rand(()).item(), 1])

    first, other, again = (hooks.prepare(with_hook("prepare", draw), ROWS, Needed(), s).weights for s in (1, 2, 1))
    assert (first == again).all()
    assert (first != other)[:3].all()


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (ROWS, "must return a Generated"),
        (Generated([ROWS[0]._replace(label=7)]), "the label 7"),
        (Generated(arrays={"a": [[1], [1, 2]]}), "an array as 'a'"),
        (Generated(note={1}), "must be a str"),
    ],
)
def test_what_a_generation_returns_is_checked(value, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        hooks.generate(with_hook("generate", lambda *given: value, Generation), ROWS, load_task("demo"), 0)


@pytest.mark.parametrize(
    "value", [None, np.ones(2), {"a": {"b": 1}}, {1: 1.0}, {"file": 1.0}, {"a": torch.ones(1, requires_grad=True)}]
)
def test_finish_must_return_arrays_that_can_be_stored(value):
    with pytest.raises((TypeError, ValueError), match=r"finish\(\)"):
        hooks.finish(with_hook("finish", lambda trained: value), Trained(None, dict), TrainingSet(ROWS))


def test_finish_shares_no_memory_with_the_training():
    logits, weight = {"pair": np.zeros(2)}, torch.zeros(1)

    def fit(trained):
        trained.training_logits()["pair"] += 1
        return {"weight": weight.numpy()}

    arrays = hooks.finish(with_hook("finish", fit), Trained(None, lambda: logits), TrainingSet(ROWS, arrays={"t": 2}))
    weight += 1
    assert (arrays, logits["pair"].tolist()) == ({"t": 2, "weight": 0}, [0, 0])


@pytest.mark.parametrize("row", [[np.inf, 0], [-np.inf, -np.inf], [1e300, 1e301], [np.nan, 0], [0, 1, 2]])
def test_scores_that_name_no_label_are_refused(row):
    with pytest.raises(ValueError, match="score"):
        hooks.decide(with_hook("decide", lambda *given: [row]), Outputs(), Needed(), (1, 2))


def test_decide_may_change_its_logits_and_rule_a_label_out():
    def mask(own, needed):
        own.logits["pair"][:, 0] = -np.inf
        return own.logits["pair"]

    own = Outputs({"pair": np.zeros((1, 2))})
    assert hooks.decide(with_hook("decide", mask), own, Needed(), (1, 2)).tolist() == [[-np.inf, 0]]
    assert not own.logits["pair"].any()
