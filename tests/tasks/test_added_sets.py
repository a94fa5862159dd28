"""--also-test."""

import zipfile

import pytest

from tasks import InputError
from tasks.added_sets import offered_sets
from tasks.data import SetReader, load_data
from tasks.loading import load_task
from tasks.sources.folders import local_files
from tasks.spec import Columns
from tests.support import SHARED_DATA, json_lines, needs_shared_data, town_records, write_task

VITAMINC = [
    {"unique_id": f"c_{n}", "case_id": "c", "claim": f"Claim {n}", "evidence": "Text", "label": label}
    for n, label in enumerate(["SUPPORTS", "REFUTES", "NOT ENOUGH INFO"])
]


@pytest.fixture
def towns(tmp_path):
    return str(write_task(tmp_path / "data", "no-encoder"))


def read_last(task, data_dir):
    name = list(task.test)[-1]
    return SetReader(task, data_dir, download=False).read(name, task.test[name])


def with_labels(folder, keys):
    (folder / "mine.toml").write_text(f'{keys}\ntrain.sources = [{{ files = ["a.csv" ] }}]\ntest.dev.held_out = 0.2')
    return str(folder / "mine.toml")


def test_a_users_file_comes_last_and_changes_no_other_set(towns, tmp_path):
    (late := tmp_path / "late.jsonl").write_text(json_lines(town_records(6, start=500)))
    before, after = (load_data(load_task(towns, also_test=added)) for added in ([], [str(late)] * 2))
    assert list(after.tests) == [*before.tests, "late"]
    assert (after.train, after.subsets) == (before.train, before.subsets)
    assert all(after.tests[name] == split for name, split in before.tests.items())
    assert (len(after.tests["late"].rows), after.task.in_distribution) == (6, "dev")
    assert late in local_files(after.task)


def test_a_users_file_is_not_mistaken_for_a_set_or_a_file_of_the_same_name(towns, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dev.jsonl").write_text(json_lines(town_records(3, start=80)))
    data = load_data(load_task(towns, also_test=["dev.jsonl"]), tmp_path / "data")
    assert len(data.tests["dev-added"].rows) == 3 < len(data.tests["dev"].rows)
    assert not [note for note in data.notes if "--data-dir" in note]


def test_column_flags_name_the_added_files_columns(tmp_path):
    (path := tmp_path / "mine.csv").write_text("said,source,truth\nA,B,refutes\n")
    task = load_task("fever", Columns("said", "source", "truth"), [str(path)])
    assert [row[1:4] for row in read_last(task, None)[0]] == [("A", ("B",), 1)]


@pytest.mark.parametrize("header", ["body,stars", "review,label"])
def test_a_file_may_have_the_training_files_columns_or_the_usual_ones(tmp_path, header):
    (tmp_path / "a.csv").write_text("body,stars\n" + "".join(f"Text {n},{n % 2}\n" for n in range(10)))
    (tmp_path / "b.csv").write_text(f"{header}\nFine,1\n")
    task = load_task(str(tmp_path / "a.csv"), Columns(text="body", label="stars"), [str(tmp_path / "b.csv")])
    assert [row[1:4] for row in read_last(task, None)[0]] == [("Fine", (), 1)]


@pytest.mark.parametrize(("name", "labels"), [("fever", [0, 1]), ("fever3", [0, 1, 2])])
@pytest.mark.parametrize("data_dir", ["", "fever"])
def test_vitaminc_keeps_its_third_label_where_the_task_has_it(tmp_path, name, labels, data_dir):
    for folder in ("vitaminc", "fever"):
        (tmp_path / folder).mkdir()
    with zipfile.ZipFile(tmp_path / "vitaminc/vitaminc_real.zip", "w") as archive:
        archive.writestr("vitaminc_real/test.jsonl", json_lines(VITAMINC))
    rows, origin = read_last(load_task(name, also_test=["vitaminc-real"]), tmp_path / data_dir)
    assert [(row.id, row.label, row.cluster) for row in rows] == [(f"c_{n}", n, "c") for n in labels]
    assert ("without any rows labelled NOT ENOUGH INFO" in origin) == (name == "fever")


def test_labels_are_matched_by_name_and_not_by_position(tmp_path):
    (tmp_path / "test_real.jsonl").write_text(json_lines(VITAMINC))
    path = with_labels(tmp_path, 'labels = ["no", "yes"]\nmerge_labels = { yes = ["supports"], no = ["refutes"] }')
    assert [row.label for row in read_last(load_task(path, also_test=["vitaminc-real"]), tmp_path)[0]] == [1, 0]


def test_hans_is_coarser_than_three_labels_and_equal_to_two(tmp_path):
    (tmp_path / "heuristics_evaluation_set.txt").write_text(
        "gold_label\tsentence1\tsentence2\theuristic\nnon-entailment\tA\tB\tx\nentailment\tA\tC\tx\n"
    )
    two = with_labels(tmp_path, 'labels = ["non-entailment", "entailment"]')
    for name, gold, coarse in (("snli", [1, 0], True), (two, [0, 1], False)):
        task = load_task(name, also_test=["hans"])
        assert [row.label for row in read_last(task, tmp_path)[0]] == gold
        assert bool(task.coarse_labels_of(task.test["hans"])) == coarse


def test_a_set_that_the_task_has_is_not_added_again():
    task = load_task("fever", also_test=["fm2", "FEVER3/symmetric-v2"])
    assert task.test == load_task("fever").test
    assert task.notes[0] == "fm2 is not added: it is the test set fm2."


def test_each_offered_set_has_a_name_that_says_whose_it_is():
    offered = offered_sets()
    assert {"hans", "paws", "fm2", "cad-premise", "vitaminc-synthetic", "snli/hard", "imdb/revised"} <= set(offered)
    assert not {"dev", "test", "hard", "original", "revised", "mismatched"} & set(offered)
    assert offered["hans"].labels == ["entailment", "non-entailment"]


@pytest.mark.parametrize("name", ["symmetric-v1", "symmetric-v2", "fm2", "fever/adversarial"])
def test_fevers_challenge_sets_fit_any_task_with_its_two_labels(towns, name):
    assert list(load_task(towns, also_test=[name]).test)[-1] == name.replace("/", "-")


@pytest.mark.parametrize(
    ("task", "added", "message"),
    [
        ("fever", "hans", "hans has the labels entailment, non-entailment, and fever has SUPPORTS, REFUTES"),
        ("imdb", "paws", "paws has pairs, and imdb has single texts"),
        ("fever", "vitaminc-rael", "Did you mean 'vitaminc-real'"),
        ("fever", "absent.csv", r"Cannot read absent\.csv"),
    ],
)
def test_a_set_that_does_not_fit_is_refused(task, added, message):
    with pytest.raises(InputError, match=message):
        load_task(task, also_test=[added])


def test_a_users_file_with_another_label_is_refused_with_its_line(towns, tmp_path):
    (tmp_path / "late.csv").write_text("claim,evidence,label\nA,B,SUPPORTS\nA,C,maybe\n")
    with pytest.raises(InputError, match=r"late\.csv, line 3: the label 'maybe' is not one of SUPPORTS, REFUTES"):
        load_data(load_task(towns, also_test=[str(tmp_path / "late.csv")]))


@needs_shared_data
@pytest.mark.parametrize(
    ("task", "added", "rows"),
    [("snli", "cad-original", 400), ("snli", "cad-premise", 800), ("mnli", "cad-hypothesis", 800)],
)
def test_real_sets_have_their_known_sizes(task, added, rows):
    assert len(read_last(load_task(task, also_test=[added]), SHARED_DATA)[0]) == rows
