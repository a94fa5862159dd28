"""The flags that several commands share, and how such a command ends."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from bench.wording import printable

if TYPE_CHECKING:
    from rich.console import Console

    from bench.execution.scheduler import Outcome

MOST_SEEDS = 1000


class ArchitectureName(StrEnum):
    CLS = "cls"
    KERNELGAT = "kernelgat"


class ExecutorName(StrEnum):
    RAY = "ray"
    INLINE = "inline"


class PresetName(StrEnum):
    LAPTOP = "laptop"


class PrecisionName(StrEnum):
    AUTO = "auto"
    FP32 = "fp32"
    BF16 = "bf16"


Methods = Annotated[
    list[str] | None, Option(help="all (the default), extra, names or your own .py files, separated by commas.")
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
Group = Annotated[str | None, Option(help="A column whose rows stay together in a split. Default: the claim.")]
MethodFile = Annotated[Path | None, Option(help="The plug-in file that defines the method.")]
Out = Annotated[Path, Option(help="Where runs and tables go.")]
MaxTrain = Annotated[int | None, Option(min=2, help="Train on a fixed random sample of this many rows.")]
MaxTest = Annotated[int | None, Option(min=2, help="Test on a fixed sample of each set that has more rows than this.")]
Preset = Annotated[
    PresetName | None, Option(help="laptop: a small encoder and fewer rows, for a CPU. Flags override it.")
]
Epochs = Annotated[int | None, Option(help="Passes over the training rows.")]
Lr = Annotated[float | None, Option(help="The encoder's learning rate.")]
HeadLr = Annotated[float | None, Option(help="The heads' learning rate. Else the task's, else --lr.")]
BatchSize = Annotated[int | None, Option(help="Rows in a training step.")]
Architecture = Annotated[ArchitectureName | None, Option(help="kernelgat reads the evidence sentence by sentence.")]
Settings = Annotated[list[str] | None, Option("--set", help="Such as poe.alpha=0.5. May be repeated.")]
Tuned = Annotated[bool, Option("--tuned", help="Use the settings that tune chose.")]
Address = Annotated[str | None, Option(help="Join the running Ray cluster at this address.")]
RunsPerGpu = Annotated[int, Option(min=1, max=64, help="How many trainings share one GPU.")]
Precision = Annotated[
    PrecisionName, Option(envvar="DEBIAS_BENCH_PRECISION", help="auto takes bf16 where the hardware has it, else fp32.")
]
Threads = Annotated[int, Option(min=1, max=1024, help="CPU threads for each training. Logits depend on their number.")]
Executor = Annotated[ExecutorName, Option(help="inline runs in this process, without Ray.")]
TimeLimit = Annotated[float | None, Option(help="Start no new stage after this many minutes.")]
DryRun = Annotated[bool, Option("--dry-run", help="List what would be fetched and trained. Uses no network.")]


def recipe(
    model: Model, epochs: Epochs, lr: Lr, head_lr: HeadLr, batch_size: BatchSize, architecture: Architecture
) -> dict[str, object]:
    """The task's recipe keys that flags replace."""
    flags = {"model": model, "epochs": epochs, "lr": lr, "head_lr": head_lr, "batch_size": batch_size}
    flags["architecture"] = architecture and architecture.value
    return {key: value for key, value in flags.items() if value is not None}


def deadline(time_limit: float | None) -> float:
    from tasks import InputError

    if time_limit is not None and not time_limit > 0:
        raise InputError(f"--time-limit must be above 0 minutes, not {time_limit:g}.")
    return time.monotonic() + 60 * (time_limit or math.inf)


def results_folder(out: Path) -> Path:
    from tasks import InputError

    out = out.expanduser()
    if not (nearest := next(filter(Path.exists, [out, *out.absolute().parents]))).is_dir():
        raise InputError(f"--out {out} cannot be a folder, because {nearest} is a file.")
    return out


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        typer.echo("\nInterrupted. Finished stages are stored, and the same command runs the rest.")
        raise typer.Exit(130) from None


def report_outcomes(outcomes: Sequence["Outcome"], console: "Console") -> int:
    """Say what is left undone, and return the exit status."""
    if not_started := sum(outcome.not_started for outcome in outcomes):
        console.print(f"Time limit reached. Stages not started: {not_started}. The same command runs the rest.")
    failures = [failure for outcome in outcomes for failure in outcome.failures]
    for failure in failures:
        typer.echo(printable(f"Error: {failure}"), err=True)
    return 1 if failures else 0
