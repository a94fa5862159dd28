import numpy as np
import pytest

from tasks import InputError, probe
from tasks.data import load_data, tuned_on
from tasks.loading import load_task
from tasks.neutral import neutral_positions
from tasks.spec import Columns, kind_by_name
from tests.support import json_lines, town_records

TASK = """
labels = ["SUPPORTS", "REFUTES"]
train.sources = [{ files = ["train.jsonl"] }]
test.dev.sources = [{ files = ["dev.jsonl"] }]
"""
OTHER = 'sources = [{ files = ["other.jsonl"] }]'


def leaning_logits(labels, rows=3000):
    rng = np.random.default_rng(0)
    gold = rng.choice(labels, rows, p=np.arange(labels, 2 * labels) / np.arange(labels, 2 * labels).sum())
    return np.eye(labels)[gold] + rng.normal(size=(rows, labels)), gold


def numbered(count, start=0):
    return [record | {"claim": f"{record['claim']} n{record['id']}"} for record in town_records(count, start)]


@pytest.fixture
def load(tmp_path):
    def load(keys="", **limits):
        for name, records in {"train": numbered(200), "dev": numbered(400, 200), "other": numbered(9, 600)}.items():
            (tmp_path / f"{name}.jsonl").write_text(json_lines(records))
        (tmp_path / "towns.toml").write_text(TASK + keys)
        return load_data(load_task(str(tmp_path / "towns.toml")), **limits)

    return load


@pytest.mark.parametrize("labels", [2, 3, 5])
def test_following_the_scores_or_going_against_them_scores_chance(labels):
    logits, gold = leaning_logits(labels)
    kept = neutral_positions(logits, gold)
    assert kept == sorted(set(kept)) == neutral_positions(logits, gold) != neutral_positions(logits, gold, seed=1)
    assert len(kept) > 600
    assert len(set(np.bincount(gold[kept]))) == 1
    assert np.mean(logits.argmax(axis=1) == gold) > 1 / labels + 0.2
    for answers in (logits.argmax(axis=1), logits.argmin(axis=1)):
        assert np.mean(answers[kept] == gold[kept]) == pytest.approx(1 / labels)
    for shift in np.eye(labels):  # another threshold helps little, and only by the order of the middle labels
        moved = (logits + shift).argmax(axis=1)
        assert np.mean(moved[kept] == gold[kept]) == pytest.approx(1 / labels, abs=0.03 if labels <= 3 else 0.08)


def test_a_rare_score_is_not_mixed_with_a_common_one():
    gold = np.array([0] * 600 + [1] * 350 + [0] * 48 + [1] * 2)
    logits = np.array([[1.0, 0]] * 950 + [[3.0, 0]] * 50)
    assert np.bincount(np.array(neutral_positions(logits, gold)) >= 950).tolist() == [700, 4]


def test_a_label_without_rows_is_ignored_and_one_label_leaves_nothing():
    logits, gold = leaning_logits(2)
    assert neutral_positions(np.insert(logits, 1, 9, axis=1), 2 * gold) == neutral_positions(logits, gold)
    assert neutral_positions(logits, 0 * gold) == []


def test_the_probe_and_its_reverse_score_chance_on_the_demos_neutral_set():
    data = load_data(load_task("demo"))
    answers = probe.logits(data.whole_train, rows := data.rows_of("neutral"), []).argmax(axis=1)
    assert len(rows) > 600
    assert np.mean(answers == [row.label for row in rows]) == 0.5
    kinds = {name: data.kind_of(name) for name in data.tests | data.subsets}
    assert kinds == {"dev": "usual", "symmetric": "challenge", "hard": "hard", "neutral": "neutral"}


def test_too_few_rows_give_a_note_with_what_to_do(load):
    data = load(max_test=60)
    assert not data.subsets
    assert data.notes[-1].startswith("neutral: left out, because it needs 50 rows")
    assert "Raise --max-test" in data.notes[-1]


def test_a_users_own_neutral_set_keeps_its_name(load):
    data = load(f"test.Neutral.{OTHER}")
    assert (list(data.tests), list(data.subsets)) == (["dev", "Neutral"], ["neutral-sample"])


def test_it_is_cut_from_an_in_distribution_set_that_is_a_subset_itself(load):
    data = load('in_distribution = "part"\ntest.part = { subset_of = "dev", max_sentences = 1 }')
    assert data.subsets["neutral"].parent == "dev"
    assert data.subsets["neutral"].positions == load().subsets["neutral"].positions
    assert not load('in_distribution = ""').subsets


def test_coarse_labels_are_balanced_in_place_of_the_training_labels(tmp_path):
    records = [
        row | {"label": row["label"] + "!" * (row["label"] == "SUPPORTS" and row["id"] % 2)} for row in numbered(600)
    ]
    for name, part in {"train": records[:200], "dev": records[200:]}.items():
        (tmp_path / f"{name}.jsonl").write_text(json_lines(part))
    keys = (
        TASK.replace('"REFUTES"', '"SUPPORTS!", "REFUTES"') + 'test.dev.coarse_labels.yes = ["SUPPORTS", "SUPPORTS!"]'
    )
    (tmp_path / "towns.toml").write_text(keys)
    counts = np.bincount([row.label for row in load_data(load_task(str(tmp_path / "towns.toml"))).rows_of("neutral")])
    assert counts.tolist() == [counts[0]] * 2


def test_single_texts_have_one_too(tmp_path):
    (path := tmp_path / "texts.jsonl").write_text(json_lines(numbered(1500)))
    assert "bag-of-words" in load_data(load_task(str(path), Columns(text="claim"))).subsets["neutral"].origin


def test_tuning_on_rows_of_the_in_distribution_set_marks_it(load):
    data = load(f'[tuning.other]\n{OTHER}\ncontaminates = ["dev"]')
    assert tuned_on(data, "other", None) == ["dev", "neutral"]


def test_a_sets_kind_goes_by_its_name_unless_the_task_file_says_it(load):
    usual = ["validation", "Dev2", "test_mismatched", "held-out", "val"]
    assert {*map(kind_by_name, usual)} == {"usual"}
    assert {*map(kind_by_name, ["symmetric", "test_hard", "adversarial-dev", "ood"])} == {"challenge"}
    data = load(f'test.part.subset_of = "dev"\ntest.mine.{OTHER}\n[test.later]\n{OTHER}\nkind = "usual"')
    assert [*map(data.kind_of, data.task.test)] == ["usual", "usual", "challenge", "usual"]
    with pytest.raises(InputError, match="is the in-distribution set"):
        load('test.dev.kind = "challenge"')


def test_a_borrowed_set_keeps_its_kind():
    task = load_task("snli", also_test=["mnli/mismatched", "hans", "cad-original", "cad-premise"])
    assert [*map(task.kind_of, task.test)] == ["usual", "hard", "usual", "challenge", "usual", "challenge"]
