"""Decide whether a run keeps the head of its model. If so, it repairs that model, which is its baseline."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from bench.models.classifier import classifier_labels, first_text
from bench.models.kept_head import FIRST_TEXT
from bench.models.labels import match_labels
from bench.planning.entries import Entry
from bench.request import Request
from bench.wording import listed
from methods import BiasModel
from methods.baselines import Baseline, FineTuned
from methods.bias.base import DEFAULT_BIAS, bias_name
from methods.bias.no_evidence import NoEvidence
from methods.last_layer import LastLayerMethod
from methods.pretrained.checkpoints import Checkpoint
from tasks import InputError, Task

REPAIRS = ("afr", "dfr", "clever")  # the methods that leave the encoder as it is


def settle_head(
    request: Request, task: Task, encoder: Checkpoint, note: Callable[[str], None] = lambda text: None
) -> tuple[Task, Checkpoint]:
    """The task and the encoder as a run with a kept head reads them. Otherwise they stay as they are."""
    try:
        outputs = _kept_outputs(request, task, encoder)
    except InputError as obstacle:
        if task.recipe.head == "kept" or request.labels:
            raise InputError(f"The head of {encoder.name} cannot be kept. {obstacle}") from None
        if encoder.tuned_as:
            why = f" {obstacle}" if _chooses_a_label(encoder) and not task.recipe.head else ""
            note(f"{encoder.name} is a {encoder.tuned_as}. Its head is dropped, and each method trains a new one.{why}")
        return task, encoder
    labels = classifier_labels(encoder)
    note(f"{encoder.name} keeps its head, so the line bert is this model as given. --head new drops it.")
    if spare := [label for output, label in enumerate(labels) if output not in outputs]:
        note(f"it no longer answers {listed(spare, 'or')}, but the best of its other labels.")
    if hard := [name for name, split in task.test.items() if split.missed_by_encoder]:
        note(f"the table lacks {listed(hard)}, which would take a training of the whole model to make.")
    task = replace(task, recipe=replace(task.recipe, head="kept"))
    if not task.single_text:
        first: Any = encoder.config.get(FIRST_TEXT) or first_text(labels, task)
        note(f"it reads the {first} first.")
        task = replace(task, first=first, bias=bias_name(NoEvidence()) if task.bias == DEFAULT_BIAS else task.bias)
    return task, replace(encoder, kept_outputs=outputs)


def with_fine_tuned(entries: Sequence[Entry], task: Task) -> list[Entry]:
    """A method that trains the encoder gains from the rows too, so plain fine-tuning must stand beside it."""
    methods = [entry.method for entry in entries]
    trains = any(method.trains and not isinstance(method, Baseline | BiasModel | LastLayerMethod) for method in methods)
    lacking = task.recipe.head == "kept" and trains and FineTuned() not in methods
    return [*entries, Entry(FineTuned(), required=True)] if lacking else list(entries)


def _chooses_a_label(encoder: Checkpoint) -> bool:
    with suppress(InputError):
        return bool(classifier_labels(encoder))
    return False


def _kept_outputs(request: Request, task: Task, encoder: Checkpoint) -> tuple[int, ...]:
    """The model's output for each of the task's labels. Raises InputError with the reason if there are none."""
    others = {"--head new": task.recipe.head == "new", "--plant": request.plant, "--suite": request.suite}
    others["KernelGAT"] = task.recipe.architecture != "cls"
    if other := next(filter(others.get, others), None):
        raise InputError(f"A kept head does not go with {other}.")
    matched = match_labels(encoder.name, classifier_labels(encoder), task, request.labels)
    for label in task.labels:
        if (count := matched.count(label)) != 1:
            raise InputError(f"Each of the task's labels needs exactly one of the model's, and {label} has {count}.")
    return tuple(map(matched.index, task.labels))
