"""From what the user typed to the experiments, and the methods to compare in each."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rich.console import Console

from bench.models.architectures import ARCHITECTURES
from bench.planning.biases import keeping_columns, with_biases, with_reference_rows
from bench.planning.choices import Choice, apply_settings, choose_methods
from bench.planning.lists import task_names
from bench.planning.plan import Experiment
from bench.planning.planting import with_cue_bias
from bench.planning.presets import laptop_flags
from bench.planning.suites import SUITES
from bench.wording import counted
from methods.pretrained.checkpoints import find_checkpoint
from tasks import InputError, Task
from tasks.data import load_data
from tasks.errors import unknown
from tasks.loading import load_task
from tasks.network import NotFetched
from tasks.planted import Place
from tasks.sources.folders import open_split, split_folders
from tasks.spec import Columns


@dataclass(frozen=True)
class Setup:
    """The flags that say what to train on, and how. The rest is left to the task."""

    data_dir: Path | None = None
    max_train: int | None = None
    recipe: Mapping[str, Any] = field(default_factory=dict)
    columns: Columns | None = None
    max_test: int | None = None
    preset: str | None = None  # it fills in what the flags leave open
    also_test: Sequence[str] = ()
    plant_in: Place | None = None  # if a shortcut is to be planted

    def task(self, name: str, **recipe: Any) -> Task:
        # With --max-train, the user may want more rows than the preset's own source has.
        task = load_task(name, self.columns, self.also_test, None if self.max_train else self.preset)
        task = with_cue_bias(task, self.plant_in) if self.plant_in else task
        recipe |= {key: value for key, value in self.flags(task).items() if hasattr(task.recipe, key)}
        task = replace(task, recipe=replace(task.recipe, **recipe))
        ARCHITECTURES[task.recipe.architecture].check_task(task)
        return task

    def experiment(self, task: Task, console: Console) -> Experiment:
        data_dir, flags = self.data_dir and self.data_dir.expanduser(), self.flags(task)
        try:
            encoder = find_checkpoint(task.recipe.model)
            data = load_data(task, data_dir, flags.get("max_train"), flags.get("max_test"))
        except NotFetched:
            _look_for_every_set(task, data_dir)
            raise
        if data_dir:
            _offer_nltk_data(data_dir)
        rows = f"{len(data.train.rows):,}{(' synthetic' if task.synthetic else '')} training rows"
        console.print(f"{describe(task)}: {rows}, encoder {encoder.name}.")
        for note in data.notes:
            console.print(f"Note: {note}")
        if head := encoder.dropped_head:
            console.print(f"Note: {encoder.name} is a {head}. Its head is dropped, and each method trains a new one.")
        return Experiment(data, task.recipe, encoder, self._preset_caption(task))

    def flags(self, task: Task) -> dict[str, Any]:
        """The recipe's values and the limits on rows, as the user or else the preset gave them."""
        given = {"max_train": self.max_train, "max_test": self.max_test, **self.recipe}
        return (laptop_flags(task) if self.preset else {}) | {key: one for key, one in given.items() if one is not None}

    def _preset_caption(self, task: Task) -> str:
        usual = laptop_flags(task)
        changed = [f"--{key.replace('_', '-')}" for key, one in self.flags(task).items() if one != usual.get(key)]
        return f"{self.preset}, changed by {', '.join(changed)}" if self.preset and changed else self.preset or ""


@dataclass(frozen=True)
class Request:
    task: Task
    choices: list[Choice]

    def describe_unplanned(self, seeds: int, console: Console) -> None:
        """A stage is named after its rows and its encoder, so without them a dry run can look nothing up."""
        methods = ", ".join(choice.method.name + choice.method.changes() for choice in self.choices)
        console.print(f"{describe(self.task)}: its stages can be listed once its data and encoder are fetched.")
        console.print(f"Would run, unless stored: {methods}, with {counted(seeds, 'seed')}.")


def describe(task: Task) -> str:
    return task.name + ARCHITECTURES[task.recipe.architecture].in_heading


def task_requests(
    setup: Setup, tasks: str | None, methods: Sequence[str], settings: Sequence[str], biases: Sequence[str] = ()
) -> list[Request]:
    loaded = [setup.task(name) for name in task_names("demo" if tasks is None else tasks)]
    if len({task.name for task in loaded}) < len(loaded):
        raise InputError(f"Two of the tasks in {tasks} have the same name, and would share a folder. Rename one file.")
    return _with_settings(
        [Request(task, choose_methods(methods or ["all"], task)) for task in loaded], settings, biases
    )


def suite_requests(
    setup: Setup,
    suite: str,
    tasks: str | None,
    methods: Sequence[str],
    settings: Sequence[str],
    biases: Sequence[str] = (),
) -> list[Request]:
    """`tasks` and the architecture narrow the suite; `methods` are added to each of its parts."""
    if suite not in SUITES:
        raise unknown("suite", suite, SUITES)
    own_tasks = list(dict.fromkeys(part.task for part in SUITES[suite]))
    wanted = own_tasks if tasks is None else task_names(tasks)
    for name in wanted:
        if name not in own_tasks:
            raise unknown(f"task of the suite {suite}", name, own_tasks)
    requests = []
    for part in SUITES[suite]:
        if part.task in wanted and setup.recipe.get("architecture") in (None, part.architecture):
            task = setup.task(part.task, architecture=part.architecture)
            requests.append(Request(task, choose_methods(methods, task, offered=part.methods)))
    if not requests:
        raise InputError(f"The suite {suite} has no table of {', '.join(wanted)} with that --architecture.")
    return _with_settings(requests, settings, biases)


def _with_settings(requests: list[Request], assignments: Sequence[str], biases: Sequence[str]) -> list[Request]:
    tables = apply_settings([request.choices for request in requests], assignments)
    changed = []
    for request, choices in zip(requests, tables, strict=True):
        rows = with_reference_rows(with_biases(choices, biases, request.task), biases, request.task)
        changed.append(Request(keeping_columns(request.task, rows), rows))
    return changed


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
