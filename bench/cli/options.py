"""The flags of a request, for the commands that train, and how such a command ends."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_origin

import typer
from typer import Option

from bench import request
from bench.request import KEYWORDS, Machine, Request, read_keywords
from bench.wording import printable

if TYPE_CHECKING:
    from bench.execution.scheduler import Outcome

HELP = {
    "task": "Built-in tasks (demo by default), task files or data files, separated by commas.",
    "methods": "all (the default), extra, names or your own .py files, separated by commas.",
    "bias": "Bias models, separated by commas: claim, overlap and others (see list), or your own .py files.",
    "suite": "clever or cicr: all that the paper's tables need.",
    "also_test": "Add test sets: built-in ones (see list) or data files, separated by commas.",
    "plant": "Plant a cue word that gives the label in this share of the rows: 0.9, or 0.7,0.9.",
    "plant_in": "Where it goes. Default: claim.",
    "seeds": f"Train with seeds 1 to this. Default: {request.SEEDS}.",
    "set": "Such as poe.alpha=0.5, or poe.alpha=0.5,1,2 for a line each. May be repeated.",
    "tuned": "Use the settings that tune chose.",
    "model": "A transformers encoder, or a classifier to repair: a Hub id or a folder.",
    "head": "Default: kept if --model is a classifier with the task's labels. It is then the baseline, untrained.",
    "labels": "If a classifier's labels have other names, the task's label for each: yes=a,no=b.",
    "first": "The text that a classifier reads first. Default: evidence for an NLI model, else as the task says.",
    "data_dir": "The folder that holds the task's files, or its parent.",
    "claim": "A data file's column of claims, if its name is not a usual one.",
    "evidence": "Its column of evidence.",
    "text": "Its column of texts, if a row is one text and not a pair.",
    "label": "Its column of labels. For scores, add a threshold: 'toxicity>=0.5'.",
    "group": "A column of rows that belong together, such as a document's id: a split never parts them.",
    "attribute": "A column that should not decide the label, such as a topic. Gives worst-group accuracy.",
    "preset": "A small encoder and fewer rows, for a CPU.",
    "max_train": "Train on a fixed random sample of this many rows.",
    "max_test": "Test on a fixed sample of each set that is larger.",
    "epochs": "Passes over the training rows.",
    "lr": "The encoder's learning rate. With --lora, the default is at least 2e-4.",
    "head_lr": "The heads' learning rate. Else the task's, else --lr.",
    "warmup": "The share of the steps over which the rate rises, such as 0.1. Else the task's, else 0.",
    "weight_decay": "AdamW's, on all but biases and layer norms, such as 0.01. Else the task's, else 0.",
    "batch_size": "Rows in a training step.",
    "max_length": "Tokens that a row may have. Default: the task's, or else 128, 256 or 512, to fit the rows.",
    "lora": "Train LoRA adapters of this rank, not the whole encoder.",
    "select": "best-epoch is chosen on validation rows.",
    "bias_head": "What a joint method's bias head reads: the pooled vector, or token states.",
    "architecture": "kernelgat reads each evidence sentence.",
    "out": "Where runs and tables go.",
    "address": "Join the running Ray cluster at this address.",
    "executor": "inline runs in this process, without Ray.",
    "precision": "auto takes bf16 where the hardware has it, else fp32.",
    "threads": "CPU threads for each training. Logits depend on their number.",
    "plain": "Train with the stock encoder in fp32, without CUDA graphs or compiling. Slower.",
    "runs_per_gpu": "How many trainings share one GPU.",
    "keep_weights": "Store the weights, for export and later test sets.",
    "time_limit": "Start no new stage after this many minutes.",
    "log": "Write each training's curves to OUT/runs/tensorboard.",
    "prepare_only": "Download, read and augment only.",
    "dry_run": "List the downloads and stages, and estimate the time. No network.",
}
# For the commands that take a few of these flags, and no request.
Model = Annotated[str | None, Option(help=HELP["model"])]
DataDir = Annotated[Path | None, Option(help=HELP["data_dir"])]
Claim = Annotated[str | None, Option(help=HELP["claim"])]
Evidence = Annotated[str | None, Option(help=HELP["evidence"])]
Label = Annotated[str | None, Option(help=HELP["label"])]
Text = Annotated[str | None, Option(help=HELP["text"])]
Group = Annotated[str | None, Option(help=HELP["group"])]
Attribute = Annotated[str | None, Option(help=HELP["attribute"])]
Precision = Annotated[request.Precision, Option(envvar=request.PRECISION_VARIABLE, help=HELP["precision"])]
Threads = Annotated[int, Option(min=1, max=1024, help=HELP["threads"])]
Plain = Annotated[bool, Option("--plain", help=HELP["plain"])]
MethodFile = Annotated[Path | None, Option(help="The plug-in file that defines the method.")]
Command = Callable[..., None]


def takes_request(without: str = "", **helps: str) -> Callable[[Command], Command]:
    """Give a command a request's flags, as its parameters `request` and `machine`. `helps` replace the usual ones."""
    defaults = {field.name: field.default for cls in (Request, Machine) for field in fields(cls)}
    names = [name for name in KEYWORDS if name not in without.split()]

    def parameter(name: str) -> Parameter:
        hint, default = KEYWORDS[name], defaults[name]
        if get_origin(hint) is tuple:
            hint, default = list[str] | None, None
        variable = request.PRECISION_VARIABLE if name == "precision" else None
        option = Option(request.flag(name), help=(HELP | helps)[name], envvar=variable)
        return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[hint, option])

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapped(**values: Any) -> None:
            try:
                command(*read_keywords({name: values.pop(name) for name in names}), **values)
            except KeyboardInterrupt:
                typer.echo("\nInterrupted. Finished stages are stored, and the same command runs the rest.")
                raise typer.Exit(130) from None

        parameters = [*list(signature(command).parameters.values())[2:], *map(parameter, names)]
        wrapped.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        wrapped.__annotations__ = {slot.name: slot.annotation for slot in parameters}
        return wrapped

    return decorate


def end(outcomes: Sequence["Outcome"]) -> None:
    """Say what failed, and exit with the status."""
    failures = [failure for outcome in outcomes for failure in outcome.failures]
    for failure in failures:
        typer.echo(printable(f"Error: {failure}"), err=True)
    raise typer.Exit(1 if failures else 0)
