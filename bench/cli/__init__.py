"""The command line. Each command imports what it needs when it runs, so that --help starts at once."""

import errno
import io
import sys
from collections.abc import Sequence
from typing import Any

import typer
from typer.core import TyperCommand

from bench.cli.audit import audit
from bench.cli.check import check
from bench.cli.compare import compare
from bench.cli.evaluate import evaluate
from bench.cli.import_predictions import import_predictions
from bench.cli.listing import list_offers
from bench.cli.predict import predict
from bench.cli.report import report
from bench.cli.status import status
from bench.cli.submit import submit
from bench.cli.training import export, run, tune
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


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """The parser would keep the last value of a flag that is given twice, and drop the first with no word."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if given.count(option) > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise InputError(f"{option.opts[0]} takes one value, and is given {given.count(option)} times.")
        return super().parse_args(ctx, args)


for command in (run, check, report, compare, status, tune, audit, evaluate, export, predict, submit):
    app.command(cls=_Command)(command)
app.command("import", cls=_Command)(import_predictions)
app.command("list")(list_offers)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may hold letters that the terminal lacks
    sys.exit(exit_status(sys.argv[1:]))


def exit_status(arguments: Sequence[str], program: typer.Typer = app) -> int:
    """0: done. 1: a stage failed. 2: the request, a file or the machine is at fault. 130: interrupted."""
    try:
        with command_scope():
            return program(list(arguments) or ["--help"], standalone_mode=False) or 0
    except typer.TyperException as error:
        message = error.format_message()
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
