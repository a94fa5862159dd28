"""What `submit` makes of a request, before it talks to a cluster."""

import zipfile

import pytest

from bench.execution.submit.upload import Upload
from bench.request import given_flags, read_keywords, spelled
from tasks import InputError
from tests.support import json_lines, town_records


def request_of(**keywords):
    return read_keywords(keywords)[0]


def test_an_extended_task_and_an_added_test_set_run_from_the_upload_alone(cli, task_file, tmp_path, monkeypatch):
    child, late = tmp_path / "data/more/child.toml", tmp_path / "data/late, new.jsonl"
    child.parent.mkdir()
    child.write_text('extends = "../towns.toml"')
    late.write_text(json_lines(town_records(20, start=200)).replace('"claim"', '"said"'))
    upload = Upload()
    sent = upload.add_request(request_of(task=child, also_test=late, claim="said"))
    with zipfile.ZipFile(upload.write(tmp_path / "request.zip")) as archive:
        archive.extractall(tmp_path / "job", [name for name in archive.namelist() if name.startswith("inputs/")])
    task_file.parent.rename(tmp_path / "gone")
    monkeypatch.chdir(tmp_path / "job")
    result = cli("run", *spelled(given_flags(sent)), "--methods", "bert", "--dry-run")
    assert result.status == 0, result.err


def test_an_added_test_set_may_be_on_the_cluster_but_not_missing(task_file):
    sent = Upload().add_request(request_of(task=task_file, also_test="cluster:/data/late.csv"))
    assert sent.also_test == ("/data/late.csv",)
    with pytest.raises(InputError, match="Cannot read"):
        Upload().add_request(request_of(task=task_file, also_test="missing.csv"))
