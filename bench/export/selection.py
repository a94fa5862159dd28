"""Which run `export` means: the one in the latest table that agrees with the flags given."""

import re
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from rich.console import Console

from bench.planning.biases import with_biases
from bench.planning.entries import Entry, apply_settings, named_method
from bench.planning.experiments import load_experiment, requested_task, settled_flags
from bench.planning.stages import Experiment
from bench.request import Request, is_plugin_file
from bench.store.scores import Protocol, ScoreStore
from methods import BiasModel, plugins
from tasks import InputError, Task
from tasks.recipe import Recipe
from tasks.spec import builtin_names

_RECIPE_TERMS = [field.name for field in fields(Recipe) if field.name != "model"]
_HUB_COMMIT_LENGTH = 40


def select_method(typed: str, method_file: Path | None, request: Request, task: Task) -> Entry:
    """A name, an entry's name with its settings, or a plug-in file with one method."""
    if method_file:
        plugins.load_file(method_file)
    if is_plugin_file(typed):
        names = plugins.load_file(Path(typed))
        names = [name for name in names if not isinstance(named_method(name), BiasModel)] or names
        if len(names) > 1:
            raise InputError(f"{typed} registers {', '.join(names)}. Name one, and give the file as --method-file.")
        typed = names[0]
    name, _, shown = typed.strip().removesuffix("]").partition("[")
    method = named_method(name.lower())
    if method.alternatives():
        raise InputError(f"{method.name} is an oracle, with another setting on each test set, and not one model.")
    in_name = [f"{method.name}.{setting}" for setting in re.split(r",(?=\s*\w+=)", shown) if setting]
    (entries,) = apply_settings(apply_settings([[Entry(method, required=True)]], in_name), request.set)
    entries = with_biases(entries, request.bias, task)
    if len(entries) > 1:
        meant = ", ".join(entry.name for entry in entries)
        raise InputError(
            f"export writes one model, and these settings name {len(entries)}: {meant}. Export each alone."
        )
    deciding = [entries[0].method] if entries[0].method.trains else entries[0].method.needs().values()
    for model in deciding:
        if isinstance(model, BiasModel) and (model.columns or model.group_labels):
            read = f"the column {model.columns[0]!r}" if model.columns else "the attribute's column"
            raise InputError(
                f"{method.name}{entries[0].method.changes()} reads {read} when it predicts, and an "
                "exported model is given only the texts. A method such as poe needs the column only to train."
            )
    return entries[0]


def with_tuned_recipe(entry: Entry, protocol: Protocol, out: Path) -> Entry:
    """An entry's name shows its settings, but not a rate or epochs that were tuned for it."""
    recipes = (stored.recipe for stored in ScoreStore(out).methods(protocol) if stored.name == entry.name)
    return replace(entry, recipe=next(recipes, {}))


def select_task(request: Request, out: Path) -> Task:
    if len(request.task) > 1:
        raise InputError("export writes one model, so give one --task.")
    return requested_task(request, request.task[0] if request.task else _last_task(out))


def select_experiment(request: Request, task: Task, out: Path, console: Console) -> tuple[Experiment, Protocol | None]:
    flags = {name: getattr(task.recipe, name, value) for name, value in settled_flags(request, task).items()}
    trained = (protocol for protocol in ScoreStore(out).protocols(task.name) if protocol.encoder)
    protocol = next((protocol for protocol in trained if _agrees(protocol, flags)), None)
    if protocol is None:
        console.print(f"Note: {out} has no table of {task.name} with this recipe, so the method has not been scored.")
        return load_experiment(request, task, console), None
    recipe = replace(task.recipe, **_recipe_terms(protocol))
    if task.recipe.head_lr is None and recipe.head_lr == recipe.lr:
        recipe = replace(recipe, head_lr=None)  # so that it follows an entry's own rate, as it did in the table
    if protocol.encoder not in (recipe.model, _folder_name(recipe.model)):
        if len(protocol.terms["encoder_revision"]) != _HUB_COMMIT_LENGTH:
            raise InputError(f"The table's encoder is a folder called {protocol.encoder}. Give its path with --model.")
        recipe = replace(recipe, model=protocol.encoder)
    sampled = protocol.train_rows < protocol.available_train_rows
    limits = Request(
        data_dir=request.data_dir,
        labels=request.labels,
        first=request.first,
        max_train=protocol.train_rows if sampled else None,
        max_test=protocol.max_test,
    )
    experiment = load_experiment(limits, replace(task, recipe=recipe, states_length=True), console)
    if changed := [term for term, value in experiment.training_terms.items() if protocol.terms.get(term) != value]:
        raise InputError(
            f"The table of {task.name} was trained with another {' and '.join(changed)}. "
            "Give the --task, --data-dir, --preset, --model, --labels, --first and columns of that run, or run again."
        )
    return experiment, protocol


def _last_task(out: Path) -> str:
    protocols = [protocol for protocol in ScoreStore(out).protocols() if protocol.encoder and not protocol.planted]
    if not protocols:
        raise InputError(f"There are no stored runs in {out}. Use the run command first, or pass --out or --task.")
    if protocols[0].task not in builtin_names():
        raise InputError(f"The task last run is {protocols[0].task}. Give its file with --task.")
    return protocols[0].task


def _recipe_terms(protocol: Protocol) -> dict[str, Any]:
    return {term: protocol.terms[term] for term in _RECIPE_TERMS}


def _agrees(protocol: Protocol, flags: dict[str, Any]) -> bool:
    model, max_train = flags.get("model"), flags.get("max_train")
    flags = flags | ({"bias_head": Recipe.bias_head} if protocol.single_text else {})  # which have no such head
    return (
        all(flags.get(term, value) == value for term, value in _recipe_terms(protocol).items())
        and (model is None or protocol.encoder in (model, _folder_name(model)))
        and flags.get("max_test") in (None, protocol.max_test)
        and (max_train is None or protocol.train_rows == min(max_train, protocol.available_train_rows))
    )


def _folder_name(model: str) -> str | None:
    folder = Path(model).expanduser()
    return folder.resolve().name if folder.is_dir() else None
