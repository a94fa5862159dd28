import socket

import nltk
import pytest


@pytest.fixture(autouse=True)
def no_connection(monkeypatch, tmp_path):
    tried = []

    def refuse(*arguments, **options):
        tried.append(arguments)
        raise OSError("no network in this test")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(nltk.data, "path", [])
    yield
    assert not tried


@pytest.mark.parametrize("command", ["run", "tune"])
def test_a_missing_encoder_and_every_missing_set_are_listed(cli, out, command):
    result = cli(command, "--task", "fever", "--methods", "poe", "--model", "some/encoder", "--out", out, "--dry-run")
    assert result.status == 0, result.err
    plan, _, fetched = result.out.partition("Would fetch:")
    assert "poe" in plan
    for thing in ("the model some/encoder", "the train set", "the dev set", "the symmetric-v1 set"):
        assert fetched.count(f"{thing} from") == 1


def test_a_data_set_on_the_hub_is_not_looked_up(cli, out):
    result = cli("run", "--task", "hf:some/claims", "--out", out, "--dry-run")
    assert (result.status, "the Hugging Face data set some/claims" in result.out) == (0, True)


def test_methods_that_would_fetch_something_are_planned(run, task_file):
    task_file.write_text(task_file.read_text().replace("thesaurus =", "#").replace("stand_ins =", "#"))
    result = run("--methods", "eda,crossaug", "--dry-run")
    assert result.status == 0, result.err
    assert "Would run: 4 trainings and 2 generations" in result.out
    assert "WordNet from https://" in result.out
    assert "the model minwhoo/" in result.out


def test_a_mistyped_folder_is_an_error_and_not_a_download(run, tmp_path):
    assert run("--model", tmp_path / "no/such/folder", "--dry-run").status == 2


def test_a_model_whose_weights_are_not_cached_is_planned_and_listed(run, tmp_path):
    for name, text in {"refs/main": "a" * 40, f"snapshots/{'a' * 40}/config.json": "{}"}.items():
        (path := tmp_path / "hub/models--some--encoder" / name).parent.mkdir(parents=True)
        path.write_text(text)
    listed = run("--model", "some/encoder", "--methods", "bert", "--dry-run").out
    assert "Would run: 2 trainings" in listed
    assert "Would fetch:\n  the model some/encoder" in listed
