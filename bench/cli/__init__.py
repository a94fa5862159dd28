"""The command line. Each command imports what it needs when it runs, so that --help starts at once."""

import errno
import io
import sys
from collections.abc import Sequence

import typer

from bench.cli.audit import audit
from bench.cli.check import check
from bench.cli.compare import compare
from bench.cli.export import export
from bench.cli.import_predictions import import_predictions
from bench.cli.listing import list_offers
from bench.cli.predict import predict
from bench.cli.report import report
from bench.cli.run import run
from bench.cli.status import status
from bench.cli.submit import CONTEXT_SETTINGS as SUBMIT_SETTINGS
from bench.cli.submit import submit
from bench.cli.tune import tune
from bench.execution.command import command_scope
from bench.wording import printable
from tasks import InputError

_RESUME = "Finished stages are stored, and the same command runs the rest."

app = typer.Typer(
    help="Compare debiasing methods for fact verification and NLI, with seeds and significance tests.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (run, check, report, compare, status, tune, audit, export, predict):
    app.command()(command)
app.command("submit", context_settings=SUBMIT_SETTINGS)(submit)
app.command("import")(import_predictions)
app.command("list")(list_offers)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may hold letters that the terminal lacks
    sys.exit(exit_status(sys.argv[1:]))


def call(arguments: Sequence[str], program: typer.Typer = app, obj: object = None) -> int:
    """Run a command in this process, and return its status. `obj` becomes its context's."""
    try:
        with command_scope():
            return program(list(arguments) or ["--help"], standalone_mode=False, obj=obj) or 0
    except typer.TyperException as error:
        raise InputError(error.format_message()) from None


def exit_status(arguments: Sequence[str], program: typer.Typer = app) -> int:
    """0: done. 1: a stage failed. 2: the request, a file or the machine is at fault. 130: interrupted."""
    try:
        return call(arguments, program)
    except KeyboardInterrupt:  # while Ray was being stopped
        return 130
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.strerror}: {error.filename}" if error.filename else str(error)
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            fix = "Raise the limit on file size" if error.errno == errno.EFBIG else "Free some space"
            message += f". {fix}, or move the results (--out) or the cache (DEBIAS_BENCH_CACHE). {_RESUME}"
    except MemoryError:
        message = f"This process ran out of memory. Use a larger machine, or lower --max-train. {_RESUME}"
    print("Error:", printable(" ".join(message.splitlines())), file=sys.stderr)
    return 2
