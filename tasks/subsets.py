"""Cut test sets out of another: by a filter, by the probe's errors, or so that a bias model is useless."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tasks import probe
from tasks.errors import InputError
from tasks.files import digest
from tasks.linear import Array
from tasks.neutral import FEWEST_ROWS, NEUTRAL, neutral_positions
from tasks.rows import Row
from tasks.spec import Task
from tasks.splits import SAMPLED, Split, Subset, TaskData
from tasks.words import name_key

_MARKS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def filtered_sets(task: Task, tests: dict[str, Split], notes: list[str]) -> dict[str, Subset]:
    subsets = {}
    for name, spec in task.test.items():
        if not (parent := spec.subset_of):
            continue
        labels = task.labels_of(spec)
        positions = [
            position
            for position, row in enumerate(tests[parent].rows)
            if labels[row.label] not in spec.skip_labels and len(row.evidence) <= (spec.max_sentences or math.inf)
        ]
        limits = [f"not labelled {' or '.join(spec.skip_labels)}"] if spec.skip_labels else []
        if spec.max_sentences:
            limits.append(f"with fewer than {spec.max_sentences + 1} evidence sentences")
        origin = f"{parent} rows {', '.join(limits)}".strip()
        if positions:
            subsets[name] = Subset(parent, positions, digest([tests[parent].digest, positions]), origin)
        else:
            notes.append(f"{name}: left out, because there are no {origin}.")
    return subsets


def hard_sets(task: Task, train: Sequence[Row], tests: dict[str, Split], notes: list[str]) -> dict[str, Subset]:
    subsets, reads = {}, task.probe_name
    for name, spec in task.test.items():
        if not (parent := spec.missed_by_probe):
            continue
        split = tests[parent]
        if spec.marked_by and any(row.columns[spec.marked_by] for row in split.rows):
            positions = _marked(parent, split, spec.marked_by)
            key, reason = digest([split.digest, positions]), f"no {parent} row is marked by the column {spec.marked_by}"
            origin = f"{parent} rows that, by the file's column {spec.marked_by}, a {reads} model misses"
        else:
            key = probe.key(train, split.digest)
            try:
                positions = _missed_by_probe(train, split, notes)
            except probe.TooManyLabels as error:
                notes.append(f"{name}: left out. {error}")
                continue
            reason = f"the {reads} probe gets every {parent} row right"
            origin = f"{parent} rows that a {reads} TF-IDF probe misses"
        if positions:
            subsets[name] = Subset(parent, positions, key, origin)
        else:
            notes.append(f"{name}: left out, because {reason}.")
    return subsets


def _marked(name: str, split: Split, column: str) -> list[int]:
    for row in split.rows:
        if name_key(mark := row.columns[column]) not in _MARKS:
            raise InputError(f"{name}, id {row.id[:40]!r}: {column} must be true or false, not {mark[:40]!r}.")
    return [position for position, row in enumerate(split.rows) if _MARKS[name_key(row.columns[column])]]


def _missed_by_probe(train: Sequence[Row], split: Split, notes: list[str]) -> list[int]:
    answers = split.by_own_labels(probe.logits(train, split.rows, notes)).argmax(axis=1)
    return np.flatnonzero(answers != split.gold).tolist()


def with_neutral_set(data: TaskData, logits: Callable[[Split], Array], model: str = "", bias: str = "") -> TaskData:
    """Add the in-distribution rows on which a bias model is useless, or else note why not.

    `model` is the bias model's name in a table, and `bias` its name in --bias. The probe has neither.
    """
    task, sets = data.task, data.tests | data.subsets
    if (tested_on := task.in_distribution or "") not in sets:
        return data
    name = "-".join(filter(None, [NEUTRAL, *bias.split(":")]))
    while name_key(name) in map(name_key, (*task.test, *task.tuning, *sets)):
        name += "-sample"
    parent = task.test[tested_on].parent or tested_on
    split, shown = data.tests[parent], model or f"a {task.probe_name} TF-IDF probe"
    among = np.array(data.subsets[tested_on].positions if tested_on in data.subsets else range(len(split.rows)))
    try:
        scores = split.by_own_labels(logits(split))[among]
    except InputError as error:
        data.notes.append(f"{name}: left out. {error}")
        return data
    if not np.ptp(scores, axis=0).any():  # as when the set lacks the column that the model reads
        data.notes.append(f"{name}: left out, because {shown} gives every {tested_on} row the same scores.")
        return data
    positions = among[neutral_positions(scores, np.array(split.gold)[among])].tolist()
    if len(positions) < FEWEST_ROWS:
        more = "Raise --max-test" if data.max_test and split.origin.startswith(SAMPLED) else "Add rows"
        data.notes.append(
            f"{name}: left out, because it needs {FEWEST_ROWS} rows on which {shown} is of no use, and {tested_on} "
            f"gives {len(positions)} of its {len(among):,}. {more}, or merge rare labels in a task file."
        )
        return data
    origin = f"{tested_on} rows, sampled so that the scores of {shown} say nothing of the label"
    subset = Subset(parent, positions, digest([split.digest, positions]), origin, model)
    return replace(data, subsets=data.subsets | {name: subset})
