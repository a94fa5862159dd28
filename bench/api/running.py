"""`bench.run`. The command's own parser reads its keywords, so the two cannot drift apart."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import typer

from bench.api.stored_results import StoredResults
from bench.cli import app, call
from bench.execution.scheduler import Outcome
from bench.judging.results import Options
from bench.store.scores import Protocol
from methods import BiasModel, Method, plugins
from methods.bias.base import bias_name
from tasks.errors import InputError, unknown

_INTERRUPTED = 130


class RunFailed(RuntimeError):
    """Some stages failed. `results` has the rows that finished, which are stored as always."""

    def __init__(self, message: str, results: StoredResults) -> None:
        super().__init__(message)
        self.results = results


def run(task: str | Path | None = None, methods: Any = None, **flags: Any) -> StoredResults:
    """Do what `python -m bench run` does, and return the results.

    Each flag is a keyword: `--max-train 500` is `max_train=500`, and `--tuned` is `tuned=True`. Where a flag takes
    several values, give a list. `methods` and `bias` take classes too, and `set` a dict: `set={"poe.alpha": [0.5, 1]}`.

    Raises InputError if the request or a file is at fault, and RunFailed if a stage fails.
    """
    plugins.forget_digests()  # a cell may have been edited since the last call
    finished: list[tuple[Protocol | None, Outcome]] = []
    arguments = ["run", *_arguments({"task": task, "methods": methods, **flags})]
    if (status := call(arguments, obj=finished)) == _INTERRUPTED:
        raise KeyboardInterrupt
    out = Path(flags.get("out") or "results").expanduser()
    results = StoredResults(out, [protocol for protocol, _ in finished if protocol], Options())
    if status:
        failures = [failure for _, outcome in finished for failure in outcome.failures]
        raise RunFailed("\n".join(failures) or "A stage failed. Its cause is printed above.", results)
    return results


def _arguments(flags: Mapping[str, Any]) -> Iterator[str]:
    command: Any = typer.main.get_command(app)
    parameters = {one.opts[0].removeprefix("--").replace("-", "_"): one for one in command.commands["run"].params}
    classes: dict[str, type] = {}
    for keyword, value in flags.items():
        if keyword not in parameters:
            raise unknown("keyword", keyword, parameters)
        flag = parameters[keyword].opts[0]
        if value is None:
            continue
        if parameters[keyword].is_flag:
            if not isinstance(value, bool):
                raise InputError(f"{keyword} must be True or False, not {value!r}.")
            yield from [flag] if value else []
            continue
        if isinstance(value, Mapping):
            value = [f"{key}={one}" for key, values in value.items() for one in _several(values)]
        values = [_typed(one, keyword, classes) for one in _several(value)]
        if len(values) > 1 and not (parameters[keyword].multiple or keyword in ("task", "plant")):
            raise InputError(f"{keyword} takes one value, not {value!r}.")
        yield from (
            f"{flag}={one}" for one in (values if values and parameters[keyword].multiple else [",".join(values)])
        )


def _several(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _typed(value: object, keyword: str, classes: dict[str, type]) -> str:
    """As it would stand on the command line. A class is offered under its name."""
    if isinstance(value, Method):
        raise InputError(
            f"{keyword} takes the class {type(value).__name__}, not an object of it. "
            'Give its settings as set={"METHOD.SETTING": value}.'
        )
    if not isinstance(value, type):
        return str(value)
    if classes.setdefault(name := plugins.load_class(value), value) is not value:
        raise InputError(f"Two different classes are called {name}. Rename one.")
    return bias_name(value()) if keyword == "bias" and issubclass(value, BiasModel) else name
