import gzip
import json
import zipfile
from dataclasses import replace

import pytest

from tasks import InputError
from tasks.loading import load_task
from tasks.reading.readers import read_records, to_rows
from tests.support import json_lines

FEVER = load_task("fever")
RECORD = {"id": 7, "claim": "Zoë owns a kite.", "evidence": "Zoë flies her kite .", "label": "SUPPORTS"}


@pytest.fixture
def read(tmp_path):
    def rows_of(content, split=FEVER.train, name="rows.jsonl", member=None):
        path = tmp_path / name
        path.write_bytes(json_lines(content).encode() if isinstance(content, list) else content)
        return to_rows(read_records(path, member), split, FEVER)

    return rows_of


@pytest.mark.parametrize(
    "evidence",
    [
        "Zoë flies her kite .",
        ["Zoë flies her kite ."],
        [["Zoë_(flyer)", 3, "Zoë flies her kite ."]],
        [["Zoë (flyer)", "1978", "Zoë flies her kite ."]],
        [["Zoë_(flyer)", "3", "Zoë flies her kite ."]],
        [[["Zoë_(flyer)", "sentence_3", "Zoë flies her kite ."]]],
        [{"article": "Zoë", "Evidence": "Zoë flies her kite ."}],
        [{"section_header": "Life", "text": "Zoë flies her kite ."}],
    ],
)
def test_every_published_shape_of_evidence_gives_the_same_sentences(read, evidence):
    assert read([RECORD | {"evidence": evidence}])[0][0].evidence == ("Zoë flies her kite .",)


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + json.dumps(RECORD, ensure_ascii=False).encode() + b"\r\n\r\n",
        [RECORD | {"id": 7.0}],
        b"\n  \n" + json.dumps(RECORD).encode(),
        [{f" {key.upper()} ": value for key, value in RECORD.items()}],
        [RECORD | {"label": " supports ", "claim": " Zoë owns a kite. ", "id": "7"}],
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, content):
    assert read(content) == read([RECORD])


@pytest.mark.parametrize("evidence", [[["a", "b", "c"]], [["a"], ["b", "c"]], [[["a", "b"]], "c"]])
def test_evidence_sets_lose_no_sentence(read, evidence):
    (row,), _ = read([RECORD | {"evidence": evidence}], replace(FEVER.train, max_sentences=None))
    assert row.evidence == ("a", "b", "c")


def test_gzipped_and_zipped_files_read_like_plain_ones(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "made.zip", "w") as archive:
        archive.writestr("inner/test.jsonl", json_lines([RECORD]))
    assert read((tmp_path / "made.zip").read_bytes(), name="rows.zip", member="inner/test.jsonl") == read([RECORD])
    assert read(gzip.compress(json_lines([RECORD]).encode()), name="rows.jsonl.gz") == read([RECORD])


@pytest.mark.parametrize("text", ["null", "None", "N/A", 'a "bare quote', "two\u2028lines"])
def test_odd_texts_are_texts(read, text):
    (row,), _ = read(json.dumps(RECORD | {"claim": text, "evidence": text}, ensure_ascii=False).encode())
    assert (row.claim, row.evidence) == (text, (text,))


def test_every_dropped_row_is_counted(read):
    changes = [
        {},
        {"label": "-"},
        {"label": -1},
        {"label": "NOT ENOUGH INFO"},
        {"claim": " "},
        {"evidence": ["a", "b"]},
    ]
    rows, dropped = read([RECORD | change for change in changes])
    assert len(rows) == 1
    assert dropped == {
        "without a gold label": 2,
        "labelled NOT ENOUGH INFO": 1,
        "with an empty claim": 1,
        "with 2 or more evidence sentences": 1,
    }


def test_repeated_and_missing_ids_become_unique(read):
    rows, _ = read([RECORD, RECORD, RECORD | {"id": None}])
    assert [row.id for row in rows] == ["7", "7#2", "row3"]


def test_schusters_shape_gives_label_and_weight(read):
    (row,), _ = read([{"id": 1, "claim": "a", "evidence": "b", "gold_label": "REFUTES", "weight": 0.5}])
    assert (row.label, row.weight) == (1, 0.5)


def test_clusters_are_source_ids_claims_or_premises(read):
    records = [RECORD | {"id": "41"}, RECORD | {"id": "410000003", "claim": "Other."}, RECORD | {"id": "410"}]

    def clusters(rule):
        return [row.cluster for row in read(records, replace(FEVER.train, cluster=rule))[0]]

    assert clusters("symmetric") == ["41", "41", "410"]
    assert clusters(None) == ["zoë owns a kite.", "other.", "zoë owns a kite."]
    assert len(set(clusters("evidence"))) == 1


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"<!DOCTYPE html>", "rows.jsonl", "line 1: expected one JSON object per line"),
        (json_lines([RECORD] * 2).encode()[:-9], "rows.jsonl", "line 2: expected one JSON object"),
        (gzip.compress(json_lines([RECORD]).encode())[:-12], "rows.jsonl.gz", "cut short"),
        (json_lines([RECORD]).encode("utf-16"), "rows.jsonl", "not UTF-8"),
        ([RECORD, RECORD | {"label": "TRUE"}], "rows.jsonl", "line 2: the label 'TRUE' is not one of"),
        ([RECORD | {"label": 0}], "rows.jsonl", "the label '0' is not one of"),
        ([{"text": "a", "evidence": "b", "label": "REFUTES"}], "rows.jsonl", "no claim field"),
        ([RECORD | {"evidence": ["Page", 3, "text"]}], "rows.jsonl", "an evidence sentence must be"),
        ([RECORD | {"evidence": [[[1, 2, "Page", 3]]]}], "rows.jsonl", "hold no evidence text"),
        ([RECORD | {"evidence": [{"body": "a"}]}], "rows.jsonl", r"--evidence 'evidence\[\].KEY'"),
        ([RECORD | {"label": ["SUPPORTS", "REFUTES"]}], "rows.jsonl", "the label must be one text"),
    ],
)
def test_a_bad_file_is_named_with_line_and_cause(read, content, name, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(content, name=name)
