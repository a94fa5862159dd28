"""No split parts related rows, and no test row that was trained or tuned on is scored."""

import random
from dataclasses import replace

import pytest

from bench.planning.stages import Experiment
from bench.tuning.rules import make_rule
from methods.last_layer import split_off
from tasks import InputError
from tasks.data import load_data
from tasks.loading import load_task
from tasks.rows import folds_of
from tasks.spec import Columns
from tests.support import json_lines


def text(rng, length=10):
    return " ".join(f"w{rng.randrange(10**6)}" for _ in range(length))


def thai(rng):
    return "".join(rng.choice("กขคงจชดตทนบปพมยรลวสห") + rng.choice("าิีุ") for _ in range(30))


KINDS = {
    "claim": lambda rng, a, b, copy: {"claim": a.upper() if copy else a, "evidence": text(rng)},
    "evidence": lambda rng, a, b, copy: {"claim": text(rng), "evidence": a},
    "swapped": lambda rng, a, b, copy: {"claim": (a, b)[copy % 2], "evidence": (b, a)[copy % 2]},
    "sentence": lambda rng, a, b, copy: {"claim": text(rng), "evidence": [text(rng), a, text(rng)]},
    "retweet": lambda rng, a, b, copy: {"text": f"RT @{text(rng, 1)}: {a}" if copy else a},
    "edited evidence": lambda rng, a, b, copy: {"claim": text(rng), "evidence": f"{a} {text(rng, 1)} {b}"},
    "thai": lambda rng, a, b, copy: {"text": "ก" * copy + thai(random.Random(a))},
}


def families(kind, count=100):
    """Three related rows for each family. An id is FAMILY-COPY."""
    rng = random.Random(0)
    return [
        KINDS[kind](rng, *texts, copy) | {"id": f"{family}-{copy}", "label": "ab"[family % 2]}
        for family in range(count)
        for texts in [(text(rng), text(rng))]
        for copy in range(3)
    ]


def families_in(rows):
    return {row.id.partition("-")[0] for row in rows}


@pytest.fixture
def save(tmp_path):
    def saved(records, name="data.jsonl"):
        (tmp_path / name).write_text(json_lines(records))
        return str(tmp_path / name)

    return saved


@pytest.mark.parametrize("kind", KINDS)
def test_every_split_keeps_related_rows_on_one_side(save, kind):
    data = load_data(load_task(save(families(kind))))
    train, test = data.train.rows, data.tests["test"].rows
    best_epoch = Experiment(data, replace(data.task.recipe, select="best-epoch"), None)
    tuning = make_rule("accuracy", Experiment(data, data.task.recipe, None), None, [])
    splits = [
        (train, test),
        split_off(train),
        (best_epoch.train.rows, best_epoch.validation.rows),
        (tuning.experiment.train.rows, tuning.rows.rows),
    ]
    for side in ("claim", "evidence")[: 1 if data.task.single_text else 2]:
        folds = list(zip(train, folds_of(train, 2, 1, side), strict=True))
        splits.append(tuple([row for row, own in folds if own == fold] for fold in (0, 1)))
    assert [len(held) for _, held in splits[:5]] == [60, 48, 24, 48, 120]
    assert not any(families_in(rest) & families_in(held) for rest, held in splits)
    assert len({row.cluster for row in test}) == 20


def test_the_order_of_the_rows_moves_no_near_copy(save):
    records = families("retweet")
    orders = (records, random.Random(1).sample(records, len(records)))
    first, second = (families_in(load_data(load_task(save(rows))).tests["test"].rows) for rows in orders)
    assert first == second


def test_sets_of_uneven_size_still_give_a_fifth(save):
    rng = random.Random(0)
    records = [
        {"claim": text(rng), "evidence": f"e{label}{family}", "label": label}
        for label in "abcd"
        for family, size in enumerate([7, 5, 1, 1, 1] * 10)
        for _ in range(size)
    ]
    gold = load_data(load_task(save(records))).tests["test"].gold
    assert [gold.count(label) for label in range(4)] == [30] * 4


def test_a_placeholder_joins_nothing_and_real_evidence_still_does(save):
    rng = random.Random(1)
    unknown = [{"id": f"n{n}", "claim": text(rng), "evidence": "Nothing found", "label": "c"} for n in range(50)]
    data = load_data(load_task(save(families("evidence") + unknown)))
    test = data.tests["test"]
    assert [test.gold.count(label) for label in range(3)] == [30, 30, 10]
    assert not families_in(test.rows) & families_in(data.train.rows)
    assert "but not all those with the same evidence" in test.origin


def test_a_template_is_split_by_the_closest_relation_that_allows_it(save):
    template = "the parcel with the number {} came on time and in good order to our door"
    records = [{"id": f"{n // 2}-{n}", "text": template.format(n // 2), "label": n // 2 % 2} for n in range(400)]
    data = load_data(load_task(save(records)))
    test = data.tests["test"]
    assert (len(test.rows), families_in(test.rows) & families_in(data.train.rows)) == (80, set())
    assert "but not all those with a similar text" in test.origin


def test_copies_of_one_text_in_a_third_of_the_rows_are_all_trained_on(save):
    records, rng = families("retweet"), random.Random(1)
    viral = text(rng, 20)
    records += [{"id": f"viral-{n}", "text": f"user{n} {viral}", "label": "ab"[n % 2]} for n in range(150)]
    test = load_data(load_task(save(records))).tests["test"]
    assert (len(test.rows), "viral" in families_in(test.rows), "not all" in test.origin) == (60, False, False)


def test_a_group_and_a_claim_both_hold_even_where_together_they_join_every_row(save):
    rng = random.Random(1)
    shared = [record | {"page": rng.randrange(20)} for record in families("claim")]
    alone = [record | {"id": f"x{n}", "claim": text(rng)} for n, record in enumerate(shared)]
    data = load_data(load_task(save(shared + alone), Columns(group="page")))
    train, test = data.train.rows, data.tests["test"]
    assert not families_in(train) & families_in(test.rows)
    assert not {row.cluster for row in train} & {row.cluster for row in test.rows}
    assert f"without {600 - len(train) - len(test.rows)} whose claim is trained on" in test.origin
    on_each_page = [record | {"page": record["id"][-1]} for record in shared]
    with pytest.raises(InputError, match=r"every test row's claim would be trained on.*--group"):
        load_data(load_task(save(on_each_page), Columns(group="page")))


def test_a_swapped_training_row_is_not_scored_where_groups_make_that_relation_give_way(save):
    rng = random.Random(1)
    swapped = [record | {"page": rng.randrange(20)} for record in families("swapped") if not record["id"].endswith("2")]
    alone = [record | {"id": f"x{n}", "claim": text(rng), "evidence": text(rng)} for n, record in enumerate(swapped)]
    data = load_data(load_task(save(swapped + alone), Columns(group="page")))
    assert "rows are not scored" in data.tests["test"].origin
    assert not families_in(data.train.rows) & families_in(data.tests["test"].rows)


def test_pairs_with_no_evidence_at_all_are_split_by_their_claims(save):
    data = load_data(load_task(save([record | {"evidence": ""} for record in families("claim")])))
    assert not families_in(data.train.rows) & families_in(data.tests["test"].rows)


@pytest.fixture
def given_sets(save, tmp_path):
    """Rows 0 to 3 of the test set were seen. Each of rows 4 and 5 shares one text."""
    records = families("sentence", 30)[::3]
    train, tuning, validation, test = records[:10], records[10:12], records[12:14], records[14:]
    test[0] |= {"claim": train[0]["claim"].upper() + "!", "evidence": " ".join(train[0]["evidence"])}
    test[1] |= {"claim": train[1]["evidence"][0], "evidence": [train[1]["claim"], *train[1]["evidence"][:0:-1]]}
    test[2], test[3] = tuning[0], validation[0]
    test[4]["claim"], test[5]["evidence"] = train[4]["claim"], train[5]["evidence"]
    sets = {"train": train, "tuning.mine": tuning, "tuning.held": validation, "test.dev": test}
    lines = [f"{name}.sources = [{{ files = ['{save(rows, name + '.jsonl')}'] }}]" for name, rows in sets.items()]
    (tmp_path / "task.toml").write_text("\n".join(['labels = ["a", "b"]', 'validation = "held"', *lines]))
    return load_task(str(tmp_path / "task.toml")), [record["id"] for record in test]


def test_rows_seen_in_training_or_tuning_are_not_scored_and_are_counted(given_sets):
    task, ids = given_sets
    dev = load_data(task, max_train=6).tests["dev"]
    assert [row.id for row in dev.rows] == ids[4:]
    assert dev.origin.endswith("4 of 16 rows are not scored, as training or tuning has their texts")


def test_a_built_in_task_keeps_its_rows_and_folds_and_counts_the_seen_ones(given_sets, tmp_path):
    task, ids = given_sets
    data = load_data(replace(task, folder=None), tmp_path)
    assert [row.id for row in data.tests["dev"].rows] == ids
    assert data.tests["dev"].origin.endswith("training has the texts of 3")
    assert not any(row.related for row in data.train.rows)


def test_a_test_set_that_was_all_trained_on_is_refused(save):
    records = [record | {"split": name} for record in families("claim", 10) for name in ("train", "test")]
    with pytest.raises(InputError, match=r"Every row of the test set .* is also a training or tuning row"):
        load_data(load_task(save(records)))
