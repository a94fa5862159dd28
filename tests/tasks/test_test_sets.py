"""Reading a test set with labels of its own, and the columns that break it down."""

from collections import Counter

import pytest

from tasks import InputError
from tasks.data import load_data, load_tuning_set
from tasks.loading import load_task
from tests.support import json_lines

LABELS = ["yes", "maybe", "no"]
TASK = """labels = ["yes", "maybe", "no"]
merge_labels = {{ no = ["never"] }}
train.sources = [{{ files = ["train.jsonl"] }}]
[test.dev]
sources = [{{ files = ["dev.jsonl"] }}]
{keys}
"""
COARSE = 'coarse_labels = { "not yes" = ["maybe", "no"] }\n'


def records(labels, **columns):
    return [
        {"claim": f"{label} claim {n}", "evidence": "so", "label": label}
        | {name: values[n % len(values)] for name, values in columns.items()}
        for n, label in enumerate(labels)
    ]


@pytest.fixture
def load(tmp_path):
    (tmp_path / "train.jsonl").write_text(json_lines(records(LABELS * 10, topic="ab", evidence=["thus"])))

    def call(keys, dev=None, **limits):
        (tmp_path / "dev.jsonl").write_text(json_lines(dev or records(LABELS)))
        (tmp_path / "t.toml").write_text(TASK.format(keys=keys))
        return load_data(load_task(str(tmp_path / "t.toml")), **limits)

    return call


def test_the_file_may_use_either_name_and_training_keeps_its_labels(load):
    data = load(COARSE, records(["yes", "Not  Yes", "maybe", "never"]))
    assert data.tests["dev"].gold == [0, 1, 1, 1]
    assert data.tests["dev"].coarse.names == ("yes", "not yes")
    assert data.train == load("").train


def test_another_merge_is_another_set_with_the_same_texts(load):
    dev = records(["yes", "no"])
    one, other = (
        load(f"coarse_labels = {{ {group} }}", dev).tests["dev"]
        for group in ('no = ["maybe", "no"]', 'yes = ["yes", "maybe"]')
    )
    assert (one.gold, one.text_digest) == (other.gold, other.text_digest)
    assert one.digest != other.digest


def test_sets_of_every_kind_follow_the_coarse_labels(load, tmp_path):
    dev = records(["yes", "not yes", "not yes", "not yes", "yes"])
    for row, cue in zip(dev, ["yes", "maybe", "no", "yes", "no"], strict=True):
        row["claim"] = f"{cue} claim"
    more = """[test.hard]\nmissed_by_probe = "dev"\n[test.others]\nsubset_of = "dev"\nskip_labels = ["not yes"]
        [test.held]\nheld_out = 0.2\nslices = [["topic", "label"]]\n"""
    (tmp_path / "tune.jsonl").write_text(json_lines(records(["yes", "not yes"])))
    data = load(f'{COARSE}{more}{COARSE}[tuning.tune]\nsources = [{{ files = ["tune.jsonl" ] }}]\n{COARSE}', dev)
    assert (data.subsets["hard"].positions, data.subsets["others"].positions) == ([3, 4], [0, 4])
    assert Counter(data.tests["held"].gold) == {0: 2, 1: 4}
    assert {label for _, label in data.breakdowns("held")[0].slices} == {"yes", "not yes"}
    assert load_tuning_set(data.task, "tune").coarse == data.tests["dev"].coarse


def test_slices_ignore_spelling_and_order_and_change_no_digest(load):
    dev = records(LABELS * 4, Topic=["news", " News", "news", None, 10, 9.0])
    part = '[test.part]\nsubset_of = "dev"\nskip_labels = ["yes"]\nslices = ["label"]'
    data = load(f'slices = ["topic", ["topic", "label"]]\n{part}', dev)
    by_topic, by_both = data.breakdowns("dev")
    assert sorted(by_topic.slices[number][0] for number in by_topic.slice_of_row[:6]) == [
        "(empty)",
        "10",
        "9",
        *["news"] * 3,
    ]
    assert by_topic.slices == [["9"], ["10"], ["news"], ["(empty)"]]
    assert by_both.slices[2:5] == [["news", label] for label in LABELS]
    assert data.breakdowns("part")[0].slices == [["maybe"], ["no"]]
    assert load('slices = ["topic"]', dev[::-1]).breakdowns("dev")[0].slices == by_topic.slices
    assert load("", dev).tests["dev"].digest == data.tests["dev"].digest


def test_a_column_with_too_many_values_is_refused_before_the_rest_is_read(load, tmp_path):
    (tmp_path / "train.jsonl").write_text("never read")
    dev = [*records(["yes"] * 101, topic=range(101)), "never read"]
    with pytest.raises(InputError, match=r"line 101: the column 'topic' cannot make slices, which allow up to 100"):
        load('slices = ["topic"]', dev)


def test_a_sample_keeps_each_slices_share(load):
    keys, dev = 'sample_by = ["topic", "label"]\nslices = [["topic", "label"]]', records(LABELS * 100, topic="aaab")
    data = load(keys, dev, max_test=24)
    assert sorted(Counter(data.breakdowns("dev")[0].slice_of_row).values()) == [2, 2, 2, 6, 6, 6]
    with pytest.raises(InputError, match=r"8 rows of dev leave out a slice of topic by label\. Raise --max-test"):
        load(keys, dev, max_test=8)


def test_a_files_own_marks_stand_in_for_the_probe(load):
    keys = '[test.hard]\nmissed_by_probe = "dev"\nmarked_by = "hard"'
    hard = load(keys, records(LABELS * 2, hard=[True, "no", "FALSE", 1, 0, "Yes"])).subsets["hard"]
    assert (hard.positions, hard.origin) == (
        [0, 3, 5],
        "dev rows that, by the file's column hard, a claim-only model misses",
    )
    assert "hard: left out, because the claim-only probe gets every dev row right." in load(keys).notes


@pytest.mark.parametrize(
    ("keys", "dev", "message"),
    [
        ('coarse_labels = { rest = ["maybe", "noo"] }', None, "Unknown label 'noo'. Did you mean 'no'"),
        ('coarse_labels = { a = ["no"], b = ["no", "maybe"] }', None, "puts 'no' under both 'a' and 'b'"),
        ('coarse_labels = { Yes = ["maybe", "no"] }', None, "makes 'Yes' count as two labels"),
        ('coarse_labels = { never = ["yes", "maybe"] }', None, "makes 'never' count as two labels"),
        ('coarse_labels = { all = ["yes", "maybe", "no"] }', None, "two or more labels"),
        ("coarse_labels = { rest = [] }", None, "at least one training label"),
        ("[train.coarse_labels]\nrest = ['no']", None, "use merge_labels"),
        (f'[test.part]\nsubset_of = "dev"\n{COARSE}', None, "takes its labels and rows from dev"),
        (COARSE, records(["yes", "other"]), "line 2: the label 'other' is not one of yes, not yes"),
        ('slices = ["topic"]', None, "dev.jsonl, line 3: there is no column 'topic' among"),
        ('slices = "topic"', None, "slices must be a list"),
        ("slices = [[]]", None, "must name different columns"),
        ('slices = ["topic"]', records(LABELS, topic=["x" * 61]), "line 1: the column 'topic' cannot make slices"),
        ('slices = [["a", "b"]]', records(["no"] * 110, a=range(10), b=range(11)), "a by b gives 110 slices"),
        ('marked_by = "hard"', None, "marked_by needs missed_by_probe"),
        ('[test.hard]\nmissed_by_probe = "dev"\nmarked_by = "h"', records(LABELS, h=[1, 0.4]), "must be true or false"),
    ],
)
def test_a_wrong_declaration_is_named(load, keys, dev, message):
    with pytest.raises(InputError, match=message):
        load(keys, dev)
