"""From --bias and the task file's default to an entry for each bias model of each method."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench.planning.entries import Entry, named_method
from bench.request import is_plugin_file, task_bias
from methods import BiasModel, MethodWithBias, plugins
from methods.bias.base import DEFAULT_BIAS, bias_models, bias_name, bias_of, find_bias, reference_name
from tasks import InputError, Task


def with_biases(entries: Sequence[Entry], flags: Sequence[str], task: Task) -> list[Entry]:
    """A method keeps the bias model that --set gave it, and one of its own unless --bias or the task names another."""
    asked = _asked(flags, task)
    expanded = []
    for entry in entries:
        names = asked if isinstance(entry.method, MethodWithBias) else []
        if isinstance(entry.method, MethodWithBias) and "bias" in entry.fixed:
            names = _names(entry.method.settings()["bias"])
            # A bias model is no setting that tuning could have chosen otherwise.
            entry = replace(entry, fixed=tuple(name for name in entry.fixed if name != "bias"))
        expanded += [replace(entry, method=entry.method.with_stored({"bias": name})) for name in names] or [entry]
    return list({entry.name: entry for entry in expanded}.values())


def with_references(entries: Sequence[Entry], flags: Sequence[str], task: Task) -> list[Entry]:
    """After the baseline, each bias model alone."""
    used = [*map(find_bias, _asked(flags, task) or [DEFAULT_BIAS]), *(bias_of(entry.method) for entry in entries)]
    references = {model.name + model.changes(): Entry(model, required=True) for model in used if model}
    references |= {entry.name: entry for entry in entries if isinstance(entry.method, BiasModel)}
    baseline, *others = (entry for entry in entries if not isinstance(entry.method, BiasModel))
    return [baseline, *references.values(), *others]


def keeping_columns(task: Task, entries: Sequence[Entry]) -> Task:
    """The task, with rows that hold the columns which these bias models read."""
    columns = [name for entry in entries if (model := bias_of(entry.method)) for name in model.columns]
    return replace(task, bias_columns=tuple(dict.fromkeys(columns)))


def _asked(flags: Sequence[str], task: Task) -> list[str]:
    typed = flags or ([] if task.bias == DEFAULT_BIAS else [task_bias(task)])
    return list(dict.fromkeys(name for text in typed for name in _names(text)))


def _names(typed: str) -> list[str]:
    """Name the bias model that was typed, or those in the file."""
    if not is_plugin_file(typed):
        reference = reference_name(typed.partition(":")[0].strip().lower())
        if reference in plugins.installed():
            named_method(reference)
        return [bias_name(find_bias(typed))]
    loaded = plugins.load_file(Path(typed))
    if not (names := [name for name in bias_models() if reference_name(name) in loaded]):
        raise InputError(f'{typed} registers no bias model. Put @register_bias("name") above a FeatureBias.')
    return [bias_name(model) for name in names if (model := bias_of(named_method(reference_name(name))))]
