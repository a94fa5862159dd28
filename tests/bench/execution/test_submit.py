"""What `submit` sends, and the requests that need no cluster to be refused."""

import base64
import io
import os
import shutil
import zipfile
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from bench.execution.submit import jobs_server, on_head
from tests.bench.execution.loopback_cluster import free_port
from tests.support import ROOT, read_csv, town_records, with_defaults, write_task


@pytest.fixture
def sent(cli, monkeypatch, tmp_path):
    """Submit to a server that unpacks the request into tmp_path/job and runs nothing."""

    def call(*flags):
        request = SimpleNamespace()

        def submit(upload, arguments, out, with_tuning):
            zipfile.ZipFile(upload.write(tmp_path / "request.zip")).extractall(tmp_path / "job")
            vars(request).update(arguments=arguments, place=out, with_tuning=with_tuning)
            return "job"

        server = SimpleNamespace(submit=submit, out=lambda job: request.place)
        monkeypatch.setattr(jobs_server, "jobs_server", lambda address: nullcontext(server))
        return SimpleNamespace(**vars(cli("submit", "--address", "head", "--no-wait", *flags)), **vars(request))

    return call


def test_the_upload_alone_runs_the_request(sent, cli, tmp_path, encoder_folder, monkeypatch, out, registry):
    mine = tmp_path / "my, files"
    write_task(mine / "data", "nowhere")
    shutil.copytree(encoder_folder, mine / "encoder")
    (mine / "data/private.txt").write_text("not for the cluster")
    (mine / "m.py").write_text("from methods import Method, register\n@register('mine')\nclass Mine(Method): pass\n")
    monkeypatch.chdir(mine)
    flags = "--task", "data/towns.toml,demo", "--model", "encoder", "--methods", "m.py", "--methods", "poe"
    request = sent(*flags, "--set", "poe.alpha=0.5", "--seeds=1", "--max-train", 40, "--executor", "inline")
    assert (request.status, request.place) == (0, "~/debias-bench/results")
    assert not list((tmp_path / "job").rglob("private.txt"))
    assert (tmp_path / "job/tasks/builtin/demo.toml").is_file()

    monkeypatch.chdir(tmp_path / "job")
    shutil.rmtree(mine)
    assert "Would run: 4 trainings" in cli("run", *request.arguments, "--dry-run", "--out", out).out


def test_a_data_file_and_its_columns_are_sent(sent, cli, tmp_path, encoder_folder, monkeypatch, out):
    lines = [f"{record['claim']} {record['id']},{record['evidence']},{record['label']}" for record in town_records(60)]
    (tmp_path / "own.csv").write_text("\n".join(["said; $x,seen,-verdict", *lines]))
    columns = "--claim", "said; $x", "--evidence", "seen", "--label=-verdict"
    request = sent("--task", tmp_path / "own.csv", *columns, "--model", encoder_folder, "--methods", "bert")
    (tmp_path / "own.csv").unlink()
    monkeypatch.chdir(tmp_path / "job")
    assert cli("run", *request.arguments, "--seeds", 1, "--executor", "inline", "--out", out).status == 0
    assert read_csv(out / "own/scores.csv")


def test_paths_on_the_cluster_and_switches_pass_as_they_are(sent, tmp_path):
    flags = "--suite", "clever", "--data-dir", "cluster:/mnt/data", "--model", "cluster:~/bert", "--keep-weights"
    request = sent(*flags, "--out", "/mnt/results")
    assert sorted(request.arguments) == [
        "--data-dir=/mnt/data",
        "--keep-weights",
        "--model=~/bert",
        "--precision=fp32",
        "--suite=clever",
    ]
    assert request.place == "/mnt/results"
    assert not (tmp_path / "job/inputs").exists()


def test_tuned_choices_travel_to_the_results_folder_on_the_head(sent, tmp_path, out, monkeypatch):
    (out / "runs/tuning/demo").mkdir(parents=True)
    (out / "runs/tuning/demo/poe-1.json").write_text("{}")
    assert not sent("--out", out).with_tuning
    assert sent("--out", out, "--tuned").with_tuning
    monkeypatch.chdir(tmp_path / "job")
    on_head.adopt_tuning(tmp_path / "head")
    assert (tmp_path / "head/runs/tuning/demo/poe-1.json").is_file()


def test_an_upload_past_the_limit_is_refused_with_the_way_around_it(sent, encoder_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("bench.execution.submit.upload._MOST_BYTES", 4 * 2**20)
    large = shutil.copytree(encoder_folder, tmp_path / "large")
    (large / "model.safetensors").write_bytes(os.urandom(5 * 2**20))
    result = sent("--model", large)
    assert result.status == 2
    assert f"the largest is {large}/model.safetensors" in result.err
    assert "--model cluster:/PATH" in result.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--sedes", 2], "--sedes"),
        (["--seeds", 0], "--seeds"),
        (["--task", "fevr"], "Did you mean 'fever'?"),
        (["--methods", "absent.py"], "Cannot read the method file absent.py"),
        (["--data-dir", ROOT / "absent"], "write cluster:/PATH"),
        (["--data-dir", "cluster:data"], "must start with / or ~"),
        (["--stop", "job", "--seeds", 2], "--stop is about a job that exists"),
    ],
)
def test_a_wrong_request_is_not_sent(sent, flags, message):
    result = sent(*flags)
    assert (result.status, len(result.err.splitlines())) == (2, 1)
    assert message in result.err
    assert not hasattr(result, "arguments")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--address", "http://127.0.0.1:PORT"], "use the submit command"),
        (["--address", "local"], "--address takes auto or the head's HOST:PORT"),
        (["--address", "127.0.0.1:PORT"], "No Ray cluster answers at"),
        (["--address", "127.0.0.1:PORT", "--executor", "inline"], "--address needs Ray"),
        (["--runs-per-gpu", "2", "--executor", "inline"], "--runs-per-gpu needs Ray"),
    ],
)
def test_run_refuses_an_address_that_it_cannot_join(run, flags, message):
    flags = [flag.replace("PORT", str(free_port())) for flag in flags]
    result = run("--methods", "bert", *with_defaults(flags, executor="ray"))
    assert (result.status, len(result.err.splitlines())) == (2, 1)
    assert message in result.err


def test_submit_says_when_the_address_is_no_jobs_server(spawn, server):
    command = spawn("submit", "--address", server.url, env={"RAY_AUTH_TOKEN": "0" * 64})
    assert command.status() == 2
    assert command.output.startswith(f"Error: No Jobs server answers at {server.url}.")


def test_a_suites_tables_come_back_too_and_an_exported_model_does_not(out, capsys):
    for name in ("runs/scores/fever/p/protocol.json", "fever/table.tex", "fever/models/poe/model", "clever/fever.tex"):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text("")
    on_head.tables(out)
    packed = base64.b64decode(capsys.readouterr().out.removeprefix(on_head.TABLES_MARK))
    assert sorted(zipfile.ZipFile(io.BytesIO(packed)).namelist()) == ["clever/fever.tex", "fever/table.tex"]


def test_a_plug_ins_helpers_are_sent_and_its_other_neighbours_are_not(sent, tmp_path):
    (tmp_path / "mine/parts").mkdir(parents=True)
    for name, text in {
        "m.py": "import near",
        "near.py": "from parts import far",
        "parts/far.py": "",
        "x.py": "",
    }.items():
        (tmp_path / "mine" / name).write_text(text)
    assert sent("--methods", tmp_path / "mine/m.py").status == 0
    copy = tmp_path / f"job/inputs{tmp_path}/mine"
    assert {path.relative_to(copy).as_posix() for path in copy.rglob("*.py")} == {"m.py", "near.py", "parts/far.py"}
