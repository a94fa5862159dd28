"""Commands in real processes, to be signalled and killed, and a method that waits for the test's word."""

import multiprocessing
import os
import re
import runpy
import shutil
import sys
import time
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import psutil

# Each command is forked from one process that has imported torch, and not Ray, which reads its settings then.
_FORKS = multiprocessing.get_context("forkserver")
_BERT = "transformers.models.bert.modeling_bert", "transformers.models.auto.tokenization_auto"
_FORKS.set_forkserver_preload(["bench.running", "bench.cli", "sklearn.linear_model", *_BERT])
PATIENCE = 600  # seconds, on a busy machine

GATED = """
import os, sys, time
from pathlib import Path
from methods import Method, register

GATE = Path({gate!r})

@register("gated")
class Gated(Method):
    def prepare(self, rows, needed, seed):
        with (GATE / "arrivals").open("a") as log:
            gpu = os.environ.get("CUDA_VISIBLE_DEVICES") or "cpu"
            print(seed, os.getpid(), gpu, sys.modules["bench"].__file__, file=log)
        while (GATE / "shut").exists():
            time.sleep(0.05)
        return super().prepare(rows, needed, seed)
"""


class Gate:
    """`file` holds the method `gated`, whose trainings sign in and then wait while the gate is shut."""

    def __init__(self, folder, file, more=""):
        folder.mkdir(exist_ok=True)
        self.folder, self.file = folder, file
        file.write_text(GATED.format(gate=str(folder)) + more)
        (folder / "arrivals").touch()
        (folder / "shut").touch()

    def open(self):
        (self.folder / "shut").unlink()

    def arrivals(self, at_least=0):
        log = self.folder / "arrivals"
        wait_until(lambda: log.read_text().count("\n") >= at_least)
        lines = map(str.split, log.read_text().splitlines())
        return [SimpleNamespace(seed=int(seed), pid=int(pid), gpu=gpu, code=code) for seed, pid, gpu, code in lines]


class Command:
    """`python -m bench` with those arguments, or the script that they begin with, in a process group of its own."""

    def __init__(self, log, arguments, env):
        self.log = log
        log.touch()
        self.process = _FORKS.Process(target=_main, args=(log, list(map(str, arguments)), os.environ | env))
        self.process.start()
        self.pid = self.process.pid

    @property
    def output(self):
        return self.log.read_text()

    def says(self, text):
        wait_until(lambda: text in self.output or not self.process.is_alive())
        assert text in self.output, self.output

    def status(self, within=PATIENCE):
        self.process.join(within)
        return self.process.exitcode

    def close(self):
        if self.process.is_alive():
            kill_tree(self.pid)
        self.process.join()


def _main(log, arguments, env):
    import signal

    from bench.cli import main
    from bench.execution.ray import capacity
    from bench.report import figures

    figures.draw = lambda verdict: {}
    capacity._AUTOSCALER_SECONDS = 1  # the tests' autoscaler has reported before the command starts
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # ignored if the tests run in a shell's background
    os.chdir(log.parent)
    os.environ.clear()
    os.environ.update(env)
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.stdout = sys.stderr = os.fdopen(1, "w", buffering=1)
    if gpus := env.get("TEST_GPUS"):
        from tests.bench.execution import mock_gpus

        mock_gpus.install(gpus)
    if arguments[0].endswith(".py"):
        sys.argv, sys.path[0] = arguments, str(log.parent)
        runpy.run_path(arguments[0], run_name="__main__")
    else:
        sys.argv = ["bench", *arguments]
        main()


def wait_until(condition, seconds=PATIENCE):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.05)


def tree(pid):
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def kill_tree(pid):
    with suppress(psutil.NoSuchProcess):
        for process in tree(pid):
            with suppress(psutil.NoSuchProcess):
                process.kill()


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process.cmdline()] * (process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return found


def socket_tracer(trace):
    calls = "trace=connect,bind,sendto,sendmsg,sendmmsg"
    return ["strace", "-f", "--seccomp-bpf", "-qq", "-s0", "-e", calls, "-o", trace] if shutil.which("strace") else []


def assert_loopback_only(trace):
    addresses = set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', trace.read_text()))
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}, addresses


def stored_logits(out):
    found = {}
    for path in out.glob("runs/stages/*/logits/*"):
        with np.load(path) as heads:
            found |= {(path.parts[-3], path.name, head): values.tobytes() for head, values in heads.items()}
    assert found
    return found
