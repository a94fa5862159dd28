import gc
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tests.support import ROOT, save_encoder, with_defaults, write_task

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["DEBIAS_BENCH_PRECISION"] = "fp32"  # so that tests compute alike on every processor
gc.set_threshold(50_000)  # as in a worker


def pytest_make_parametrize_id(val, argname):
    """An archive's bytes hold the time, and every test process must give a test the same name."""
    return argname if isinstance(val, bytes) else None


def pytest_itemcollected(item):
    """Mark the tests that may train: those that have an encoder, and those of training and workers."""
    folders = (ROOT / "tests/bench" / name for name in ("training", "execution"))
    if "encoder_folder" in item.fixturenames or any(map(item.path.is_relative_to, folders)):
        item.add_marker("trains")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DEBIAS_BENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NLTK_DATA", "")
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def spare_survivors_from_collection():
    """A worker collects after every stage, and would walk all that earlier tests have imported."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture
def figures():
    """Ask for this to have figures drawn. They take a second or two of each report."""


@pytest.fixture(autouse=True)
def no_figures_unless_asked(request, monkeypatch):
    if "figures" not in request.fixturenames:
        monkeypatch.setattr("bench.report.figures.draw", lambda summary: {})


@pytest.fixture
def words_must_be_known():
    """Ask for this to have unknown text refused. The tiny encoder knows two dozen words, and tests use others too."""


@pytest.fixture(autouse=True)
def any_words_unless_asked(request, monkeypatch):
    if "encoder_folder" in request.fixturenames and "words_must_be_known" not in request.fixturenames:
        monkeypatch.setattr("bench.training.inspection._MOST_UNKNOWN", 1)


@pytest.fixture(autouse=True)
def no_proof_outside_the_tests_of_training(request, monkeypatch):
    """The fast path would prove itself on the same tiny encoder in every run."""
    if "encoder_folder" in request.fixturenames and not request.path.is_relative_to(ROOT / "tests/bench/training"):
        monkeypatch.setattr("bench.training.fast.path.FastPath.fault", lambda path, rows, graphs=True: "")


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("models") / "tiny-bert")


@pytest.fixture
def task_file(tmp_path, encoder_folder):
    return write_task(tmp_path / "data", encoder_folder)


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""
    from bench.cli import exit_status

    def call(*arguments):
        capsys.readouterr()
        status = exit_status([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        return SimpleNamespace(status=status, out=captured.out, err=captured.err)

    return call


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results"


@pytest.fixture
def run(cli, task_file, out):
    """`run` on the towns task, inline, with one seed unless told otherwise."""
    return lambda *more: cli("run", *with_defaults(more, task=task_file, out=out, executor="inline", seeds=1))


@pytest.fixture
def registry(monkeypatch):
    """Lets a test register methods that no other test sees."""
    from methods import registry

    monkeypatch.setattr(registry, "_registered", registry.registered())
    return registry


@pytest.fixture
def server():
    """A web server on loopback that serves `files` by path and lists the paths that it was asked for."""
    files, asked = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            body = files.get(self.path)
            self.send_response(404 if body is None else 200)
            if body is None:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.send_header("Content-Length", str(len(body or b"")))
            self.send_header("ETag", f'"{abs(hash(body))}"')
            self.send_header("X-Repo-Commit", "a" * 40)
            self.end_headers()

        def do_GET(self):
            asked.append(self.path)
            self.do_HEAD()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{http.server_port}", files=files, asked=asked)
        http.shutdown()
