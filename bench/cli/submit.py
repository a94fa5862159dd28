"""The `submit` command."""

import shlex
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from bench.cli import options
from bench.console import plain_console
from bench.request import Machine, Request, flag, given_flags, spelled
from tasks import InputError

if TYPE_CHECKING:
    from bench.execution.submit.jobs_server import JobsServer

_CLUSTER_HOME = PurePosixPath("~/debias-bench")


@options.takes_request("out address")
def submit(
    request: Request,
    machine: Machine,
    address: Annotated[str, Option(envvar="RAY_API_SERVER_ADDRESS", help="The Jobs server: http://HOST:8265.")],
    out: Annotated[str, Option(help=f"The results folder on the head node, from {_CLUSTER_HOME}.")] = "results",
    to: Annotated[Path | None, Option(help="Where the tables go on this machine. Default: results/ID.")] = None,
    no_wait: Annotated[bool, Option("--no-wait", help="Print the job's id and leave.")] = False,
    follow: Annotated[str | None, Option(metavar="ID", help="Rejoin a job: follow its log, fetch its tables.")] = None,
    status: Annotated[str | None, Option(metavar="ID", help="Show a job's state and its stages.")] = None,
    stop: Annotated[str | None, Option(metavar="ID", help="Stop a job. Its finished stages stay.")] = None,
    fetch: Annotated[str | None, Option(metavar="ID", help="Fetch a job's tables.")] = None,
) -> None:
    """Run a sweep as a job on a Ray cluster. It takes all the flags of run.

    Local task, data, method and model files are uploaded. Write cluster:/PATH for one that is on the head node.
    """
    from bench.execution.submit.jobs_server import jobs_server
    from bench.execution.submit.upload import ON_CLUSTER, Upload

    console = plain_console()
    actions = {"--follow": follow, "--status": status, "--stop": stop, "--fetch": fetch}
    asked = [flag for flag, job in actions.items() if job is not None]
    given = given_flags(request, machine).keys() - {"precision"}  # which a variable may set
    if asked and (others := [*asked[1:], *map(flag, sorted(given)), *(["--no-wait"] if no_wait else [])]):
        raise InputError(f"{asked[0]} is about a job that exists, so it does not go with {others[0]}.")
    if not asked:
        upload = Upload()
        arguments = list(spelled(given_flags(upload.add_request(request), machine)))
        with_tuning = request.tuned and upload.add_tuning(Path(out))
        out = out.removeprefix(ON_CLUSTER)
        out = out if out.startswith("~") else str(_CLUSTER_HOME / out)

    exit_status, again = 0, f"python -m bench submit --address {shlex.quote(address)}"
    with jobs_server(address) as server:
        if status is not None:
            console.print(f"Job {status}: {server.info(status).status.lower()}.")
            console.print(server.stages(status).rstrip())
        elif stop is not None:
            how = "is stopped" if server.stop(stop) else "had ended already"
            console.print(f"Job {stop} {how}. Finished stages are stored, and the same submit command runs the rest.")
        elif fetch is not None:
            if not _fetch(server, fetch, to):
                raise InputError(f"There are no tables yet in {server.out(fetch)} on the head node.")
        else:
            job = follow if follow is not None else server.submit(upload, arguments, out, with_tuning=with_tuning)
            console.print(f"Job {job} keeps its results in {server.out(job)} on the head node.")
            console.print(f"It goes on if you leave. To rejoin it and get its tables: {again} --follow {job}")
            console.print("--status, --stop and --fetch take the same id.")
            exit_status = 0 if no_wait else _follow(server, job, to, again)
    raise typer.Exit(exit_status)


def _follow(server: "JobsServer", job: str, to: Path | None, again: str) -> int:
    try:
        info = server.follow(job, partial(print, end="", flush=True))
    except KeyboardInterrupt:
        plain_console().print(f"\nThe job goes on. Rejoin it with {again} --follow {job}, or end it with --stop {job}")
        return 130
    if info.status == "STOPPED":
        plain_console().print(f"Job {job} was stopped. The same submit command runs the rest.")
        return 130
    if info.driver_exit_code not in (0, 1, 2):
        cause = (info.message or "").strip().partition("\n")[0].partition(", last available logs")[0].rstrip(".")
        typer.echo(f"Error: job {job} broke off: {cause}. The same submit command runs the rest.", err=True)
        return 1
    if info.driver_exit_code != 2 and not {"--dry-run", "--prepare-only"} & set(shlex.split(info.entrypoint)):
        _fetch(server, job, to)
    return info.driver_exit_code


def _fetch(server: "JobsServer", job: str, to: Path | None) -> bool:
    folder = to.expanduser() if to else Path("results", job)
    if tasks := server.fetch_tables(job, folder):
        plain_console().print(f"Fetched the tables to {', '.join(str(folder / task) for task in tasks)}")
    return bool(tasks)
