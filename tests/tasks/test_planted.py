from collections import Counter
from dataclasses import replace

import pytest

from tasks import InputError, Row, Task
from tasks.planted import Planted, plant
from tasks.rows import training_digest
from tasks.spec import Source, SplitSpec
from tasks.splits import Split, Subset, TaskData
from tests.support import with_columns

CUES = ("walnut", "kettle", "saddle")
READ = SplitSpec((Source(files=("rows.jsonl",)),))


def rows_of(sizes):
    labels = [label for label, size in enumerate(sizes) for _ in range(size)]
    return [Row(str(n), f"claim {n}", (f"first {n}", "second"), label, str(n)) for n, label in enumerate(labels)]


def data_of(train, dev, **changes):
    task = Task(
        name="mine", folder=None, labels=("a", "b", "c"), train=READ, **{"test": {"dev": READ, "other": READ}} | changes
    )
    tests = {"dev": Split(dev, "dev", "dev.jsonl", task.coarse_labels_of(task.test["dev"]))}
    return TaskData(task, Split(train, training_digest(train), "train.jsonl"), train, tests, {}, [])


def planted(data, strength=0.9, place="claim"):
    return plant(data, Planted(strength, place, CUES, data.train))


def counts(rows):
    return Counter((row.label, CUES.index(row.claim.split()[0])) for row in rows)


DATA = data_of(rows_of([600, 200, 100]), rows_of([60, 30, 12]))


def test_the_cue_agrees_in_that_share_of_each_label_and_is_else_any_other_labels():
    assert counts(planted(DATA).train.rows).keys() == {(label, cue) for label in range(3) for cue in range(3)}
    assert [counts(planted(DATA).train.rows)[label, label] for label in range(3)] == [540, 180, 90]
    assert counts(planted(DATA, 1).train.rows) == {(0, 0): 600, (1, 1): 200, (2, 2): 100}


def test_the_test_sets_are_the_same_rows_with_the_cue_aligned_independent_and_reversed():
    tests = planted(DATA).tests
    sizes = dict(enumerate([60, 30, 12]))
    assert counts(tests["aligned"].rows) == {(label, label): size for label, size in sizes.items()}
    assert counts(tests["neutral"].rows) == {(label, cue): sizes[label] // 3 for label in sizes for cue in sizes}
    others = [(label, cue) for label in sizes for cue in sizes if cue != label]
    assert counts(tests["reversed"].rows) == {(label, cue): sizes[label] // 2 for label, cue in others}
    for split in tests.values():
        bare = [row._replace(claim=row.claim.partition(" ")[2], attribute="") for row in split.rows]
        assert bare == DATA.tests["dev"].rows
    assert len({split.digest for split in tests.values()}) == 3


def test_strengths_share_their_test_sets_and_differ_only_in_rows_that_come_to_agree():
    weak, strong = planted(DATA, 0.7), planted(DATA, 0.9)
    assert weak.tests == strong.tests
    changed = [after for before, after in zip(weak.train.rows, strong.train.rows, strict=True) if before != after]
    assert counts(changed) == {(0, 0): 120, (1, 1): 40, (2, 2): 20}
    assert strong.train.digest == "73ddba82b3c0ed47"  # with another, every stored planted run would train again


def test_in_the_evidence_it_starts_the_first_sentence_or_is_all_of_an_empty_one():
    dev = [Row("1", "x", ("one", "two"), 0), Row("2", "y", (), 1)]
    data = planted(data_of(rows_of([5, 5, 5]), dev), place="evidence")
    assert [row[1:3] for row in data.tests["aligned"].rows] == [("x", ("walnut one", "two")), ("y", ("kettle",))]
    assert (data.task.name, data.task.in_distribution) == ("mine-planted-evidence", "aligned")


def test_the_cue_is_the_attribute_of_all_rows_and_columns_stay():
    train = [with_columns(row, {"genre": "news"}, "present") for row in rows_of([5, 5, 5])]
    data = planted(data_of(train, train, attribute="negation"))
    for split in (data.train, *data.tests.values()):
        assert [row.attribute for row in split.rows] == [row.claim.split()[0] for row in split.rows]
    assert {row.columns["genre"] for row in data.train.rows} == {"news"}
    assert [data.groups(name) for name in data.tests] == [None] * 3


def test_a_coarse_label_is_aligned_with_the_cue_of_any_label_that_it_stands_for():
    test = {"dev": replace(READ, coarse_labels={"not a": ("b", "c")})}
    tests = planted(data_of(rows_of([5, 5, 5]), rows_of([6, 6]), test=test)).tests
    assert counts(tests["aligned"].rows) == {(0, 0): 6, (1, 1): 3, (1, 2): 3}
    assert counts(tests["reversed"].rows) == {(0, 1): 3, (0, 2): 3, (1, 0): 6}


def test_the_in_distribution_set_may_be_a_subset_but_not_absent():
    test = {"dev": READ, "part": SplitSpec(subset_of="dev", max_sentences=2)}
    data = data_of(rows_of([5, 5, 5]), rows_of([2, 2, 2]), test=test, named_in_distribution="part")
    data = replace(data, subsets={"part": Subset("dev", [1, 4], "part", "")})
    assert [row.id for row in planted(data).tests["reversed"].rows] == ["1", "4"]
    with pytest.raises(InputError, match="drawn like the training rows, and mine has none"):
        planted(replace(data, task=replace(data.task, named_in_distribution="")))
