"""The built-in tasks, on made-up rows in the shapes of their real files."""

import zipfile
from collections import Counter

import pytest

from tasks import InputError
from tasks.data import load_data, load_tuning_set
from tasks.loading import load_task
from tasks.sources.downloads import cached_paths
from tasks.sources.folders import local_files
from tests.support import SHARED_DATA, json_lines, needs_shared_data, town_records


@pytest.fixture
def fever_folder(tmp_path):
    """The Hub's copy: three labels, and one to three sentences as [page, line, sentence]."""
    records = [
        record | {"evidence": [["Town", line, record["evidence"]] for line in range(1 + record["id"] % 3)]}
        for record in town_records(40)
    ]
    records += [records[0] | {"label": "NOT ENOUGH INFO"}] * 5
    (folder := tmp_path / "fever").mkdir()
    for name in ("train", "valid", "test"):
        (folder / f"{name}.jsonl").write_text(json_lines(records))
    for name in ("generated", "dev", "test"):
        (folder / f"fever_symmetric_{name}.jsonl").write_text(json_lines(town_records(8)))
    return folder


def test_fever3_keeps_the_third_label_and_refuses_a_copy_without_it(fever_folder):
    task = load_task("fever3")
    data = load_data(task, fever_folder.parent)
    assert (task.recipe.lr, list(data.tests)) == (1e-5, ["dev", "symmetric-v1", "symmetric-v2"])
    assert [row.label for row in data.train.rows].count(2) == 5
    papers = [data.tests["dev"].rows[position] for position in data.subsets["dev-papers"].positions]
    assert (len(papers), {(row.label, len(row.evidence)) for row in papers}) == (28, {(1, 1)})
    (fever_folder / "train.jsonl").write_text(json_lines(town_records(40)))
    with pytest.raises(InputError, match=r"labelled NOT ENOUGH INFO\. .*train\.jsonl lacks them"):
        load_data(task, fever_folder, max_train=10)


def test_a_tuning_set_is_read_only_on_request(fever_folder):
    task = load_task("fever3")
    assert task.tuning["symmetric-dev"].contaminates == ("symmetric-v1",)
    assert len(load_tuning_set(task, "symmetric-dev", fever_folder).rows) == 8
    assert fever_folder / "fever_symmetric_dev.jsonl" in local_files(task, fever_folder)
    (fever_folder / "fever_symmetric_dev.jsonl").write_text("not JSON")
    assert "symmetric-dev" not in load_data(task, fever_folder).tests


def test_multi_hop_fever_keeps_rows_with_several_sentences(fever_folder):
    data = load_data(load_task("fever-mh"), fever_folder, max_train=30)
    assert (len(data.train.rows), len(data.whole_train), list(data.subsets)) == (30, 40, ["hard"])
    assert {len(row.evidence) for row in data.train.rows} == {1, 2, 3}


def test_snli_reads_the_premise_first_and_clusters_by_it(tmp_path):
    labels = ["entailment", "neutral", "contradiction", "-"]
    records = [{"pairID": f"p{n}", "sentence1": "A", "sentence2": f"B{n}", "gold_label": labels[n]} for n in range(4)]
    for name in ("train", "test", "test_hard"):
        (tmp_path / f"snli_1.0_{name}.jsonl").write_text(json_lines(records))
    data = load_data(load_task("snli"), tmp_path)
    assert (data.task.first, list(data.tests)) == ("evidence", ["test", "hard"])
    assert [row[:5] for row in data.tests["test"].rows] == [(f"p{n}", f"B{n}", ("A",), n, "a") for n in range(3)]


def test_multifc_merges_six_verdicts_and_reads_snippets(tmp_path):
    with pytest.raises(InputError, match=r"Pass --data-dir .* train\.tsv with the folder snippets"):
        load_data(load_task("multifc"))
    verdicts = ["true", "mostly true", "half-true", "mostly false", "false", "pants on fire!", "full flop"]
    folder = tmp_path / "multi_fc_publicdata"
    (folder / "snippets").mkdir(parents=True)
    lines = [[f"pomt-{n}", f'"Taxes rose {n}', verdict, *["None"] * 10] for n, verdict in enumerate(verdicts)]
    lines[0].append("a tab too many")
    lines[1][3:] = []
    lines[2] += ["two tabs", "too many"]
    for name in ("train", "dev"):
        (folder / f"{name}.tsv").write_text("".join("\t".join(cells) + "\n" for cells in lines))
    (folder / "snippets/pomt-0").write_text('1\tTitle\t"They rose ...\turl\n2\tOther\tThey fell.\turl\n')
    data = load_data(load_task("multifc"), tmp_path)
    assert [row.label for row in data.tests["dev"].rows] == [0, 0, 0, 1, 1, 1]
    assert data.train.rows[0][:3] == ("pomt-0", '"Taxes rose 0', ('"They rose ...', "They fell."))
    assert data.notes[:2] == [
        "train: kept 6 rows and left out 1 with another label.",
        "train: 5 of the 6 rows came with no evidence text.",
    ]
    assert len(local_files(data.task, tmp_path)) == 3


@needs_shared_data
def test_real_snli_has_its_known_sizes():
    data = load_data(load_task("snli"), SHARED_DATA)
    assert [len(split.rows) for split in (data.train, *data.tests.values())] == [19_999, 9824, 3261]


def mnli_lines():
    labels = ["entailment", "neutral", "contradiction", "-"]
    return json_lines(
        {"pairID": f"p{n}", "genre": "oup", "sentence1": "A", "sentence2": f"{label} cue", "gold_label": label}
        for n, label in enumerate(labels)
    )


def test_mnli_reads_the_official_archive_and_hans_as_published(tmp_path):
    with zipfile.ZipFile(tmp_path / "multinli_1.0.zip", "w") as archive:
        for name in ("train", "dev_matched", "dev_mismatched"):
            archive.writestr(f"multinli_1.0/multinli_1.0_{name}.jsonl", mnli_lines())
    (tmp_path / "heuristics_evaluation_set.txt").write_text(
        "gold_label\tsentence1_parse\tsentence1\tsentence2\tpairID\theuristic\n"
        "non-entailment\t(ROOT)\tA saw B .\tB saw A .\tex0\tlexical_overlap\n"
        "entailment\t(ROOT)\tA and B ran .\tB ran .\tex1\tsubsequence\n"
    )
    data = load_data(load_task("mnli"), tmp_path)
    assert (list(data.task.test), data.task.bias) == (["matched", "mismatched", "hard", "hans"], "claim")
    assert data.tests["mismatched"].gold == [0, 1, 2]
    assert data.tests["hans"].rows[0][:4] == ("ex0", "B saw A .", ("A saw B .",), 1)
    assert data.breakdowns("hans")[0].slices == [["lexical_overlap", "non-entailment"], ["subsequence", "entailment"]]
    assert data.breakdowns("matched")[0].slices == [["oup"]]


def test_mnli_is_one_download_and_no_other_file_passes_for_its_sets(tmp_path):
    task = load_task("mnli")
    downloads = [source for split in (task.train, *task.test.values()) for source in split.sources if source.url]
    assert [path.name for path in dict.fromkeys(cached_paths(source)[0] for source in downloads)] == [
        "multinli_1.0.zip",
        "heuristics_evaluation_set.txt",
    ]
    (tmp_path / "hans").mkdir()
    for name in ("train_sample.jsonl", "hans/regenerated_not_official.jsonl"):  # SNLI's sample, and other HANS rows
        (tmp_path / name).write_text(mnli_lines())
    assert local_files(task, tmp_path) == []


@needs_shared_data
def test_real_mnli_has_its_known_sizes():
    data = load_data(load_task("mnli"), SHARED_DATA)
    assert [len(split.rows) for split in (data.train, *data.tests.values())] == [40_000, 9815, 9832, 3000]
    assert len(data.subsets["hard"].positions) == 4573
    assert "a sample of the 30,000" in data.tests["hans"].origin
    assert list(Counter(data.breakdowns("hans")[0].slice_of_row).values()) == [500] * 6


def test_imdb_reads_the_authors_quoted_files(tmp_path):
    for name in ("orig/train", "orig/test", "new/test"):
        (path := tmp_path / f"sentiment/{name}.tsv").parent.mkdir(parents=True, exist_ok=True)
        path.write_text('Sentiment\tText\nNegative\t"A ""film"".<br />No."\nPositive\tFine.\n')
    data = load_data(load_task("imdb"), tmp_path)
    assert (data.task.single_text, data.task.bias, list(data.tests)) == (True, "words", ["original", "revised"])
    assert [row[1:4] for row in data.tests["revised"].rows] == [('A "film".<br />No.', (), 0), ("Fine.", (), 1)]


@needs_shared_data
def test_real_imdb_has_its_known_sizes_and_a_sample_keeps_each_review_with_its_revision():
    data = load_data(load_task("imdb"), SHARED_DATA, max_test=50)
    original, revised = ({row.id: row.label for row in split.rows} for split in data.tests.values())
    assert (len(data.train.rows), len(original)) == (1707, 50)
    assert revised == {name: 1 - label for name, label in original.items()}
    assert all(split.origin.startswith("sampled from 488") for split in data.tests.values())


def test_qqp_reads_the_hubs_numbered_labels_and_is_tested_on_paws(tmp_path):
    from pyarrow import parquet, table

    glue = {"question1": ["A?", "B?"], "question2": ["C?", "D?"], "label": [0, 1], "idx": [7, 8]}
    paws = {"id": [1, 2], "sentence1": ["E", "F"], "sentence2": ["G", "H"], "label": [1, 0]}
    for name, columns in (("qqp/train", glue), ("qqp/validation", glue), ("labeled_final/test", paws)):
        (path := tmp_path / f"{name}-00000-of-00001.parquet").parent.mkdir(exist_ok=True)
        parquet.write_table(table(columns), path)
    data = load_data(load_task("qqp"), tmp_path)
    assert data.tests["dev"].rows[1][:4] == ("8", "D?", ("B?",), data.task.labels.index("duplicate"))
    assert data.tests["paws"].rows[0][:4] == ("1", "G", ("E",), 1)
