"""Join a running Ray cluster, and hand it this copy of the code."""

import json
import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, chdir, contextmanager
from typing import Any
from urllib.parse import urlsplit

from bench.execution.ray.jobs import JOB_VARIABLE, TOKEN_REFUSED, code_folders, worker_variables
from bench.execution.ray.local_ray import connected, environment, importing_ray
from tasks.errors import InputError, first_line

_CONNECT_SECONDS = 5
_MAY_READ_WORKING_DIR = {"py_modules", "py_executable", "pip", "uv", "conda", "worker_process_setup_hook"}


@contextmanager
def joined_cluster(address: str) -> Iterator[None]:
    _require_listening(address)
    with importing_ray(address), ExitStack() as stack:
        import ray
        from ray._private.services import find_node_ids

        if not find_node_ids():  # Ray would look for one for a minute
            raise InputError(
                f"No Ray node runs on this machine, so it cannot join {address}. "
                f"Start one with ray start --address {address} --num-cpus 0, or use the submit command."
            )
        try:
            # Ray puts the current folder first on the workers' path, where a user's tasks.py would hide ours.
            with tempfile.TemporaryDirectory() as empty, chdir(empty), _without_working_dir():
                stack.enter_context(connected(address=address, runtime_env=_runtime_environment()))
        except ray.exceptions.AuthenticationError:
            raise InputError(TOKEN_REFUSED.format(address=address)) from None
        except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
            raise InputError(f"Cannot join the Ray cluster at {address}: {first_line(error)}.") from None
        yield


def _without_working_dir() -> AbstractContextManager[None]:
    """Keep a job's upload from the workers, which need none of it.

    A second node on the head's machine would delete that folder, in which this process runs, to unpack it anew.
    """
    job = json.loads(os.environ.get(JOB_VARIABLE, "{}"))
    of_job = job.get("runtime_env", {})
    dropped = not _MAY_READ_WORKING_DIR & of_job.keys() and of_job.pop("working_dir", None)
    return environment({JOB_VARIABLE: json.dumps(job)} if dropped else {})


def _runtime_environment() -> dict[str, Any]:
    """Ray refuses a field or a variable that the job around this process has set already."""
    of_job = json.loads(os.environ.get(JOB_VARIABLE, "{}")).get("runtime_env", {})
    variables = {name: value for name, value in worker_variables().items() if name not in of_job.get("env_vars", {})}
    return {"env_vars": variables} | ({} if "py_modules" in of_job else {"py_modules": list(map(str, code_folders()))})


def _require_listening(address: str) -> None:
    """Ray would try again for minutes."""
    if address == "auto":
        return
    if "://" in address:
        raise InputError(
            f"--address takes auto or the head's HOST:PORT (usually port 6379), not {address}. "
            "To send work from outside the cluster, use the submit command with its Jobs server, http://HOST:8265."
        )
    try:
        parts = urlsplit(f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except ValueError:
        raise InputError(f"--address takes auto or the head's HOST:PORT, not {address!r}.") from None
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {address} ({error.strerror or error}).") from None
