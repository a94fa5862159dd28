"""Start a Ray that talks to loopback only. Nothing else in the project may call `ray.init`."""

import logging
import os
import secrets
import signal
import site
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

import bench
from bench.execution.limits import usable_cores, usable_memory
from bench.execution.ray.jobs import HIDING_GPUS, cluster_address
from tasks.files import CACHE_VARIABLE, cache_folder

_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # else any use of Ray before `init` starts an unconfined one
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, keep the workers in this environment
}
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # holds on Linux too; read when Ray is imported
_USUAL_PRIORITY = {"RAY_worker_niceness": "0"}  # at Ray's 15, trainings all but stop on a busy machine
_TOKEN = secrets.token_hex(32)  # Ray reads it once in a process
_OBJECT_STORE_BYTES = 256 * 2**20  # Ray's default share of memory fails in a container with a small /dev/shm
_LONGEST_TEMPORARY_FOLDER = 20  # a socket's path must stay under 107 bytes


@contextmanager
def importing_ray(address: str | None = None) -> Iterator[None]:
    """Inside this, Ray and Ray Tune may be imported, and start nothing. `address` is a cluster to be joined later."""
    with environment(_SETTINGS if cluster_address(address) else _SETTINGS | _LOOPBACK_ONLY):
        yield


@contextmanager
def local_ray(gpus: int) -> Iterator[None]:
    parent = None if len(tempfile.gettempdir()) <= _LONGEST_TEMPORARY_FOLDER else "/tmp"
    with (
        tempfile.TemporaryDirectory(prefix="ray-", dir=parent, ignore_cleanup_errors=True) as home,
        importing_ray(),
        environment({"RAY_AUTH_TOKEN": _TOKEN, **_USUAL_PRIORITY, **HIDING_GPUS, **_paths_for_workers()}),
    ):
        import ray

        if ray._private.ray_constants.ENABLE_RAY_CLUSTER:
            raise RuntimeError("Ray was imported before debias-bench could confine it to loopback.")
        # Without this file in its home, Ray asks cloud metadata addresses where it is running.
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
        with ExitStack() as stack:
            stack.enter_context(_leaving_no_process())
            with environment({"HOME": home}):
                options = {"include_dashboard": False, "object_store_memory": _OBJECT_STORE_BYTES, "_temp_dir": home}
                memory = max(usable_memory() - _OBJECT_STORE_BYTES, _OBJECT_STORE_BYTES)
                resources = {"num_gpus": gpus, "num_cpus": usable_cores(), "_memory": memory}
                stack.enter_context(connected(address="local", **resources, **options))
            yield


@contextmanager
def connected(**options: Any) -> Iterator[None]:
    import ray

    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        try:
            ray.init(log_to_driver=False, logging_level=logging.ERROR, **options)
        except SystemExit as stop:  # Ray's own answer to SIGTERM, which it sets first of all
            if stop.code == signal.SIGTERM:
                raise KeyboardInterrupt from None
            raise
        finally:
            signal.signal(signal.SIGTERM, on_sigterm)
        yield
    finally:
        ray.shutdown()


@contextmanager
def _leaving_no_process() -> Iterator[None]:
    """Ray forgets what it had started if it is interrupted while starting, and does not wait for its workers."""
    own = psutil.Process()
    before = set(own.children(recursive=True))
    try:
        yield
    finally:
        left = set(own.children(recursive=True)) - before
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(list(left), timeout=1)


def _paths_for_workers() -> dict[str, str]:
    """Workers inherit the private home, so they are told where the real one keeps things."""
    from huggingface_hub.constants import HF_HOME, HF_HUB_CACHE

    def extended(variable: str, folder: Path) -> str:
        return os.pathsep.join(filter(None, [os.environ.get(variable), str(folder)]))

    return {
        CACHE_VARIABLE: str(cache_folder()),
        "HF_HOME": HF_HOME,
        "HF_HUB_CACHE": HF_HUB_CACHE,
        "NLTK_DATA": extended("NLTK_DATA", Path.home() / "nltk_data"),
        "PYTHONPATH": extended("PYTHONPATH", Path(bench.__file__).parent.parent),
        "PYTHONUSERBASE": site.getuserbase(),
    }


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)  # a kept Ray outlasts the block that it was started in
        os.environ.update(before)
