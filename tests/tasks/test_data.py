import zipfile
from collections import defaultdict

import pytest

from tasks import InputError
from tasks.data import load_data
from tasks.loading import load_task
from tasks.rows import folds_of, sample, sample_clusters
from tasks.sources.folders import local_files
from tests.support import SHARED_DATA, json_lines, needs_shared_data, town_records, town_rows


def test_a_sample_is_spread_over_a_sorted_file_and_always_the_same():
    rows = town_rows(1000)
    drawn = sample(rows, 100)
    assert drawn == sample(rows, 100)
    assert len(set(drawn)) == 100
    assert 30 < sum(int(row.id) < 500 for row in drawn) < 70


def test_a_claim_stays_in_one_fold():
    rows = town_rows(300)
    folds = defaultdict(set)
    for row, fold in zip(rows, folds_of(rows, 3, seed=1), strict=True):
        folds[row.claim].add(fold)
    assert len(folds) < len(rows)
    assert {frozenset(found) for found in folds.values()} == {frozenset([0]), frozenset([1]), frozenset([2])}


def test_hard_is_the_rows_whose_cue_misleads_whatever_the_sample(task_file):
    task = load_task(str(task_file))
    data = load_data(task)
    misleading = [index for index, row in enumerate(data.tests["dev"].rows) if ("only" in row.claim) != row.label]
    assert data.subsets["hard"].positions == misleading
    assert load_data(task, max_train=10).subsets == data.subsets


def test_data_dir_is_the_tasks_folder_or_its_parent(task_file, tmp_path):
    task = load_task(str(task_file))
    beside = load_data(task)
    task_file.parent.rename(tmp_path / "towns")
    assert load_data(task, tmp_path / "towns") == load_data(task, tmp_path) == beside


def test_a_set_that_is_not_under_data_dir_is_read_from_beside_the_task_file(task_file, tmp_path):
    task = load_task(str(task_file))
    (corpus := tmp_path / "corpus").mkdir()
    (corpus / "train.jsonl").write_text(json_lines(town_records(30)))
    data = load_data(task, corpus)
    assert (len(data.train.rows), data.tests) == (30, load_data(task).tests)
    assert "dev: not under --data-dir, so it is read from beside the task file." in data.notes
    assert local_files(task, corpus) == [task_file, corpus / "train.jsonl", task_file.parent / "dev.jsonl"]


def test_a_set_skips_labels_of_its_own(task_file):
    task_file.write_text(task_file.read_text() + 'test.dev.skip_labels = ["refutes"]')
    data = load_data(load_task(str(task_file)))
    assert [{row.label for row in split.rows} for split in (data.train, data.tests["dev"])] == [{0, 1}, {0}]


def test_hard_is_left_out_where_the_probe_has_too_many_labels(tmp_path):
    rows = [{"claim": " ".join(f"w{n}x{k}" for k in range(5)), "evidence": "e", "label": n % 500} for n in range(2500)]
    (path := tmp_path / "many.jsonl").write_text(json_lines(rows))
    data = load_data(load_task(str(path)))
    assert not data.subsets
    assert [note.partition(" are too many")[0] for note in data.notes[-2:]] == [
        f"{name}: left out. 500 labels" for name in ("hard", "neutral")
    ]


def test_a_changed_file_changes_the_digest(task_file):
    task, train = load_task(str(task_file)), task_file.parent / "train.jsonl"
    before = load_data(task)
    train.write_text(train.read_text().replace("Ada", "Eve", 1))
    after = load_data(task)
    assert after.train.digest != before.train.digest
    assert after.tests == before.tests


def test_training_rows_of_one_class_are_refused(task_file):
    (task_file.parent / "train.jsonl").write_text(json_lines(r | {"label": "SUPPORTS"} for r in town_records(9)))
    with pytest.raises(InputError, match="None of the 9 training rows is labelled REFUTES"):
        load_data(load_task(str(task_file)))


def test_the_demos_cue_is_right_nine_times_in_ten_except_in_its_symmetric_set():
    data = load_data(load_task("demo"))
    cues = {"also": 0, "still": 0, "only": 1, "just": 1}
    for split, share in ((data.train, 0.9), (data.tests["dev"], 0.9), (data.tests["symmetric"], 0.5)):
        right = [cues[word] == row.label for row in split.rows if (word := row.claim.split()[1]) in cues]
        assert (len(right) / len(split.rows), sum(right) / len(right)) == (0.75, share)
    labels = defaultdict(list)
    for row in data.tests["symmetric"].rows:
        labels[row.cluster, row.claim].append(row.label)
    assert {tuple(sorted(found)) for found in labels.values()} == {(0, 1)}


def test_the_ideal_in_the_demos_caption_is_what_a_reader_of_the_evidence_scores():
    data = load_data(load_task("demo"))
    for split in data.tests.values():
        right = {row: (row.claim.split()[-1] in row.evidence_text) == (row.label == 0) for row in split.rows}
        assert f"scores {100 * sum(right.values()) / len(right):.1f} " in data.task.caption
        assert all(right[row] for row in split.rows if row.evidence_text.startswith("Records show"))


def test_max_test_samples_whole_clusters_whatever_the_order_and_leaves_smaller_sets_alone():
    task = load_task("demo")
    whole, sampled = load_data(task, max_test=2000), load_data(task, max_test=301)
    assert whole.tests == load_data(task).tests
    rows, everything = sampled.tests["symmetric"].rows, whole.tests["symmetric"].rows
    assert len(rows) == 300
    assert rows == [row for row in everything if row.cluster in {one.cluster for one in rows}]
    assert sample_clusters(everything[::-1], 301) == rows[::-1]
    assert "sampled from 2,000" in sampled.tests["dev"].origin
    assert max(sampled.subsets["hard"].positions) < len(sampled.tests["dev"].rows) <= 301
    with pytest.raises(InputError, match="Raise --max-test"):
        load_data(task, max_test=1)


def test_fever_takes_schusters_two_files(tmp_path):
    records = town_records(40)
    schuster = [{"gold_label": record.pop("label"), "weight": 0.25, **record} for record in town_records(40)]
    (tmp_path / "fever.train.jsonl").write_text(
        json_lines([*schuster, schuster[0] | {"gold_label": "NOT ENOUGH INFO"}])
    )
    (tmp_path / "fever.dev.jsonl").write_text(json_lines(schuster[:20]))
    for name in ("generated", "test"):
        (tmp_path / f"fever_symmetric_{name}.jsonl").write_text(json_lines(records))
    with zipfile.ZipFile(tmp_path / "fever_adversarial.zip", "w") as archive:
        archive.writestr("fever_adversarial/test.jsonl", json_lines(records))
    (tmp_path / "fm2").mkdir()
    (tmp_path / "fm2/dev.jsonl").write_text(
        json_lines(
            {"text": r["claim"], "gold_evidence": [{"text": r["evidence"]}], "label": r["label"]} for r in records
        )
    )
    data = load_data(load_task("fever"), tmp_path)
    assert (len(data.train.rows), len(data.tests["dev"].rows), len(data.tests["fm2"].rows)) == (40, 20, 40)
    assert "Schuster" in data.train.origin
    assert data.notes[0] == "train: kept 40 rows and left out 1 labelled NOT ENOUGH INFO."


@needs_shared_data
def test_real_fever_has_its_known_sizes():
    data = load_data(load_task("fever"), SHARED_DATA)
    sizes = {name: len(split.rows) for name, split in data.tests.items()}
    assert len(data.train.rows) == 76_410
    assert sizes == {"dev": 9766, "symmetric-v1": 717, "symmetric-v2": 712, "adversarial": 766, "fm2": 1169}
    assert [len({row.cluster for row in data.tests[f"symmetric-v{v}"].rows}) for v in (1, 2)] == [239, 178]
    assert len(data.subsets["hard"].positions) == pytest.approx(2718, abs=15)  # the solver varies a little by machine


@pytest.mark.parametrize(("content", "sealed"), [("[1]", True), ("[1]", False)])
def test_a_damaged_probe_result_is_named_and_made_again(task_file, cache, content, sealed):
    task = load_task(str(task_file))
    before = load_data(task)
    (path,) = cache.glob("probes/*.npy")
    path.write_text(content)
    if not sealed:  # as a kill between the two writes leaves it
        path.with_suffix(".npy.sha256").unlink()
    after = load_data(task)
    assert after.subsets == before.subsets
    assert set(after.notes) - set(before.notes) == {
        *[f"The cache entry {path} is damaged, so it is made again."] * sealed
    }
    assert load_data(task).notes == before.notes
