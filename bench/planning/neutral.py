"""Give each cheap bias model of a plan its `neutral` set, and say before training which sets can give a verdict."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bench.planning.entries import Entry
from bench.planning.stages import Experiment
from methods.base import Array
from methods.bias.base import bias_name
from methods.bias.fitted import FittedBias
from methods.hooks import visible
from methods.plugins import explain, fresh
from tasks import InputError
from tasks.probe import cached_logits
from tasks.spec import SINGLE_TEXT_BIAS
from tasks.splits import Split, TaskData
from tasks.subsets import with_neutral_set


def with_neutral_sets(experiment: Experiment, entries: Sequence[Entry], note: Callable[[str], None]) -> Experiment:
    """A planted task has a neutral set already, and with single texts the probe is a bag of words itself."""
    data = replace(experiment.data, notes=[])
    for entry in () if experiment.planted else entries:
        model = entry.method
        if isinstance(model, FittedBias) and not (data.task.single_text and bias_name(model) == SINGLE_TEXT_BIAS):
            logits = partial(_logits, model, experiment, data.notes)
            data = with_neutral_set(data, logits, entry.name, bias_name(model))
    for text in (*data.notes, *_notes_on_verdict(data)):
        note(text)
    return experiment if data.subsets == experiment.data.subsets else replace(experiment, data=data)


def sets_in_words(data: TaskData) -> str:
    sets = (f"{name} {len(data.rows_of(name)):,} ({data.kind_of(name)})" for name in data.tests | data.subsets)
    return f"Test sets, with their rows and kind: {', '.join(sets)}."


def _logits(model: FittedBias, experiment: Experiment, notes: list[str], split: Split) -> Array:
    """The logits that the model's stage will give. They are needed now, to count the rows before any training."""

    def fit_and_predict() -> Array:
        own, task = fresh(model), experiment.data.task
        train, rows = (visible(model, part.rows, task.keep_columns) for part in (experiment.train, split))
        try:
            fitted = own.fit(own.inputs(train), np.array(experiment.train.gold), len(task.labels))
            return own.predict(fitted, rows)[own.head]
        except (Exception, SystemExit) as error:  # its stage will fail too, and the other methods still run
            raise InputError(f"{explain(error)}.") from error

    return cached_logits([experiment.keys.fit(model).key, split.digest], fit_and_predict, notes)


def _notes_on_verdict(data: TaskData) -> Iterator[str]:
    task, kinds = data.task, {name: data.kind_of(name) for name in data.tests | data.subsets}
    own = (name for name in data.tests if not (task.is_builtin(task.test[name]) or task.test[name].kind))
    if guessed := [name for name in own if kinds[name] == "challenge"]:
        yield (
            f"Taken for challenge sets, where the shortcut should fail: {', '.join(guessed)}. "
            'If one is drawn like the training rows, give it kind = "usual" in a task file.'
        )
    if {"challenge", "neutral"}.isdisjoint(kinds.values()) and not any(map(data.groups, kinds)):
        fix = "Test on more rows" if task.in_distribution else "Name the task's in_distribution set"
        yield (
            "This run can give no verdict, as no test set here shows whether a method removes a shortcut. "
            f"{fix} to get a neutral set, add a challenge set with --also-test, or name groups with --attribute."
        )
