"""Single texts, and the groups that an attribute makes."""

from collections import Counter

import pytest

from tasks import InputError
from tasks.data import SetReader, load_data
from tasks.groups import group_rows
from tasks.loading import load_task
from tasks.spec import Columns
from tests.support import SHARED_DATA, needs_shared_data

TASK = """
labels = ["bad", "good"]
attribute = "source"
train = { text = "body", sources = [{ files = ["train.csv"] }] }
test.dev.sources = [{ files = ["dev.csv"] }]
"""


def table(sources, header="body,label,source"):
    """A bad and a good text from each source."""
    rows = [f"{label} film {n},{label},{source}" for n, source in enumerate(sources) for label in ("bad", "good")]
    return "\n".join([header, *rows]) + "\n"


@pytest.fixture
def load(tmp_path):
    def load(train=("web", "print") * 2, dev=("web", "print"), task=TASK):
        for name, content in (("train.csv", train), ("dev.csv", dev)):
            text = content if isinstance(content, str) else table(content)
            (tmp_path / name).write_text(text.replace(" film ", " movie ") if name == "train.csv" else text)
        (tmp_path / "films.toml").write_text(task)
        return load_data(load_task(str(tmp_path / "films.toml")))

    return load


@pytest.fixture
def load_file(tmp_path):
    def load(content, **columns):
        (tmp_path / "films.csv").write_text(content)
        return load_data(load_task(str(tmp_path / "films.csv"), Columns(**columns)))

    return load


def sizes(groups):
    return {tuple(groups.slices[number]): size for number, size in Counter(groups.slice_of_row).items()}


def test_a_single_text_is_a_claim_without_evidence(load):
    data = load()
    assert (data.task.single_text, data.task.bias) == (True, "words")
    assert data.tests["dev"].rows[1][1:4] == ("good film 0", (), 1)
    assert not [note for note in data.notes if "evidence" in note]


def test_a_usual_column_of_texts_needs_no_flag_and_gets_a_note(load_file):
    named = load_file(table(["web"] * 10), text="body")
    found = load_file(table(["web"] * 10, "Review,label,source"))
    assert (found.train, found.tests, found.task.single_text) == (named.train, named.tests, True)
    assert found.notes[0].startswith("Read as single texts, from the column 'review'")


def test_an_empty_cell_is_a_value_and_letter_case_is_not(load):
    assert sizes(load(dev=["Web", " web ", "", "print"]).groups("dev")) == {
        (label, value): size for label in ("bad", "good") for value, size in (("web", 2), ("print", 1), ("(empty)", 1))
    }


def test_a_group_without_rows_is_left_out_with_a_note(load):
    data = load(dev=table(["web"]) + "a dull one,bad,print\n")
    assert data.groups("dev").slices == [["bad", "print"], ["bad", "web"], ["good", "web"]]
    assert "dev: groups with no rows are left out: good, print." in data.notes


@pytest.mark.parametrize(("rows", "warned"), [(99, True), (100, False)])
def test_a_small_group_gets_a_warning(load, rows, warned):
    notes = load(dev=["web"] * 100 + ["print"] * rows).notes
    assert any(f"Rows in the smallest group: {rows} in dev." in note for note in notes) == warned


def test_a_test_set_without_the_column_has_no_groups(load):
    data = load(dev=table(["web"], "body,label,other"))
    assert data.groups("dev") is None
    assert "dev: has no column 'source', and so no groups." in data.notes


def test_words_are_looked_for_whole_and_without_punctuation(load):
    dev = 'body,label\n"No, thanks",bad\nNEVER!,bad\nnot a nose,bad\nno-one,good\n'
    data = load(dev=dev, task=TASK.replace('"source"', '["no", "Never"]'))
    assert [row.attribute for row in data.tests["dev"].rows] == ["present", "present", "absent", "absent"]


def test_an_attribute_changes_no_digest_and_no_split(load_file):
    content = table(["web", "print"] * 10)
    plain, grouped = load_file(content, text="body"), load_file(content, text="body", attribute="source")
    assert (grouped.train.digest, grouped.tests["test"].digest) == (plain.train.digest, plain.tests["test"].digest)
    assert {row.attribute for row in grouped.train.rows} == {"web", "print"}


def test_group_still_keeps_rows_together_and_makes_no_groups(load_file):
    data = load_file(table("abcde" * 4), text="body", group="source")
    trained, tested = ({row.cluster for row in split.rows} for split in (data.train, data.tests["test"]))
    assert (len(trained), len(tested - trained), data.groups("test")) == (4, 1, None)


@pytest.mark.parametrize(
    ("content", "attribute", "message"),
    [
        (table("ab" * 5), "sorce", r"no column 'sorce' for the attribute among \['body', 'label', 'source'\]"),
        (table("abcdefghij") + "odd,bad,k\n", "source", "has 11 values in 21 training rows.*--group"),
        (table(range(101)), "source", "may have up to 100 different values"),
        (table("a" * 10), "source", "is 'a' in all 20 training rows"),
        (table("ab" * 5), "Label", "cannot be both the label and the attribute"),
    ],
    ids=["absent", "nearly unique", "too many", "constant", "label"],
)
def test_a_column_that_makes_no_groups_is_refused(load_file, content, attribute, message):
    with pytest.raises(InputError, match=message):
        load_file(content, text="body", attribute=attribute)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"source"', '["no way"]', "'no way', which no text can match"),
        ('"source"', "[]", "attribute is empty"),
        ('"source"', '"label"', "cannot be both the label and the attribute"),
        ('text = "body"', 'text = "body", evidence = "source"', "Give one or the other"),
        ('train = { text = "body",', 'test.dev.text = "body"\ntrain = {', r"Give text under \[train\] too"),
        ("test.dev.", 'test.dev.claim = "body"\ntest.dev.', r"\[test\.dev\] names the columns of a pair"),
    ],
)
def test_a_wrong_task_file_is_refused(load, old, new, message):
    with pytest.raises(InputError, match=message):
        load(task=TASK.replace(old, new))


@needs_shared_data
def test_real_mnli_has_the_known_negation_groups():
    task = load_task("mnli")
    rows, _ = SetReader(task, SHARED_DATA).read("matched", task.test["matched"])
    counts = sizes(group_rows(rows, task))
    by_label = [(counts[label, "absent"], counts[label, "present"]) for label in task.labels]
    assert by_label == [(3388, 91), (3036, 87), (2709, 504)]
