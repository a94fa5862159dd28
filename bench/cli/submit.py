"""The `submit` command. The flags that it does not declare are `run`'s, and `run`'s own parser reads them."""

import shlex
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from bench.cli.console import plain_console
from tasks import InputError

if TYPE_CHECKING:
    from bench.execution.jobs_server import JobsServer

CONTEXT_SETTINGS = {"allow_extra_args": True, "ignore_unknown_options": True}
_CLUSTER_HOME = PurePosixPath("~/debias-bench")


def submit(
    context: typer.Context,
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
    from bench.execution.jobs_server import jobs_server
    from bench.execution.upload import ON_CLUSTER, Upload

    console = plain_console()
    actions = {"--follow": follow, "--status": status, "--stop": stop, "--fetch": fetch}
    asked = [flag for flag, job in actions.items() if job is not None]
    if asked and (others := [*asked[1:], *context.args, *(["--no-wait"] if no_wait else [])]):
        raise InputError(f"{asked[0]} is about a job that exists, so it does not go with {others[0]}.")
    if not asked:
        root: Any = context.find_root()
        run, upload = root.command.get_command(root, "run"), Upload()
        flags = run.make_context("run", list(context.args), parent=root).params
        arguments = _spell(run.params, flags | upload.add_request(flags))
        with_tuning = bool(flags.get("tuned")) and upload.add_tuning(Path(out))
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


def _spell(parameters: list[Any], flags: dict[str, Any]) -> list[str]:
    """The command line that gives those values. --out is this command's own."""
    arguments = []
    for parameter in parameters:
        flag, value = parameter.opts[0], flags[parameter.name]
        if value is None or value == parameter.default or parameter.name == "out":
            continue
        values = value if parameter.multiple else [value]
        arguments += [flag] if parameter.is_flag else [f"{flag}={one}" for one in values]
    return arguments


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
