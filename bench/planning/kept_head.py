"""Decide whether a run keeps the head of its model. If so, it repairs that model, which is its baseline."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from bench.models.classifier import classifier_labels
from bench.models.labels import match_labels
from bench.planning.entries import Entry
from bench.request import Request
from bench.wording import listed
from methods import BiasModel, Method
from methods.baselines import AsGiven, FineTuned
from methods.bias.base import DEFAULT_BIAS, bias_name
from methods.bias.fitted import FittedBias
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
        if task.recipe.head == "kept" or request.labels or request.first:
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
    bias = bias_name(NoEvidence()) if task.bias == DEFAULT_BIAS and not task.single_text else task.bias
    return replace(task, recipe=replace(task.recipe, head="kept"), bias=bias), replace(encoder, kept_outputs=outputs)


def trains_encoder(method: Method, task: Task) -> bool:
    """Whether it or a method that it needs does. If not, rates and epochs have no effect on it."""
    method = method.for_task(task)
    if task.recipe.head == "kept" and isinstance(method, AsGiven | NoEvidence | LastLayerMethod | FittedBias):
        return False
    needs = (need for need in method.needs().values() if isinstance(need, Method))
    return method.trains or any(trains_encoder(need, task) for need in needs)


def with_fine_tuned(entries: Sequence[Entry], task: Task) -> list[Entry]:
    """A method that trains the encoder gains from the rows too, so plain fine-tuning must stand beside it."""
    methods = [entry.method for entry in entries]
    own = (method for method in methods if method.trains and not isinstance(method, BiasModel))
    is_needed = task.recipe.head == "kept" and any(trains_encoder(method, task) for method in own)
    return [*entries, Entry(FineTuned(), required=True)] if is_needed and FineTuned() not in methods else list(entries)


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
