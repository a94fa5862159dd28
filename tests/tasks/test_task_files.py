"""Task files that extend others."""

from dataclasses import replace

import pytest

from tasks import InputError
from tasks.data import SetReader, load_data
from tasks.loading import load_task
from tasks.sources.folders import local_files
from tests.support import json_lines, town_records, write_task

LATE = 'test.late.sources = [{ files = ["dev.jsonl"] }]'


@pytest.fixture
def towns(tmp_path):
    return write_task(tmp_path / "data", "no-encoder")


@pytest.fixture
def extend(tmp_path):
    def load(parent, *lines, name="mine"):
        (tmp_path / f"{name}.toml").write_text("\n".join([f'extends = "{parent}"', *lines]))
        return load_task(str(tmp_path / f"{name}.toml"))

    return load


def test_only_what_is_given_differs(extend):
    fever, task = load_task("fever"), extend("fever", "recipe.epochs = 1", "test.dev.slices = ['label']", LATE)
    assert task.recipe == replace(fever.recipe, epochs=1)
    assert (task.name, task.title, task.labels, list(task.test)) == ("mine", "", fever.labels, [*fever.test, "late"])
    assert replace(task.test["dev"], home=None) == replace(fever.test["dev"], slices=("label",))


def test_false_removes_a_set_or_a_key(extend):
    task = extend("mnli", "attribute = false", "test.hans = false", "test.matched.slices = false")
    assert (task.attribute, list(task.test)) == (None, ["matched", "mismatched", "hard"])
    assert task.test["matched"].slices == ()


def test_a_set_with_other_sources_inherits_nothing(extend):
    split = extend("fever", 'test.fm2.sources = [{ files = ["mine.csv"] }]').test["fm2"]
    assert (split.claim, [source.files for source in split.sources]) == (None, [("mine.csv",)])


def test_each_file_is_found_beside_the_task_file_that_names_it(extend, towns, tmp_path):
    (tmp_path / "dev.jsonl").write_text(json_lines(town_records(3, start=80)))
    extend("data/towns.toml", LATE, name="middle")
    parent, data = load_data(load_task(str(towns))), load_data(extend("middle.toml"))
    assert (data.train, data.tests["dev"], len(data.tests["late"].rows)) == (parent.train, parent.tests["dev"], 3)
    names = ["mine.toml", "middle.toml", "data/towns.toml", "data/train.jsonl", "data/dev.jsonl", "dev.jsonl"]
    assert local_files(data.task) == [tmp_path / name for name in names]


def test_a_built_in_tasks_files_are_found_under_its_own_folder(extend, tmp_path):
    (tmp_path / "all/fever").mkdir(parents=True)
    for name, count in (("all/fever/fever.train.jsonl", 9), ("all/dev.jsonl", 5), ("dev.jsonl", 3)):
        (tmp_path / name).write_text(json_lines(town_records(count)))
    reader = SetReader(task := extend("fever", LATE), tmp_path / "all")
    assert (len(reader.read_train()[0]), len(reader.read("late", task.test["late"])[0]), reader.notes) == (9, 3, [])


def test_an_inherited_bias_model_lies_beside_the_file_that_names_it(extend, towns):
    towns.write_text('bias = "cue.py"\n' + towns.read_text())
    assert extend("data/towns.toml").bias == str(towns.parent / "cue.py")


def test_a_new_set_of_single_texts_has_the_training_sets_column(extend):
    task = extend("imdb", LATE)
    assert (task.single_text, task.bias, task.test["late"].text) == (True, "words", "text")


@pytest.mark.parametrize(
    ("parent", "line", "message"),
    [
        ("FEVER", "", r"mine\.toml: Unknown task to extend 'FEVER'\. Did you mean 'fever'"),
        ("absent.toml", "", r"mine\.toml: Cannot read the task file .*absent\.toml"),
        ("mine.toml", "", r"mine\.toml: extends goes in a circle"),
        ("other.toml", "", r"mine\.toml: .*other\.toml: extends goes in a circle, back to .*mine\.toml"),
        ("fever", "test.dev = false", r"mine\.toml: Unknown test set 'dev'"),
        ("fever", "test.fm3 = false", r"mine\.toml: test\.fm3 must be a table"),
        ("fever", 'extend = "snli"', "Did you mean 'extends'"),
        ("fever", 'claim = "said"', r"Put it under \[train\] or \[test\.NAME\]"),
    ],
)
def test_a_fault_is_named_with_the_files_that_lead_to_it(extend, tmp_path, parent, line, message):
    (tmp_path / "other.toml").write_text('extends = "./mine.toml"')
    with pytest.raises(InputError, match=message):
        extend(parent, line)


def test_a_long_chain_is_refused(tmp_path):
    for number in range(25):
        (tmp_path / f"{number}.toml").write_text(f'extends = "{number + 1}.toml"')
    with pytest.raises(InputError, match="more than the limit of 20 files"):
        load_task(str(tmp_path / "0.toml"))
