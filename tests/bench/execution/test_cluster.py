"""One real cluster on loopback: a head with a Jobs server, and two nodes that cannot see the user's files."""

import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.bench.execution import loopback_cluster
from tests.bench.execution.processes import Gate, kill_tree, stored_logits, tree
from tests.support import ROOT, read_csv, run_records, write_task

pytestmark = pytest.mark.xdist_group("cluster")


def hiding(folder):
    """A prefix for a command to which the folder looks empty. Without the right to mount, none."""
    prefix = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs hidden "$0" && exec "$@"', folder]
    allowed = shutil.which("unshare") and not subprocess.run([*prefix, "true"], capture_output=True).returncode
    return prefix if allowed else []


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, encoder_folder):
    private = tmp_path_factory.mktemp("private")
    task = write_task(private / "data", shutil.copytree(encoder_folder, private / "tiny-bert"))
    with tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        home = Path(folder)
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        client = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "HOME": folder}
        client |= {"RAY_AUTH_TOKEN": secrets.token_hex(32), "RAY_TMPDIR": folder}
        client["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        own = {"DEBIAS_BENCH_CACHE": str(home / "cache"), "HF_HUB_OFFLINE": "1", "PYTHONPATH": ""}
        own |= {"RAY_USAGE_STATS_REPORT_URL": "", "RAY_worker_niceness": "0"}
        with subprocess.Popen(
            [*hiding(private), sys.executable, "-P", loopback_cluster.__file__],
            cwd=home,
            env=os.environ | client | own,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:

            def add_node(**resources):
                cache = {"DEBIAS_BENCH_CACHE": tempfile.mkdtemp(prefix="node-", dir=home)}
                print(json.dumps({"env_vars": cache, **resources}), file=process.stdin, flush=True)
                return int(process.stdout.readline())

            try:
                address, url = json.loads(process.stdout.readline())
                yield SimpleNamespace(
                    pid=process.pid,
                    address=address,
                    url=url,
                    env=client,
                    home=home,
                    task=task,
                    add_node=add_node,
                    nodes=[],
                )
            finally:
                process.stdin.close()
                started = psutil.Process(process.pid).children(recursive=True)
                for straggler in psutil.wait_procs(started, timeout=15)[1]:
                    kill_tree(straggler.pid)


@pytest.fixture
def two_nodes(cluster):
    while len(cluster.nodes) < 2:
        cluster.nodes.append(cluster.add_node(num_cpus=1))
    return cluster.nodes


@pytest.fixture
def gate(cluster, tmp_path):
    return Gate(tmp_path / "gate", cluster.task.with_name("gated.py"))


@pytest.fixture
def joined(spawn, cluster, out, tmp_path):
    (tmp_path / "tasks.py").write_text("raise SystemExit('the user module was imported')")
    command = "run", "--address", cluster.address, "--task", cluster.task, "--out", out
    return lambda *more, env=None: spawn(*command, *more, env=cluster.env | (env or {}))


@pytest.fixture
def submit(spawn, cluster):
    return lambda *more, env=None: spawn("submit", "--address", cluster.url, *more, env=cluster.env | (env or {}))


def said(command, status=0):
    assert command.status() == status, command.output
    return command.output


def test_a_request_that_no_node_can_satisfy_is_refused(joined):
    refusal = said(joined("--runs-per-gpu", 2), 2)
    assert "Error: --runs-per-gpu 2 needs a GPU, and no node of the cluster has or can get one." in refusal


def test_the_cluster_listens_and_talks_on_loopback_only(cluster, two_nodes):
    """A look at its sockets. Under strace, as in test_ray.py, so many processes are several times slower."""
    own = {process.pid for process in tree(cluster.pid)}
    ends = [end for one in psutil.net_connections() if one.pid in own for end in (one.laddr, one.raddr) if end]
    assert ends
    assert {end.ip for end in ends} <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_a_wrong_token_gets_one_line_and_is_not_shown(joined, submit):
    wrong = {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
    for command in (joined(env=wrong), submit(env=wrong)):
        output = said(command, 2)
        assert "refused this machine's token" in output.splitlines()[-1]
        assert wrong["RAY_AUTH_TOKEN"] not in output
        assert "Traceback" not in output


def test_a_job_outlives_its_client_is_stopped_and_resumed_and_gives_the_inline_scores(
    cluster, two_nodes, submit, gate, run, out, registry, tmp_path
):
    request = "--task", cluster.task, "--methods", f"eda,poe-temps,{gate.file}", "--seeds", 2, "--set", "eda.n_aug=2"
    request += "--data-dir", cluster.task.parent
    (wordnet := cluster.task.with_name("nltk_data") / "corpora/wordnet.zip").parent.mkdir(parents=True)
    wordnet.write_bytes(b"carried, and never read: the task has its own thesaurus")
    client = submit(*request, "--out", "a folder; $HOME")
    client.says("Running entrypoint")
    job = re.search(r"--follow (\S+)", client.output)[1]
    os.kill(client.pid, signal.SIGINT)
    assert "The job goes on" in said(client, 130)

    arrivals = gate.arrivals(2)
    assert all("runtime_resources" in arrival.code for arrival in arrivals)
    assert not any("working_dir_files" in psutil.Process(arrival.pid).cwd() for arrival in arrivals)
    status = said(submit("--status", job))
    assert status.startswith(f"Job {job}: running.\n")
    assert "running  gated seed 2" in status
    assert "is stopped" in said(submit("--stop", job))
    assert "the same command runs the rest" in said(submit("--follow", job), 130)

    gate.open()
    resumed = said(submit(*request, "--out", "a folder; $HOME", "--to", "fetched"))
    assert "on the Ray cluster, 2 at a time" in resumed
    assert "bert seed 1" not in resumed
    assert "Fetched the tables to fetched/towns" in resumed
    assert len(list(cluster.home.glob("node-*/models/*/model.safetensors"))) >= 2
    assert next(cluster.home.glob("node-*/nltk_data/corpora/wordnet.zip")).read_bytes() == wordnet.read_bytes()

    assert run(*request).status == 0
    assert stored_logits(cluster.home / "debias-bench/a folder; $HOME") == stored_logits(out)
    assert read_csv(tmp_path / "fetched/towns/scores.csv") == read_csv(out / "towns/scores.csv")
    assert "knows no job 'other'" in said(submit("--stop", "other"), 2)


def test_a_plain_ray_job_runs_on_its_cluster(cluster, two_nodes, encoder_folder, out, tmp_path):
    for package in ("bench", "methods", "tasks"):
        shutil.copytree(ROOT / package, tmp_path / "work" / package, ignore=shutil.ignore_patterns("__pycache__"))
    task = write_task(tmp_path / "data", encoder_folder)
    command = ["ray", "job", "submit", "--address", cluster.url, "--working-dir", tmp_path / "work", "--"]
    command += ["python", "-m", "bench", "run", "--task", task, "--methods", "bert", "--seeds", "1", "--out", out]
    result = subprocess.run(command, env=os.environ | cluster.env, capture_output=True, text=True, timeout=600)
    assert "on the Ray cluster" in result.stdout, result.stdout + result.stderr
    assert (len(run_records(out)), (out / "towns/table.tex").is_file()) == (2, True)


def test_a_stage_outlives_a_killed_worker_and_a_killed_node(
    cluster, two_nodes, joined, gate, run, out, registry, tmp_path
):
    command = joined("--methods", gate.file, "--seeds", 1)
    os.kill(gate.arrivals(1)[0].pid, signal.SIGKILL)
    worker = psutil.Process(gate.arrivals(2)[1].pid)
    (node,) = {parent.pid for parent in worker.parents()} & set(two_nodes)
    two_nodes.remove(node)
    kill_tree(node)
    assert [arrival.seed for arrival in gate.arrivals(3)] == [1, 1, 1]
    gate.open()
    assert said(command).count("gated seed 1 starts again. Its worker was lost") == 2
    assert len(run_records(out)) == 3
    assert all("runtime_resources" in arrival.code for arrival in gate.arrivals())

    run("--task", cluster.task, "--methods", gate.file, "--out", tmp_path / "inline")
    assert stored_logits(out) == stored_logits(tmp_path / "inline")
    assert read_csv(out / "towns/scores.csv") == read_csv(tmp_path / "inline/towns/scores.csv")


def test_a_gpu_is_waited_for_and_then_shared_by_as_many_runs_as_asked(cluster, joined, gate, cli, out):
    """Last, since a GPU in the cluster, even a dead one that Ray has not yet missed, draws every training."""
    cluster.add_node(num_cpus=0, labels={"ray.io/node-group": "small"})  # as every KubeRay node has
    assert "no node of the cluster has or can get one" in said(joined("--runs-per-gpu", 2), 2)
    report = {"active_nodes": {"small": 1}, "pending_launches": {"gpu": 1}, "pending_nodes": []}
    cluster.add_node(num_cpus=0, autoscaler_report=report)
    command = joined("--methods", gate.file, "--seeds", 4, "--runs-per-gpu", 2, env={"TEST_GPUS": "free"})
    command.says("Waiting for the autoscaler to add a node with a GPU.")
    cluster.add_node(num_cpus=0, num_gpus=1)
    gate.arrivals(2)
    assert ", 2 running, " in cli("status", "--out", out).out
    gate.open()
    assert "up to 2 on each GPU" in said(command)
    assert len(gate.arrivals()) == 4
    assert len({arrival.pid for arrival in gate.arrivals()}) == 2
    assert {arrival.gpu for arrival in gate.arrivals()} == {"0"}
