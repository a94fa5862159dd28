"""From a request to its experiments, each with the entries of its table."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console

from bench.models.architectures import ARCHITECTURES
from bench.models.classifier import first_text
from bench.models.tokens import fitting_length
from bench.planning.biases import keeping_columns, with_biases, with_references
from bench.planning.entries import Entry, apply_settings, choose_methods
from bench.planning.kept_head import REPAIRS, settle_head, with_fine_tuned
from bench.planning.planting import with_cue_bias
from bench.planning.presets import laptop_flags
from bench.planning.stages import Experiment
from bench.planning.suites import SUITES, Part
from bench.request import Request, flag
from bench.wording import counted
from methods.pretrained.checkpoints import find_checkpoint
from tasks import InputError, Task
from tasks.data import load_data
from tasks.errors import unknown
from tasks.groups import group_sizes
from tasks.loading import load_task
from tasks.network import NotFetched
from tasks.recipe import LORA_RATE
from tasks.sources.folders import open_split, split_folders


def experiments(request: Request, seeds: int, console: Console) -> Iterator[tuple[Experiment, list[Entry]]]:
    tables, lacking = _tables(request), []
    for task, entries in tables:
        try:
            experiment = load_experiment(request, task, console)
        except NotFetched:  # a stage is named after its rows and its encoder, so a dry run can look nothing up
            methods = ", ".join(entry.name for entry in entries)
            console.print(f"{heading(task)}: its stages can be listed once its data and encoder are fetched.")
            console.print(f"Would run, unless stored: {methods}, with {counted(seeds, 'seed')}.")
        except InputError as error:  # some of a paper's data cannot be downloaded
            lacking.append(error)
            if request.suite is None or request.task or len(lacking) == len(tables):
                raise lacking[0] from None
            console.print(f"Note: {heading(task)} is skipped. {error}")
        else:
            yield experiment, entries


def requested_task(request: Request, name: str, architecture: str | None = None) -> Task:
    """The task, with the recipe that the request makes of its own."""
    task = load_task(name, request.columns, request.also_test, request.source_preset)
    request.check_first(task)
    task = with_cue_bias(task, request.place) if request.place else task
    recipe: dict[str, Any] = {"architecture": architecture or task.recipe.architecture} | settled_flags(request, task)
    # A rate stands if it was given together with LoRA. Any other was chosen for full fine-tuning.
    if request.lr is None and (request.preset if task.recipe.lora else request.lora):
        recipe["lr"] = max(recipe.get("lr", task.recipe.lr), LORA_RATE)
    task = replace(task, recipe=replace(task.recipe, **{key: recipe[key] for key in recipe.keys() & vars(task.recipe)}))
    ARCHITECTURES[task.recipe.architecture].check_task(task)
    return task


def load_experiment(request: Request, task: Task, console: Console) -> Experiment:
    flags = settled_flags(request, task)
    try:
        notes: list[str] = []
        task, encoder = settle_head(request, task, find_checkpoint(task.recipe.model), notes.append)
        data = load_data(task, request.data_dir, flags.get("max_train"), flags.get("max_test"))
    except NotFetched:
        _look_for_every_set(task, request.data_dir)
        raise
    if encoder.kept_outputs and not task.single_text:  # only now, as a task's own order decides its clusters
        task = replace(task, first=first_text(encoder, task, request.first))
        data = replace(data, task=task)
        notes.append(f"it reads the {task.first} first. --first changes that.")
    if request.data_dir:
        _offer_nltk_data(request.data_dir)
    rows = f"{len(data.train.rows):,}{(' synthetic' if task.synthetic else '')} training rows"
    console.print(f"{heading(task)}: {rows}, encoder {encoder.name}.")
    for name, split in {"train": data.train, task.validation or "": data.validation, **data.tests}.items():
        if split and not split.coarse and (sizes := group_sizes(split.rows, task)):
            console.print(f"Groups of {name}: {sizes}.")
    for note in (*data.notes, *notes):
        console.print(f"Note: {note}")
    if not (task.states_length or request.max_length):
        length = fitting_length(encoder, data.train.rows, task.first, ARCHITECTURES[task.recipe.architecture].text)
        if length > task.recipe.max_length:
            console.print(f"Note: the training rows are long, so --max-length is {length}. A lower one trains faster.")
        task = replace(task, recipe=replace(task.recipe, max_length=length))
        data = replace(data, task=replace(data.task, recipe=task.recipe))
    changed = ", ".join(flag(name) for name, value in flags.items() if value != laptop_flags(task).get(name))
    preset = f"{request.preset}, changed by {changed}" if request.preset and changed else request.preset or ""
    return Experiment(data, task.recipe, encoder, preset)


def settled_flags(request: Request, task: Task) -> dict[str, Any]:
    """The recipe's values and the limits on rows, as the user or else the preset gave them."""
    given = {"max_train": request.max_train, "max_test": request.max_test, **request.recipe}
    usual = laptop_flags(task) if request.preset else {}
    return usual | {name: value for name, value in given.items() if value is not None}


def heading(task: Task) -> str:
    return task.name + ARCHITECTURES[task.recipe.architecture].in_heading


def _tables(request: Request) -> list[tuple[Task, list[Entry]]]:
    """Each table's task and entries. No set is loaded yet, so a wrong name is refused at once."""
    if request.suite is None:
        tasks = [requested_task(request, name) for name in request.task or ["demo"]]
        if len({task.name for task in tasks}) < len(tasks):
            names = ",".join(request.task)
            raise InputError(f"Two of the tasks in {names} have the same name, and would share a folder. Rename one.")
        tasks = [_with_head(request, task) for task in tasks]
        chosen = [
            choose_methods((), task, REPAIRS)
            if task.recipe.head == "kept" and not request.methods
            else choose_methods(request.methods or ["all"], task)
            for task in tasks
        ]
    else:
        parts = _suite_parts(request.suite.lower(), request)
        tasks = [requested_task(request, part.task, part.architecture) for part in parts]
        chosen = [choose_methods(request.methods, task, part.methods) for task, part in zip(tasks, parts, strict=True)]
    tables = []
    for task, entries in zip(tasks, apply_settings(chosen, request.set), strict=True):
        entries = with_references(with_biases(with_fine_tuned(entries, task), request.bias, task), request.bias, task)
        tables.append((keeping_columns(task, entries), entries))
    return tables


def _with_head(request: Request, task: Task) -> Task:
    """A kept head changes the default methods and bias model. No built-in task names a classifier."""
    if request.model or task.file:
        with suppress(NotFetched):
            return settle_head(request, task, find_checkpoint(task.recipe.model))[0]
    return task


def _suite_parts(suite: str, request: Request) -> list[Part]:
    """--task and --architecture narrow a suite."""
    if suite not in SUITES:
        raise unknown("suite", suite, SUITES)
    own = list(dict.fromkeys(part.task for part in SUITES[suite]))
    for name in (wanted := request.task or own):
        if name not in own:
            raise unknown(f"task of the suite {suite}", name, own)
    parts = [
        part for part in SUITES[suite] if part.task in wanted and request.architecture in (None, part.architecture)
    ]
    if not parts:
        raise InputError(f"The suite {suite} has no table of {', '.join(wanted)} with that --architecture.")
    return parts


def _look_for_every_set(task: Task, data_dir: Path | None) -> None:
    """So that a dry run lists all that it lacks, and not only the first thing."""
    for name, split in {"train": task.train, **task.test}.items():
        if split.sources:
            with suppress(NotFetched):
                open_split(name, split, split_folders(task, split, data_dir))


def _offer_nltk_data(data_dir: Path) -> None:
    """Let NLTK, here and in workers, find a WordNet that lies with the data."""
    beside = [folder / "nltk_data" for folder in (data_dir.resolve(), data_dir.resolve().parent)]
    if found := [str(folder) for folder in beside if folder.is_dir()]:
        os.environ["NLTK_DATA"] = os.pathsep.join(filter(None, [os.environ.get("NLTK_DATA"), *found]))
