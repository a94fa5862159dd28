"""Load a task's training rows and test sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tasks import probe
from tasks.errors import InputError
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
    available_train_rows: int  # before --max-train
    tests: dict[str, Split]
    subsets: dict[str, Subset]
    notes: list[str]


def load_data(task: Task, data_dir: Path | None = None, max_train: int | None = None) -> TaskData:
    folders = _folders(task, data_dir)
    notes: list[str] = []

    def read(name: str, spec: SplitSpec) -> tuple[list[Row], str]:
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

    whole_train, train_origin = read("train", task.train)
    train = sample(whole_train, max_train)
    _require_every_label(task, train, sampled=len(train) < len(whole_train))
    tests = {}
    for name, spec in task.test.items():
        if spec.sources:
            rows, origin = read(name, spec)
            content = [(row.id, row.claim, row.evidence, row.label, row.cluster) for row in rows]
            tests[name] = Split(rows, digest([task.labels, content]), origin)

    subsets = {}
    for name, spec in task.test.items():
        if parent := spec.missed_by_probe:
            key = digest(["probe", probe.VERSION, training_digest(whole_train), tests[parent].digest])
            if positions := probe.missed_by_probe(whole_train, tests[parent].rows, key):
                subsets[name] = Subset(parent, positions, key, f"{parent} rows that a claim-only TF-IDF probe misses")
            else:
                notes.append(f"{name}: left out, because the claim-only probe gets every {parent} row right.")
    return TaskData(task, Split(train, training_digest(train), train_origin), len(whole_train), tests, subsets, notes)


def _folders(task: Task, data_dir: Path | None) -> list[Path]:
    if data_dir is None:
        return [task.folder] if task.folder else []
    if not data_dir.is_dir():
        raise InputError(f"--data-dir {data_dir} is not a folder.")
    return [data_dir / (task.subfolder or task.name), data_dir]


def _require_every_label(task: Task, rows: Sequence[Row], *, sampled: bool) -> None:
    present = {row.label for row in rows}
    if absent := [name for index, name in enumerate(task.labels) if index not in present]:
        fix = "Raise --max-train." if sampled else "Every label of the task needs training rows."
        raise InputError(f"None of the {len(rows):,} training rows is labelled {' or '.join(absent)}. {fix}")
