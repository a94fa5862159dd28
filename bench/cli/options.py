"""The flags that several commands share, and how such a command ends."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, fields
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option

from bench.wording import printable
from tasks import InputError
from tasks.network import NotFetched, downloads_off
from tasks.spec import ArchitectureName, BiasHead, Columns, PresetName, Recipe, Selection

if TYPE_CHECKING:
    from rich.console import Console

    from bench.execution.launch import Execution
    from bench.execution.scheduler import Outcome
    from bench.planning.request import Setup

MOST_SEEDS = 1000
Methods = Annotated[
    list[str] | None, Option(help="all (the default), extra, names or your own .py files, separated by commas.")
]
Bias = Annotated[
    list[str] | None,
    Option(help="Bias models, separated by commas: claim, overlap and others (see list), or your own .py files."),
]
Tasks = Annotated[
    str | None, Option(help="Built-in tasks (demo by default), task files or data files, separated by commas.")
]
Seeds = Annotated[int, Option(min=1, max=MOST_SEEDS, help="Train with seeds 1 to this.")]
Model = Annotated[str | None, Option(help="A transformers encoder: a Hub id or a folder.")]
DataDir = Annotated[Path | None, Option(help="The folder that holds the task's files, or its parent.")]
Claim = Annotated[str | None, Option(help="A data file's column of claims, if its name is not a usual one.")]
Evidence = Annotated[str | None, Option(help="Its column of evidence.")]
Label = Annotated[str | None, Option(help="Its column of labels.")]
Text = Annotated[str | None, Option(help="Its column of texts, if a row is one text and not a pair.")]
Group = Annotated[
    str | None,
    Option(help="A column of rows that belong together, such as a document's id: a split never parts them."),
]
Attribute = Annotated[
    str | None,
    Option(help="A column that should not decide the label, such as a topic. Gives worst-group accuracy."),
]
MethodFile = Annotated[Path | None, Option(help="The plug-in file that defines the method.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", help="Such as poe.alpha=0.5, or poe.alpha=0.5,1,2 for a row each. May be repeated."),
]
Tuned = Annotated[bool, Option("--tuned", help="Use the settings that tune chose.")]
RunsPerGpu = Annotated[int, Option(min=1, max=64, help="How many trainings share one GPU.")]
Precision = Annotated[
    Literal["auto", "fp32", "bf16"],
    Option(envvar="DEBIAS_BENCH_PRECISION", help="auto takes bf16 where the hardware has it, else fp32."),
]
Threads = Annotated[int, Option(min=1, max=1024, help="CPU threads for each training. Logits depend on their number.")]
Plain = Annotated[
    bool, Option("--plain", help="Train with the stock encoder in fp32, without CUDA graphs or compiling. Slower.")
]
TimeLimit = Annotated[float | None, Option(help="Start no new stage after this many minutes.")]
Log = Annotated[Literal["tensorboard"] | None, Option(help="Write each training's curves to OUT/runs/tensorboard.")]
DryRun = Annotated[bool, Option("--dry-run", help="List the downloads and stages, and estimate the time. No network.")]


@dataclass(frozen=True)
class TrainingFlags:
    """Those of every command that trains."""

    model: Model = None
    data_dir: DataDir = None
    claim: Claim = None
    evidence: Evidence = None
    text: Text = None
    label: Label = None
    group: Group = None
    attribute: Attribute = None
    out: Annotated[Path, Option(help="Where runs and tables go.")] = Path("results")
    preset: Annotated[PresetName | None, Option(help="A small encoder and fewer rows, for a CPU.")] = None
    max_train: Annotated[int | None, Option(min=2, help="Train on a fixed random sample of this many rows.")] = None
    max_test: Annotated[int | None, Option(min=2, help="Test on a fixed sample of each set that is larger.")] = None
    epochs: Annotated[int | None, Option(help="Passes over the training rows.")] = None
    lr: Annotated[float | None, Option(help="The encoder's learning rate.")] = None
    head_lr: Annotated[float | None, Option(help="The heads' learning rate. Else the task's, else --lr.")] = None
    batch_size: Annotated[int | None, Option(help="Rows in a training step.")] = None
    max_length: Annotated[int | None, Option(help="Tokens that a row may have. Longer rows are cut.")] = None
    lora: Annotated[
        int | None, Option(metavar="RANK", help="Train LoRA adapters of this rank, not the whole encoder.")
    ] = None
    select: Annotated[Selection | None, Option(help="best-epoch is chosen on validation rows.")] = None
    bias_head: Annotated[
        BiasHead | None, Option(help="What a joint method's bias head reads: the pooled vector, or token states.")
    ] = None
    architecture: Annotated[ArchitectureName | None, Option(help="kernelgat reads each evidence sentence.")] = None
    address: Annotated[str | None, Option(help="Join the running Ray cluster at this address.")] = None
    executor: Annotated[Literal["ray", "inline"], Option(help="inline runs in this process, without Ray.")] = "ray"
    precision: Precision = "auto"
    threads: Threads = 1
    plain: Plain = False

    def results_folder(self) -> Path:
        out = self.out.expanduser()
        if not (nearest := next(filter(Path.exists, [out, *out.absolute().parents]))).is_dir():
            raise InputError(f"--out {out} cannot be a folder, because {nearest} is a file.")
        return out

    def setup(self) -> "Setup":
        from bench.planning.request import Setup

        recipe = {field.name: value for field in fields(Recipe) if (value := getattr(self, field.name)) is not None}
        columns = Columns(**{name: getattr(self, name) for name in Columns._fields})
        return Setup(self.data_dir, self.max_train, recipe, columns, self.max_test, self.preset)

    def execution(self, deadline: float = math.inf, runs_per_gpu: int = 1, log: str | None = None) -> "Execution":
        from bench.execution.launch import Execution

        return Execution(
            self.executor, deadline, self.address, runs_per_gpu, self.precision, self.threads, log, self.plain
        )


def trains(command: Callable[..., None]) -> Callable[..., None]:
    """Give the command the training flags, as its first parameter, and its answers to --dry-run and Ctrl-C."""
    shared = signature(TrainingFlags).parameters

    @wraps(command)
    def wrapped(**values: Any) -> None:
        try:
            with _dry_run() if values.get("dry_run") else nullcontext():
                command(TrainingFlags(**{name: values.pop(name) for name in shared}), **values)
        except KeyboardInterrupt:
            typer.echo("\nInterrupted. Finished stages are stored, and the same command runs the rest.")
            raise typer.Exit(130) from None

    parameters = [*list(signature(command).parameters.values())[1:], *shared.values()]
    wrapped.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    wrapped.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapped


@contextmanager
def _dry_run() -> Iterator[None]:
    """Fetch nothing, and end by listing what would have been fetched."""
    with downloads_off() as wanted:
        try:
            yield
        except NotFetched:
            typer.echo("The stages can be listed once the task is fetched.")
        finally:
            if wanted:
                typer.echo(printable("\n  ".join(["Would fetch:", *wanted])))


def given(context: typer.Context) -> dict[str, Any]:
    """The flags that differ from their defaults, by the names of the command's parameters."""
    defaults = {parameter.name: parameter.default for parameter in context.command.params}
    return {name: value for name, value in context.params.items() if value not in (defaults[name], ())}


def deadline(time_limit: float | None) -> float:
    if time_limit is not None and not time_limit > 0:
        raise InputError(f"--time-limit must be above 0 minutes, not {time_limit:g}.")
    return time.monotonic() + 60 * (time_limit or math.inf)


def report_outcomes(outcomes: Sequence["Outcome"], console: "Console") -> int:
    """Say what is left undone, and return the exit status."""
    if not_started := sum(outcome.not_started for outcome in outcomes):
        console.print(f"Time limit reached. Stages not started: {not_started}. The same command runs the rest.")
    failures = [failure for outcome in outcomes for failure in outcome.failures]
    for failure in failures:
        typer.echo(printable(f"Error: {failure}"), err=True)
    return 1 if failures else 0
