"""Start a Ray that talks to loopback only. Nothing else in the project may call `ray.init` for a local Ray."""

import logging
import os
import secrets
import site
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import bench
from tasks.files import CACHE_VARIABLE, cache_folder

_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # else any use of Ray before `init` starts an unconfined one
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, keep the workers in this environment
}
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # holds on Linux too; read when Ray is imported
_OBJECT_STORE_BYTES = 256 * 2**20  # Ray's default share of memory fails in a container with a small /dev/shm
_LONGEST_TEMPORARY_FOLDER = 20  # a socket's path must stay under 107 bytes


@contextmanager
def importing_ray(address: str | None = None) -> Iterator[None]:
    """Inside this, Ray and Ray Tune may be imported, and start nothing. `address` is a cluster to be joined later."""
    with _environment(_SETTINGS if address else _SETTINGS | _LOOPBACK_ONLY):
        yield


@contextmanager
def local_ray(gpus: int) -> Iterator[None]:
    parent = None if len(tempfile.gettempdir()) <= _LONGEST_TEMPORARY_FOLDER else "/tmp"
    with (
        tempfile.TemporaryDirectory(prefix="ray-", dir=parent, ignore_cleanup_errors=True) as home,
        importing_ray(),
        _environment({"RAY_AUTH_TOKEN": secrets.token_hex(32), **_paths_for_workers()}),
    ):
        import ray

        if ray._private.ray_constants.ENABLE_RAY_CLUSTER:
            raise RuntimeError("Ray was imported before debias-bench could confine it to loopback.")
        # Without this file in its home, Ray asks cloud metadata addresses where it is running.
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
        try:
            with _environment({"HOME": home}):
                ray.init(
                    address="local",
                    num_gpus=gpus,
                    include_dashboard=False,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                    _temp_dir=home,
                )
            yield
        finally:
            ray.shutdown()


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
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
