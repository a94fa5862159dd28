"""Load a task's training rows and test sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tasks import probe
from tasks.errors import InputError, unknown
from tasks.files import digest
from tasks.readers import to_rows
from tasks.rows import Row, sample, training_digest
from tasks.sources import open_split
from tasks.spec import SplitSpec, Task


@dataclass(frozen=True)
class Split:
    rows: Sequence[Row]
    digest: str
    origin: str

    @cached_property
    def text_digest(self) -> str:
        """What logits are filed under, so that correcting an id, label or cluster of a test set trains nothing."""
        return digest([(row.claim, row.evidence) for row in self.rows])


@dataclass(frozen=True)
class Subset:
    """A test set cut out of another one, whose logits it shares."""

    parent: str
    positions: list[int]
    digest: str
    origin: str


@dataclass(frozen=True)
class TaskData:
    task: Task
    train: Split
    whole_train: Sequence[Row]  # before --max-train
    tests: dict[str, Split]
    subsets: dict[str, Subset]
    notes: list[str]

    @property
    def available_train_rows(self) -> int:
        return len(self.whole_train)


def load_data(task: Task, data_dir: Path | None = None, max_train: int | None = None) -> TaskData:
    folders = _folders(task, data_dir)
    notes: list[str] = []
    whole_train, train_origin = _read(task, "train", task.train, folders, notes)
    _require_every_label(task, whole_train, f"{task.name} needs rows of every label, and {train_origin} lacks them.")
    train = sample(whole_train, max_train)
    _require_every_label(task, train, "Raise --max-train.")
    tests = {
        name: _test_set(task, *_read(task, name, spec, folders, notes))
        for name, spec in task.test.items()
        if spec.sources
    }

    subsets = {}
    for name, spec in task.test.items():
        if parent := spec.missed_by_probe:
            key = digest(["probe", probe.VERSION, training_digest(whole_train), tests[parent].digest])
            if positions := probe.missed_by_probe(whole_train, tests[parent].rows, key):
                subsets[name] = Subset(parent, positions, key, f"{parent} rows that a claim-only TF-IDF probe misses")
            else:
                notes.append(f"{name}: left out, because the claim-only probe gets every {parent} row right.")
    return TaskData(task, Split(train, training_digest(train), train_origin), whole_train, tests, subsets, notes)


def load_tuning_set(task: Task, name: str, data_dir: Path | None = None) -> Split:
    if name not in task.tuning:
        raise unknown(f"tuning set of {task.name}", name, task.tuning)
    return _test_set(task, *_read(task, name, task.tuning[name], _folders(task, data_dir), []))


def _read(task: Task, name: str, spec: SplitSpec, folders: Sequence[Path], notes: list[str]) -> tuple[list[Row], str]:
    records, origin = open_split(name, spec, folders)
    rows, dropped = to_rows(records, spec, task)
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
    if not rows:
        raise InputError(f"The {name} set ({origin}) has no usable rows{reasons and f': left out {reasons}'}.")
    if reasons:
        notes.append(f"{name}: kept {len(rows):,} rows and left out {reasons}.")
    if bare := sum(not row.evidence for row in rows):  # kept, since published test sets hold a few
        notes.append(f"{name}: {bare:,} of the {len(rows):,} rows came with no evidence text.")
    return rows, origin


def _test_set(task: Task, rows: Sequence[Row], origin: str) -> Split:
    content = [(row.id, row.claim, row.evidence, row.label, row.cluster) for row in rows]
    return Split(rows, digest([task.labels, content]), origin)


def _folders(task: Task, data_dir: Path | None) -> list[Path]:
    if data_dir is None:
        return [task.folder] if task.folder else []
    if not data_dir.is_dir():
        raise InputError(f"--data-dir {data_dir} is not a folder.")
    return [data_dir / (task.subfolder or task.name), data_dir]


def _require_every_label(task: Task, rows: Sequence[Row], fix: str) -> None:
    present = {row.label for row in rows}
    if absent := [name for index, name in enumerate(task.labels) if index not in present]:
        raise InputError(f"None of the {len(rows):,} training rows is labelled {' or '.join(absent)}. {fix}")
