import gzip
import hashlib
import sys
from types import SimpleNamespace

import pytest

from tasks import InputError
from tasks.sources.folders import open_split
from tasks.spec import Source, SplitSpec
from tests.support import json_lines, town_records

RECORDS = town_records(3)
BODY = json_lines(RECORDS).encode()
REVISION = "a" * 40
HUB = Source(files=("train.jsonl",), hub="someone/towns", revision=REVISION)
HUB_PATH = f"/datasets/someone/towns/resolve/{REVISION}/train.jsonl"


def fetch(*sources, folder=None):
    records, origin = open_split("dev", SplitSpec(sources), [folder] if folder else [])
    return [record.fields for record in records], origin


@pytest.fixture
def pinned(server):
    return Source(("towns/dev.jsonl",), url=f"{server.url}/dev.jsonl", sha256=hashlib.sha256(BODY).hexdigest())


@pytest.fixture
def hub(server, monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
    )
    return server


def test_a_download_is_fetched_once(server, pinned):
    server.files["/dev.jsonl"] = BODY
    assert fetch(pinned) == fetch(pinned) == (RECORDS, "dev.jsonl")
    assert server.asked == ["/dev.jsonl"]


def test_a_cached_download_that_changed_is_fetched_again(server, pinned, cache):
    server.files["/dev.jsonl"] = BODY
    fetch(pinned)
    next(cache.rglob("dev.jsonl")).write_bytes(BODY.replace(b"Ada", b"Eve"))
    assert fetch(pinned)[0] == RECORDS


@pytest.mark.parametrize(
    ("body", "message"),
    [(BODY.splitlines()[0], "fails its checksum"), (b"<html>Sign in</html>", "fails its checksum"), (None, "404")],
)
def test_a_bad_download_is_refused_and_not_kept(server, pinned, cache, monkeypatch, body, message):
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
    server.files.update({"/dev.jsonl": body} if body else {})
    with pytest.raises(InputError, match=f"{message}.*--data-dir"):
        fetch(pinned)
    assert not [path for path in cache.rglob("*") if path.is_file()]


@pytest.mark.parametrize("first", [{}, {"/dev.jsonl": BODY[:20]}], ids=["error", "cut short"])
def test_a_download_that_fails_is_tried_again(server, pinned, monkeypatch, first):
    server.files.update(first)
    recover = SimpleNamespace(sleep=lambda seconds: server.files.update({"/dev.jsonl": BODY}))
    monkeypatch.setattr("pooch.core.time", recover)
    assert fetch(pinned)[0] == RECORDS
    assert len(server.asked) == 2


@pytest.mark.parametrize("terminal", [True, False])
def test_a_download_shows_its_progress_on_a_terminal(server, pinned, monkeypatch, capsys, terminal):
    server.files["/dev.jsonl"] = BODY
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    fetch(pinned)
    assert ("100%" in capsys.readouterr().err) == terminal


def test_a_hub_file_is_fetched_once_at_its_revision(hub):
    hub.files[HUB_PATH] = BODY
    assert fetch(HUB) == fetch(HUB) == (RECORDS, "someone/towns@aaaaaaaa")
    assert hub.asked == [HUB_PATH]


def test_an_error_page_from_the_hub_is_not_kept(hub):
    hub.files[HUB_PATH] = b"<html>Busy</html>"
    with pytest.raises(InputError, match="cut short or an error page"):
        fetch(HUB)
    hub.files[HUB_PATH] = BODY
    assert fetch(HUB)[0] == RECORDS


def test_a_missing_hub_file_names_the_fix(hub):
    with pytest.raises(InputError, match=r"someone/towns.*--data-dir"):
        fetch(HUB)


def test_a_hub_splits_labels_are_mapped_by_name(monkeypatch):
    import datasets

    columns = {"premise": ["a", "b"], "hypothesis": ["c", "d"], "label": [1, -1]}
    dataset = datasets.Dataset.from_dict(columns).cast_column("label", datasets.ClassLabel(names=["no", "yes"]))
    calls = []
    monkeypatch.setattr(datasets, "load_dataset", lambda *given, **named: calls.append((given, named)) or dataset)
    source = Source(hub="someone/nli", revision=REVISION, config="plain", split="test")
    assert [fields["label"] for fields in fetch(source)[0]] == ["yes", None]
    fetch(source)
    assert calls == [(("someone/nli", "plain"), {"split": "test", "revision": REVISION})]


@pytest.mark.parametrize("given", ["data", "data/towns", "data/other"])
def test_a_copy_in_the_folder_or_next_door_saves_the_download(server, pinned, tmp_path, given):
    for name in ("towns", "other"):
        (tmp_path / "data" / name).mkdir(parents=True)
    (tmp_path / "data/towns/dev.jsonl.gz").write_bytes(gzip.compress(BODY))
    assert fetch(pinned, folder=tmp_path / given) == (RECORDS, "dev.jsonl.gz")
    assert not server.asked


def test_a_folder_without_the_file_does_not_fall_back_to_the_hub(hub, tmp_path):
    hub.files[HUB_PATH] = BODY
    with pytest.raises(InputError, match=r"The dev set is not in .*looked for towns/dev\.jsonl"):
        fetch(Source(("towns/dev.jsonl",)), HUB, folder=tmp_path)
    assert not hub.asked


def test_a_copy_of_the_hubs_files_is_read_and_not_taken_for_its_namesake(hub, tmp_path):
    namesake = Source(("train.jsonl",), beside=("paper.jsonl",), note="the other copy")
    (tmp_path / "train.jsonl").write_bytes(BODY)
    assert fetch(namesake, HUB, folder=tmp_path) == (RECORDS, "train.jsonl")
    (tmp_path / "paper.jsonl").write_bytes(BODY)
    assert fetch(namesake, HUB, folder=tmp_path) == (RECORDS, "train.jsonl; the other copy")
    assert not hub.asked


def test_a_namesake_in_another_folder_is_not_taken(tmp_path):
    (tmp_path / "dev.jsonl").write_bytes(BODY)
    with pytest.raises(InputError, match="The dev set is not in"):
        fetch(Source(("shifted/dev.jsonl",)), folder=tmp_path)


@pytest.mark.parametrize("from_hub", [True, False])
def test_a_download_cut_short_in_the_cache_is_named_and_fetched_again(hub, pinned, cache, from_hub):
    hub.files.update({HUB_PATH: BODY, "/dev.jsonl": BODY})
    source, notes = HUB if from_hub else pinned, []
    fetch(source)
    (path,) = cache.rglob("*.jsonl")
    path.write_bytes(BODY.splitlines(keepends=True)[0])
    records, _ = open_split("dev", SplitSpec((source,)), [], notes)
    assert [record.fields for record in records] == RECORDS
    assert notes == [f"The cache entry {path} is damaged, so it is made again."]
