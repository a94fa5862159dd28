import csv
import random
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from tasks import InputError
from tasks.data import SetReader, load_data
from tasks.loading import load_task
from tasks.own_data import read_unlabelled, task_name
from tasks.sources.folders import local_files
from tasks.spec import Columns
from tests.support import TASK_FILE, town_records

RECORDS = [record | {"site": f"site {record['id'] % 10}"} for record in town_records(200)]


@pytest.fixture
def save(tmp_path):
    def saved(records, name="towns.csv"):
        with (tmp_path / name).open("w", newline="") as file:
            writer = csv.DictWriter(file, list(records[0]))
            writer.writeheader()
            writer.writerows(records)
        return str(tmp_path / name)

    return saved


def labelled(labels):
    return [RECORDS[0] | {"claim": f"claim {number}", "label": label} for number, label in enumerate(labels)]


def test_a_single_file_is_split_by_claim_and_gets_a_hard_set(save):
    task = load_task(save(RECORDS))
    data = load_data(task)
    train, test = data.train.rows, data.tests["test"].rows
    assert (task.name, task.labels, task.supports, task.refutes) == (
        "towns",
        ("REFUTES", "SUPPORTS"),
        *task.labels[::-1],
    )
    assert sorted(int(row.id) for row in [*train, *test]) == list(range(200))
    assert 35 <= len(test) <= 45
    assert not {row.claim for row in train} & {row.claim for row in test}
    misleading = [index for index, row in enumerate(test) if ("only" in row.claim) == row.label]
    assert data.subsets["hard"].positions == misleading


def test_the_split_does_not_depend_on_the_order_or_spelling_of_rows(save):
    def held(records):
        return {row.id for row in load_data(load_task(save(records))).tests["test"].rows}

    respelled = [r | {"claim": r["claim"].upper() + "." * (r["id"] % 2), "label": r["label"].title()} for r in RECORDS]
    assert held(random.Random(0).sample(respelled, 200)) == held(RECORDS)


def test_a_group_stays_on_one_side(save):
    data = load_data(load_task(save(RECORDS), Columns(group="Site")))
    train, test = ({int(row.id) % 10 for row in split.rows} for split in (data.train, data.tests["test"]))
    assert (len(train), len(test)) == (8, 2)
    with pytest.raises(InputError, match="all of its rows have the same site"):
        load_data(load_task(save([record | {"site": "one"} for record in RECORDS]), Columns(group="site")))


def test_every_one_of_many_labels_is_on_both_sides(save):
    data = load_data(load_task(save(labelled(list(range(12)) * 5))))
    assert data.task.labels == tuple(map(str, range(12)))
    assert Counter(row.label for row in data.tests["test"].rows) == dict.fromkeys(range(12), 1)


def test_unusual_columns_are_asked_for_and_then_read(save):
    path = save([{"Text": r["claim"], "Source": r["evidence"], "Truth": r["label"]} for r in RECORDS])
    with pytest.raises(InputError, match=r"line 2: the columns 'text' and 'source' both hold texts.*--claim"):
        load_task(path)
    with pytest.raises(InputError, match="'text' cannot be both the claim and the evidence"):
        load_task(path, Columns("text", "text", "truth"))
    named = load_data(load_task(path, Columns("text", "SOURCE", "Truth")))
    assert named.train.digest == load_data(load_task(save(RECORDS))).train.digest
    with pytest.raises(InputError, match="--label is for a bare data file"):
        load_task("fever", Columns(label="truth"))


def reviews(**more):
    return [{"text": r["claim"], "label": r["label"], **{k: v(r) for k, v in more.items()}} for r in RECORDS]


@pytest.mark.parametrize("question", ["Where is town {}?", "第{}个城镇在哪里"])
def test_a_pair_is_read_as_single_texts_only_when_told(save, question):
    path = save(reviews(question=lambda r: question.format(r["id"])))
    with pytest.raises(InputError, match="'text' and 'question' both hold texts"):
        load_task(path)
    assert load_task(path, Columns(text="text")).single_text


def test_names_dates_addresses_and_constants_are_no_second_text(save):
    others = ["Ann Lee{}", "Tue Feb 24 11:35:52 PST 2{}", "https://example.org/a/b/{}", "Rate this short text"]
    path = save(reviews(**{f"c{n}": lambda r, cell=cell: cell.format(r["id"]) for n, cell in enumerate(others)}))
    assert load_task(path).single_text


def test_a_missing_label_column_is_named(save):
    with pytest.raises(InputError, match=r"no label field.*'sentiment'.*--label NAME"):
        load_task(save([{"text": r["claim"], "sentiment": r["label"]} for r in RECORDS]))


@pytest.mark.parametrize("line", ["c{id}\t{label}\tshort{id}\n", "{claim} or {id},{evidence} {id}\n"])
def test_a_missing_header_is_named(tmp_path, line):
    (path := tmp_path / "bare.txt").write_text("".join(line.format(**record) for record in RECORDS))
    with pytest.raises(InputError, match=r"line 1: the table seems to have no header.*columns ="):
        load_task(str(path))


@pytest.mark.parametrize("labels", [["yes", "no"], ["True", "False"]])
def test_yes_and_true_do_not_tell_which_label_supports(save, labels):
    task = load_task(save(labelled(labels * 5)))
    assert (task.supports, task.refutes) == (None, None)


@pytest.mark.parametrize("role", ["label", "attribute"])
@pytest.mark.parametrize(
    "shares", [[0, 0.49, 0.5, 1, ""], ["0,0", "0,05", "0,5", "0,83", "NA"], ["0%", "49%", "50%", "83.5%", "-"]]
)
def test_shares_need_a_threshold(save, role, shares):
    path = save([record | {"Rude": shares[record["id"] % 5]} for record in RECORDS])
    with pytest.raises(InputError, match=f"'rude' holds scores or shares.*--{role} 'rude>=0.5'"):
        SetReader(load_task(path, Columns(**{role: "rude"})), None).read_train()
    rows, _ = SetReader(load_task(path, Columns(**{role: "Rude >= 0.5"})), None).read_train()
    expected = {"label": [0, 0, 1, 1, 0], "attribute": ["0", "0", "1", "1", "(empty)"]}
    assert [getattr(row, role) for row in rows[:5]] == expected[role]


def test_many_scores_get_the_same_advice_and_a_threshold_takes_only_plain_numbers(save):
    with pytest.raises(InputError, match="Give a threshold"):
        load_task(save(labelled([number / 2000 for number in range(2000)])))
    for value in ("high", "1,200"):
        with pytest.raises(InputError, match=f"line 4: a threshold needs a plain number.*{value}"):
            load_task(save(labelled([0, 900, value])), Columns(label="label>=500"))


@pytest.mark.parametrize("role", ["claim", "evidence"])
@pytest.mark.parametrize("cell", ["[1, {}]", "{}", "3;{}"])
def test_a_column_of_numbers_is_no_text(save, role, cell):
    path = save([record | {role: cell.format(record["id"]) if record["id"] % 3 else "NA"} for record in RECORDS])
    for read in (lambda: load_data(load_task(path)), lambda: read_unlabelled(Path(path))):
        with pytest.raises(InputError, match=f"towns.csv: the {role} holds numbers and no text"):
            read()


def test_a_saved_folder_is_read_with_its_splits_and_label_names(tmp_path, monkeypatch):
    import datasets

    rows = datasets.Dataset.from_list(RECORDS).class_encode_column("label")
    parts = {"train": rows.select(range(150)), "dev": rows.select(range(150, 200))}
    datasets.DatasetDict(parts).save_to_disk(tmp_path / "towns.v2", num_shards={"train": 2, "dev": 1})
    monkeypatch.chdir(tmp_path)
    data = load_data(load_task("towns.v2"))
    assert (data.task.name, data.task.labels) == (task_name("towns.v2/"), ("REFUTES", "SUPPORTS"))
    read = [(row.claim, data.task.labels[row.label]) for row in [*data.whole_train, *data.rows_of("dev")]]
    assert read[:150] == [(record["claim"], record["label"]) for record in RECORDS[:150]]
    assert tmp_path / "towns.v2/dev/state.json" in local_files(data.task)
    assert "dev" in load_task("towns.v2/train", also_test=["towns.v2/dev"]).test
    with pytest.raises(InputError, match="holds several splits"):
        load_task("towns.v2/train", also_test=["towns.v2"])
    with pytest.raises(InputError, match="is a folder, and save_to_disk did not write it"):
        load_task(str(tmp_path))
    (tmp_path / "towns.v2/dev/state.json").unlink()
    with pytest.raises(InputError, match="is not as save_to_disk wrote it"):
        load_task("towns.v2")


def test_a_choice_between_usual_columns_and_every_dropped_row_are_reported(save):
    records = [record | {"context": "c"} for record in RECORDS]
    records[3]["claim"], records[5]["label"], records[7]["evidence"] = " ", "", ""
    notes = "\n".join(load_data(load_task(save(records))).notes)
    assert "The evidence is read from the column 'evidence', not 'context'" in notes
    assert "kept 198 rows and left out 1 with an empty claim (first at " in notes
    for part in ("towns.csv, line 5), 1 without a gold label", "line 7)", "no evidence text", "line 9)"):
        assert part in notes


@pytest.mark.parametrize(
    ("labels", "found"),
    [
        (["yes", " Yes", "yes.", "NO", "no", "NO"], ("NO", "Yes")),
        (["1", "1.0", "0", "0.0"], ("0", "1")),
        (["-1", "1"], ("-1", "1")),
        (["-1", "0", "1", "2", "-"], ("0", "1", "2")),
        (["entailment"] * 90 + ["not_entailment"] * 9, ("entailment", "not_entailment")),
    ],
)
def test_labels_are_found_in_any_spelling(save, labels, found):
    assert load_task(save(labelled(labels))).labels == found


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["true"] * 5, "only one class, 'true'"),
        ([""] * 5, "no row has both a claim and a label"),
        (["refutes", "supports"] * 20 + ["suports"] * 2, "line 42: the label 'suports' .* Did you mean 'supports'"),
        (["refutes", "supports"] * 20 + ["ask Bo"], "line 42: the label 'ask Bo' is on only 1 of 41 rows"),
        ([0, 1] * 6 + [6], "line 14: the label '6' is on only 1 of 13 rows"),
        (["0", "-1", "1"], "line 3: -1 may be a class"),
        (range(2000), "line 1002: more than the limit of 1,000 different labels"),
    ],
)
def test_doubtful_labels_are_refused_before_training(save, labels, message):
    with pytest.raises(InputError, match=message):
        load_task(save(labelled(labels)))


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("Runs.csv", "Runs-data"),
        ("cicr.csv", "cicr-data"),
        ("fever.csv", "fever-data"),
        ("imdb.csv", "imdb"),
        ("..a b.CSV", "a-b"),
    ],
)
def test_a_files_tables_get_a_folder_of_their_own(save, file, name):
    assert load_task(save(RECORDS, file)).name == name


def test_a_task_file_can_hold_out_its_test_set_and_lists_its_files(save, tmp_path):
    path = tmp_path / "mine.toml"
    text = TASK_FILE.replace("train.jsonl", "towns.csv").replace(
        'sources = [{ files = ["dev.jsonl"] }]', "held_out = 0.5"
    )
    path.write_text(text)
    save(RECORDS)
    assert 90 <= len(load_data(load_task(str(path))).tests["dev"].rows) <= 110
    assert local_files(load_task(str(path))) == [path, tmp_path / "towns.csv"]


def test_a_hub_data_set_is_pinned_and_then_needs_no_network(monkeypatch):
    import datasets
    import huggingface_hub

    def load_dataset(hub, config, split, revision):
        assert (hub, config, revision) == ("someone/towns", "small", "c" * 40)
        records = RECORDS[:150] if split == "train" else RECORDS[150:]
        columns = {
            "premise": [r["evidence"] for r in records],
            "hypothesis": [r["claim"] for r in records],
            "label": [-1 if split == "test" else int(r["label"] == "REFUTES") for r in records],
        }
        names = datasets.ClassLabel(names=["entailment", "contradiction"])
        return datasets.Dataset.from_dict(columns).cast_column("label", names)

    monkeypatch.setattr(huggingface_hub.HfApi, "dataset_info", lambda *_, **__: SimpleNamespace(sha="c" * 40))
    monkeypatch.setattr(datasets, "get_dataset_split_names", lambda *_, **__: ["train", "validation", "test"])
    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    data = load_data(load_task("hf:someone/towns:small"))
    assert (data.task.name, data.task.first, data.task.refutes) == ("someone-towns-small", "evidence", "contradiction")
    assert (len(data.train.rows), list(data.tests), list(data.subsets)) == (150, ["validation"], ["hard"])
    assert "test: left out, because someone/towns does not publish its labels." in data.notes

    monkeypatch.setattr(huggingface_hub.HfApi, "dataset_info", None)
    monkeypatch.setattr(datasets, "load_dataset", None)
    assert load_data(load_task("hf:someone/towns:small")) == data
    with pytest.raises(InputError, match="Cannot look up the Hugging Face data set someone/else"):
        load_task("hf:someone/else")


def test_a_spreadsheet_runs_into_a_table(save, cli, encoder_folder, out):
    flags = ["--methods", "bert", "--seeds", 1, "--epochs", 1, "--executor", "inline", "--model", encoder_folder]
    result = cli("run", "--task", save(RECORDS), "--out", out, *flags)
    assert result.status == 0, result.err
    assert "bert,hard,1," in (out / "towns/scores.csv").read_text()
