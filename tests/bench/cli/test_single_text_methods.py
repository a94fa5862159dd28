"""The methods for groups, on made-up single texts."""

import random

from tests.support import PEOPLE, TOWNS, json_lines, read_csv, run_records

TASK_FILE = """
labels = ["no", "yes"]
attribute = "place"
recipe = { model = "MODEL", epochs = 3, lr = 1e-3, head_lr = 1e-2, batch_size = 50, max_length = 16 }
train = { text = "text", sources = [{ files = ["train.jsonl"] }] }
test.dev = { text = "text", sources = [{ files = ["dev.jsonl"] }] }
"""


def reviews(count, agreement, seed):
    """One word gives the label in 90% of the rows. Another gives the place, which agrees with the label so often."""
    rng = random.Random(seed)
    for index in range(count):
        label = index % 2
        meaning, place = label ^ (rng.random() > 0.9), label ^ (rng.random() > agreement)
        words = [("not", "also")[meaning], ("old", "river")[place], *rng.choices(PEOPLE + TOWNS, k=4)]
        yield {"text": " ".join(words), "label": ("no", "yes")[label], "place": ("land", "water")[place]}


def write_reviews(task_file, encoder_folder, rows):
    (task_file.parent / "train.jsonl").write_text(json_lines(reviews(rows, 0.95, 1)))
    (task_file.parent / "dev.jsonl").write_text(json_lines(reviews(rows // 5, 0.5, 2)))
    task_file.write_text(TASK_FILE.replace("MODEL", str(encoder_folder)))


def test_methods_that_know_the_groups_raise_the_worst_groups_accuracy(run, out, task_file, encoder_folder):
    write_reviews(task_file, encoder_folder, 2000)
    result = run("--methods", "group-dro,group-balance,dfr")
    assert result.status == 0, result.err
    on_dev = (row for row in read_csv(out / "towns/scores.csv") if row["test_set"] == "dev")
    worst = {row["method"]: float(row["worst_group"]) for row in on_dev}
    assert worst["bert"] < 20
    assert min(worst["group-dro"], worst["group-balance"], worst["dfr"]) > 70
    assert [record["steps"] for record in run_records(out).values() if record["name"] == "dfr"] == [0]


def test_on_single_texts_a_method_that_needs_a_pair_says_so(run, task_file, encoder_folder):
    write_reviews(task_file, encoder_folder, 1000)
    planned = run("--methods", "all,extra", "--dry-run").out
    skipped = {line.split()[1] for line in planned.splitlines() if "is skipped. It needs a pair of texts" in line}
    assert skipped == {"crossaug", "cicr-fc", "cicr-sum", "adversarial"}
    assert "poe[bias=words]" in planned
    for flags in (["adversarial"], ["poe", "--bias", "overlap"], ["clever", "--bias", "claim"]):
        assert "cannot run. It needs a pair of texts" in run("--methods", *flags).err
    assert "towns has single texts" in run("--architecture", "kernelgat", "--dry-run").err


def test_without_an_attribute_a_method_that_needs_groups_says_so(run):
    assert "group-dro cannot run. It needs each row's group" in run("--methods", "group-dro").err
