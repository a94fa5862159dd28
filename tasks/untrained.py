"""Load a task's test sets for a model that is not trained here. Training rows serve the probe alone."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

from tasks import probe
from tasks.data import SetReader, as_test_set, load_data, require_every_label, sampled
from tasks.errors import InputError, unknown
from tasks.groups import require_groups
from tasks.linear import FOLDS, Array, out_of_fold
from tasks.neutral import NEUTRAL
from tasks.related import Relations
from tasks.rows import Row, folds_of
from tasks.sources.folders import open_split, split_folders
from tasks.spec import Task
from tasks.splits import Split, TaskData
from tasks.subsets import filtered_sets, with_neutral_set


def load_test_data(
    task: Task, data_dir: Path | None = None, max_test: int | None = None, only: Collection[str] = ()
) -> TaskData:
    """Load the sets named in `only`, or all, and those that they are cut from."""
    is_one_file = task.inferred and any(spec.held_out for spec in task.test.values())
    task = _narrowed(_all_test_rows(task) if is_one_file else task, only)
    reader, wants_neutral = SetReader(task, data_dir), bool(task.in_distribution) and (NEUTRAL in only or not only)
    # A user's test sets lose the rows that training has, as they do in `run`.
    reads_train = any(spec.missed_by_probe or not task.is_builtin(spec) for spec in task.test.values())
    if (reads_train or wants_neutral) and not is_one_file:
        try:
            open_split("train", task.train, split_folders(task, task.train, data_dir))
        except InputError as error:
            if any(spec.held_out for spec in task.test.values()):
                raise
            reader.notes.append(f"{error} So there is no hard set, and the probe is fitted out of fold on test rows.")
        else:
            return load_data(task, data_dir, max_test=max_test)
    tests = {}
    for name, spec in task.test.items():
        if spec.sources:
            rows, origin = reader.read(name, spec)
            rows = _clustered(rows, task) if spec is task.train else rows
            tests[name] = sampled(task, name, as_test_set(task, spec, rows, origin), max_test)
    data = TaskData(
        task, Split([], "", ""), [], tests, filtered_sets(task, tests, reader.notes), reader.notes, max_test
    )
    return with_neutral_set(data, lambda split: _out_of_fold(split.rows, data)) if wants_neutral else data


def _all_test_rows(task: Task) -> Task:
    added = {name: spec for name, spec in task.test.items() if spec.sources}
    return replace(task, test={"test": task.train} | added, named_in_distribution="test")


def _narrowed(task: Task, only: Collection[str]) -> Task:
    """A set that is made of a trained encoder's errors is always left out."""
    offered = [name for name, spec in task.test.items() if not spec.missed_by_encoder]
    known = list(dict.fromkeys([*offered, *[NEUTRAL] * bool(task.in_distribution)]))
    if strange := [name for name in only if name not in known]:
        raise unknown("test set", strange[0], known)
    wanted = {name if name in task.test else task.in_distribution or "" for name in only or offered}
    wanted |= {task.test[name].parent or name for name in wanted}
    return replace(
        task,
        test={name: spec for name, spec in task.test.items() if name in wanted or spec.held_out},
        tuning={name: replace(spec, contaminates=()) for name, spec in task.tuning.items()},
        named_in_distribution=task.in_distribution or "",
    )


def _clustered(rows: Sequence[Row], task: Task) -> list[Row]:
    if isinstance(task.attribute, str):
        require_groups(task, rows)
    return [row._replace(cluster=row.related) for row in Relations(rows, task).training_rows([])]


def _out_of_fold(rows: Sequence[Row], data: TaskData) -> Array:
    def logits(seen: Array, held: Array) -> Array:
        require_every_label(data.task, fitted_on := list(compress(rows, seen)), "So the probe cannot be fitted.")
        return probe.logits(fitted_on, list(compress(rows, held)), data.notes)

    return out_of_fold(folds_of([row._replace(related=row.cluster) for row in rows], FOLDS, 0), logits)
