"""Talk to a cluster's Jobs server: start a sweep there, follow it, and bring back its tables."""

import base64
import io
import logging
import secrets
import shlex
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Any

from bench.execution.ray.jobs import TOKEN_REFUSED, worker_variables
from bench.execution.ray.local_ray import environment, importing_ray
from bench.execution.submit.on_head import TABLES_MARK
from bench.execution.submit.upload import Upload
from bench.store.own_files import write_files
from tasks.errors import InputError, first_line

_OUT_KEY = "debias-bench-out"
_POLL_SECONDS = 1
_WAIT_SECONDS = 180
_ON_HEAD = "python", "-m", "bench.execution.submit.on_head"


class JobsServer:
    def __init__(self, client: Any) -> None:
        self.client = client

    def submit(self, upload: Upload, arguments: Sequence[str], out: str, *, with_tuning: bool) -> str:
        commands = [[*_ON_HEAD, "adopt-tuning", out]] if with_tuning else []
        commands.append(["python", "-m", "bench", "run", f"--out={out}", *arguments])
        job = f"bench-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        return self._start(upload, commands, submission_id=job, metadata={_OUT_KEY: out})

    def info(self, job: str) -> Any:
        """Ray's record of a job that `submit` started."""
        jobs = {info.submission_id: info for info in self.client.list_jobs() if _OUT_KEY in (info.metadata or {})}
        if job not in jobs:
            latest = f" The latest: {', '.join(sorted(jobs)[-5:])}." if jobs else ""
            raise InputError(f"The cluster knows no job {job!r} from the submit command.{latest}")
        return jobs[job]

    def out(self, job: str) -> str:
        return self.info(job).metadata[_OUT_KEY]

    def follow(self, job: str, write: Callable[[str], object]) -> Any:
        """Pass on the job's log from its start, and return its record once it has ended."""
        shown = 0
        while True:
            info = self.client.get_job_info(job)  # first, so that the log read after it is complete if it has ended
            log = self.client.get_job_logs(job) if info.status != "PENDING" else ""
            write(log[shown:])
            shown = max(shown, len(log))
            if info.status.is_terminal():
                return info
            time.sleep(_POLL_SECONDS)

    def stop(self, job: str) -> bool:
        """False if it had ended already."""
        if self.info(job).status.is_terminal():
            return False
        self.client.stop_job(job)
        self._await_end(job)
        return True

    def stages(self, job: str) -> str:
        """What the status command says on the head node."""
        return self._run_on_head(["python", "-m", "bench", "status", f"--out={self.out(job)}"])

    def fetch_tables(self, job: str, folder: Path) -> list[str]:
        """Returns the tasks that had tables."""
        _, mark, packed = (log := self._run_on_head([*_ON_HEAD, "tables", self.out(job)])).rpartition(TABLES_MARK)
        if not mark:
            raise InputError(f"The tables cannot be read on the head node: {log.strip().rpartition(chr(10))[2]}")
        with zipfile.ZipFile(io.BytesIO(base64.b64decode(packed.partition("\n")[0]))) as archive:
            for part in {PurePosixPath(name).parent for name in archive.namelist()}:
                if part.is_absolute() or ".." in part.parts:
                    raise InputError(f"The tables from the head node are refused: {part} would lie outside {folder}.")
                paths = (path for path in map(PurePosixPath, archive.namelist()) if path.parent == part)
                files = {path.name: archive.read(str(path)) for path in paths}
                for note in write_files(folder / part, files, add=True):
                    print(note)
            return sorted({name.partition("/")[0] for name in archive.namelist()})

    def _run_on_head(self, command: Sequence[str]) -> str:
        """Run a short command on the head node, and return what it prints."""
        job = self._start(Upload(), [command])
        self._await_end(job)
        log = self.client.get_job_logs(job)
        self.client.delete_job(job)
        return log.rpartition(f"{shlex.join(command)}\n")[2]  # Ray's own lines end with the command

    def _await_end(self, job: str) -> None:
        give_up = time.monotonic() + _WAIT_SECONDS
        while not self.client.get_job_status(job).is_terminal():
            if time.monotonic() > give_up:
                raise InputError(f"The job {job} has not ended after {_WAIT_SECONDS} s. Is the head overloaded?")
            time.sleep(_POLL_SECONDS / 4)

    def _start(self, upload: Upload, commands: Sequence[Sequence[str]], **options: Any) -> str:
        with tempfile.TemporaryDirectory() as folder:
            packed = upload.write(Path(folder, "request.zip"))
            runtime = {"working_dir": str(packed), "env_vars": worker_variables()}
            entrypoint = " && ".join(map(shlex.join, commands))
            return self.client.submit_job(entrypoint=entrypoint, runtime_env=runtime, **options)


@contextmanager
def jobs_server(address: str) -> Iterator[JobsServer]:
    url = address if "://" in address else f"http://{address}"
    if not url.startswith(("http://", "https://")):
        raise InputError(f"submit takes the Jobs server's address, such as http://HOST:8265, not {address}.")
    if not find_spec("ray"):
        raise InputError("Ray is not installed, and submit needs it.")
    # Ray would let RAY_ADDRESS win over the address that it is given.
    with importing_ray(url), environment({"RAY_API_SERVER_ADDRESS": url}):
        from ray.exceptions import AuthenticationError
        from ray.job_submission import JobSubmissionClient

        for name in ("ray", "ray.dashboard.modules.dashboard_sdk"):
            logging.getLogger(name).setLevel(logging.ERROR)
        client = None
        try:
            client = JobSubmissionClient(url)
            yield JobsServer(client)
        except AuthenticationError:
            raise InputError(TOKEN_REFUSED.format(address=url)) from None
        except (OSError, RuntimeError, ValueError, KeyError) as error:
            if client is None:
                raise InputError(
                    f"No Jobs server answers at {url}. It usually listens on the head's port 8265."
                ) from None
            if isinstance(error, RuntimeError) or type(error).__module__.startswith("requests"):
                raise InputError(
                    f"The Jobs server at {url} failed ({first_line(error, 160)}). A job that has started goes on."
                ) from None
            raise
