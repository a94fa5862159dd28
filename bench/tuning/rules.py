"""Selection rules: which rows a candidate is judged on, and how."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from bench.judging.predictions import is_right
from bench.planning.stages import Experiment
from bench.store.scales import Scale
from bench.wording import counted
from methods.base import Array
from tasks import InputError, Task, probe
from tasks.data import load_tuning_set, tuned_on
from tasks.errors import unknown
from tasks.groups import SMALL_GROUP, group_rows
from tasks.rows import hold_out, training_digest
from tasks.splits import Split

ACCURACY, WORST_GROUP = "accuracy", "worst-group"
HELD_OUT_RULES = "balanced", ACCURACY, WORST_GROUP
_HELD_OUT = 0.2


@dataclass(frozen=True)
class Rule:
    name: str
    criterion: str  # completes "chosen by"
    experiment: Experiment  # what the candidates train in
    rows: Split
    groups: Sequence[Array]  # masks over the rows
    contaminated: Sequence[str] = ()
    group_labels: bool = False  # then the score is the worst group's accuracy, and otherwise the groups' mean

    def score(self, scores: Array, scale: Scale = "logits") -> float:
        right = is_right(scores, self.rows, scale)
        accuracies = [float(right[group].mean()) for group in self.groups]
        return min(accuracies) if self.group_labels else fmean(accuracies)


def make_rule(name: str, experiment: Experiment, data_dir: Path | None, notes: list[str]) -> Rule:
    task = experiment.data.task
    # No candidate is judged on a derived test set, so nothing is trained to make one.
    read = {test: spec for test, spec in task.test.items() if spec.sources or spec.held_out}
    validation = {name: spec for name, spec in task.tuning.items() if name == task.validation}
    data = replace(experiment.data, task=replace(task, test=read, tuning=validation), subsets={})
    name = next((rule for rule in (*HELD_OUT_RULES, *task.tuning) if rule.lower() == name.lower()), name)
    if name in HELD_OUT_RULES:
        return _held_out_rule(name, replace(experiment, data=data), notes)
    if name not in task.tuning:
        raise unknown(f"selection rule for {task.name}", name, [*HELD_OUT_RULES, *task.tuning])
    rows = load_tuning_set(task, name, data_dir)
    # These are the trainings of `run`. With logits on its test sets too, it can reuse them.
    data = replace(data, tests={**data.tests, f"tuning {name}": rows})
    criterion = f"accuracy on the {len(rows.rows):,} rows of {name}"
    everything = np.ones(len(rows.rows), dtype=bool)
    contaminated = tuned_on(experiment.data, name, data_dir)
    return Rule(name, criterion, replace(experiment, data=data), rows, [everything], contaminated)


def _held_out_rule(name: str, experiment: Experiment, notes: list[str]) -> Rule:
    data = experiment.data
    rows = data.train.rows
    if not data.task.train.group:
        rows = [row._replace(cluster=row.claim) for row in rows]
    kept, held_out = (Split(part, training_digest(part), data.train.origin) for part in hold_out(rows, _HELD_OUT))
    if not held_out.rows or len({row.label for row in kept.rows}) < len(data.task.labels):
        raise InputError("There are too few unrelated training rows to hold a fifth of them out for tuning.")
    experiment = replace(experiment, data=replace(data, train=kept, tests={"held out": held_out}))
    where = f"{len(held_out.rows):,} rows held out from training"
    missed = np.zeros(len(held_out.rows), dtype=bool)
    if name == ACCURACY:
        return Rule(name, f"accuracy on {where}", experiment, held_out, [~missed])
    if name == WORST_GROUP:
        groups = _group_masks(held_out, data.task, notes)
        criterion = f"the lowest accuracy among {len(groups)} groups (label by {data.task.attribute_name}) of {where}"
        return Rule(name, criterion, experiment, held_out, groups, group_labels=True)
    missed = probe.logits(kept.rows, held_out.rows, notes).argmax(axis=1) != held_out.gold
    kind = data.task.probe_name
    if missed.all() or not missed.any():
        raise InputError(
            f"The {kind} probe gets all {where} {'wrong' if missed.all() else 'right'}, so the rule {name} has "
            f"nothing to balance. Use more rows, or --rule {ACCURACY}."
        )
    criterion = (
        f"the mean of two accuracies on {where}: on the {np.sum(~missed):,} that a {kind} probe gets right, "
        f"and on the {np.sum(missed):,} that it gets wrong"
    )
    return Rule(name, criterion, experiment, held_out, [~missed, missed])


def _group_masks(split: Split, task: Task, notes: list[str]) -> list[Array]:
    if not task.attribute:
        raise InputError(f"The rule {WORST_GROUP} needs groups, and {task.name} has none. Give --attribute COLUMN.")
    group_of_row = np.array(group_rows(split.rows, task).slice_of_row)
    if (smallest := np.bincount(group_of_row).min()) < SMALL_GROUP:
        notes.append(f"The smallest held-out group has {counted(smallest, 'row')}, so the choice is partly noise.")
    return [group_of_row == group for group in np.unique(group_of_row)]
