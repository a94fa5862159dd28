import pytest

from tasks import InputError
from tasks.loading import load_task
from tasks.recipe import Recipe
from tasks.spec import builtin_names
from tests.support import TASK_FILE


def test_fever_has_the_papers_recipe_and_its_test_sets():
    task = load_task("fever")
    assert task.recipe == Recipe(
        "google-bert/bert-base-uncased", epochs=3, lr=2e-5, batch_size=32, max_length=128, claim_length=64
    )
    assert task.recipe.head_rate == 2e-5
    assert list(task.test) == ["dev", "symmetric-v1", "symmetric-v2", "adversarial", "fm2", "hard", "hard-encoder"]


def test_only_the_demo_is_synthetic():
    assert [name for name in builtin_names() if load_task(name).synthetic] == ["demo"]


def test_a_task_file_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "towns.toml"
    path.write_text(TASK_FILE)
    clean = load_task(str(path))
    path.write_text(TASK_FILE, encoding="utf-8-sig", newline="\r\n")
    assert load_task(str(path)) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("epochs = 1", "epoch = 1", "Unknown key 'recipe.epoch'. Did you mean 'recipe.epochs'"),
        ("epochs = 1", "epochs = 0", r"In \[recipe\]: epochs must be from 1"),
        ("epochs = 1", 'epochs = "1"', "recipe.epochs must be a whole number"),
        ("lr = 1e-3", "lr = nan", "lr must be above 0"),
        ('labels = ["SUPPORTS", "REFUTES"]', "", "The key 'labels' is missing"),
        ('"REFUTES"]', '"supports"]', "two or more different names"),
        ('refutes = "REFUTES"', 'refutes = "FALSE"', "Unknown label 'FALSE'"),
        ('probe = "dev"', 'probe = "test"', "Unknown test set 'test'"),
        ('["dev.jsonl"]', '["dev.jsonl"], url = "http://127.0.0.1/dev"', "needs its sha256"),
        ('["dev.jsonl"]', '["dev.jsonl"], hub = "a/b"', "needs both hub and revision"),
        ('title = "Towns"', "title = Towns", "not valid UTF-8 TOML.*line 2"),
        pytest.param('"Towns"', "[" * 5000 + "]" * 5000, "nested too deeply", id="nested"),
        ('missed_by_probe = "dev"', 'subset_of = "dev"\ntest.hard.skip_labels = ["NO"]', "Unknown label 'NO'"),
        (
            'probe = "dev"',
            'probe = "dev"\ntest.hard.skip_labels = ["REFUTES"]',
            "skip_labels needs sources or subset_of",
        ),
    ],
)
def test_a_wrong_task_file_is_named_with_its_fault(tmp_path, old, new, message):
    path = tmp_path / "towns.toml"
    path.write_text(TASK_FILE.replace(old, new))
    with pytest.raises(InputError, match=f"towns.toml.*{message}"):
        load_task(str(path))


def test_a_task_cannot_take_the_name_of_a_store_folder(tmp_path):
    (tmp_path / "runs.toml").write_text(TASK_FILE)
    with pytest.raises(InputError, match="cannot be called 'runs'"):
        load_task(str(tmp_path / "runs.toml"))
