"""The command line. Each command imports what it needs when it runs, so that --help starts at once."""

import errno
import io
import sys
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

import typer
from typer.core import TyperCommand

from bench.execution.command import command_scope
from bench.wording import printable
from tasks import InputError

_RESUME = "Finished stages are stored, and the same command runs the rest."
_COMMANDS = {  # each one's function, and its line in --help
    "run": ("training:run", "Train what is missing, and write the tables."),
    "check": ("check:check", "Tell whether this machine is ready."),
    "report": ("report:report", "Rebuild the report from stored runs."),
    "compare": ("compare:compare", "Compare two methods head to head."),
    "status": ("status:status", "Show the progress of a sweep."),
    "tune": ("training:tune", "Choose settings, rates and epochs."),
    "audit": ("audit:audit", "Look for a shortcut in a data set."),
    "evaluate": ("evaluate:evaluate", "Look for a shortcut in a finished model."),
    "export": ("training:export", "Write a method's trained model, or its rows."),
    "predict": ("predict:predict", "Label new rows with an exported model."),
    "submit": ("submit:submit", "Hand a run to a Ray cluster."),
    "import": ("import_predictions:import_predictions", "Add another system's predictions to the tables."),
    "list": ("listing:list_offers", "Show the methods, bias models and tasks."),
}


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """The parser would keep the last value of a flag that is given twice, and drop the first with no word."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if given.count(option) > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise InputError(f"{option.opts[0]} takes one value, and is given {given.count(option)} times.")
        return super().parse_args(ctx, args)


def program_for(arguments: Sequence[str]) -> typer.Typer:
    """Build only the command that the arguments name. All the flags together would slow every start."""
    app = typer.Typer(
        help="Compare debiasing methods for fact verification and NLI, with seeds and significance tests.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    chosen = next((argument for argument in arguments if not argument.startswith("-")), None)
    for name, (function, summary) in _COMMANDS.items():
        command = resolve_name(f"bench.cli.{function}") if name == chosen else lambda: None
        app.command(name, cls=_Command, short_help=summary)(command)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may hold letters that the terminal lacks
    sys.exit(exit_status(sys.argv[1:]))


def exit_status(arguments: Sequence[str], program: typer.Typer | None = None) -> int:
    """0: done. 1: a stage failed. 2: the request, a file or the machine is at fault. 130: interrupted."""
    try:
        with command_scope():
            program = program or program_for(arguments)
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
