"""Load a task's training rows and test sets."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tasks import probe
from tasks.errors import InputError, unknown
from tasks.files import digest
from tasks.groups import cut_groups, group_notes, require_groups
from tasks.reading.columns import AttributeReader
from tasks.reading.readers import NO_EVIDENCE, to_rows
from tasks.reading.records import Record
from tasks.reading.split_column import SplitColumnFinder
from tasks.related import Relations
from tasks.rows import Row, sample, sample_clusters, seen_rows, training_digest
from tasks.slices import break_down
from tasks.sources.folders import open_split, split_folders
from tasks.spec import SplitSpec, Task
from tasks.splits import SAMPLED, Split, TaskData
from tasks.subsets import filtered_sets, hard_sets, with_neutral_set


class SetReader:
    """Reads a task's sets, and keeps what the user should be told about them."""

    def __init__(self, task: Task, data_dir: Path | None, *, download: bool = True) -> None:
        self.task, self.data_dir, self.download = task, data_dir, download
        self.notes = list(task.notes)
        self.left_out: dict[str, dict[str, int]] = {}  # by set and reason

    def read_train(self, by_id: dict[str, Record] | None = None) -> tuple[list[Row], str]:
        rows, origin = self.read("train", self.task.train, by_id)
        require_every_label(self.task, rows, f"{self.task.name} needs rows of every label, and {origin} lacks them.")
        if isinstance(self.task.attribute, str):
            require_groups(self.task, rows)
        return rows, origin

    def read(self, name: str, spec: SplitSpec, by_id: dict[str, Record] | None = None) -> tuple[list[Row], str]:
        """The rows, and words for where they came from. `by_id` gains the record of each."""
        home, folders = self.task.home_of(spec), split_folders(self.task, spec, self.data_dir)
        records, origin = open_split(name, spec, folders, self.notes, download=self.download)
        if self.data_dir and folders == [home.folder] and not home.before_data_dir:
            self.notes.append(f"{name}: not under --data-dir, so it is read from beside the task file.")
        finder = SplitColumnFinder(spec)
        if self.task.file and home.folder and spec is self.task.train and not spec.where:
            records = finder.watch(records)
        firsts: dict[str, str] = {}
        kept: list[Record] = []
        needs_records = by_id is not None or spec.cut_groups
        rows, self.left_out[name] = to_rows(records, spec, self.task, firsts, kept if needs_records else None)
        if by_id is not None:
            by_id.update(zip((row.id for row in rows), kept, strict=True))
        if column := finder.found():
            self.notes.append(f"{name}: {column.unused_note()}")
        # Only users' own files are theirs to mend.
        places = {fault: (f" (first at {where})" if home.folder else "") for fault, where in firsts.items()}
        reasons = ", ".join(f"{count:,} {reason}{places[reason]}" for reason, count in self.left_out[name].items())
        if not rows:
            raise InputError(f"The {name} set ({origin}) has no usable rows{reasons and f': left out {reasons}'}.")
        if reasons:
            self.notes.append(f"{name}: kept {len(rows):,} rows and left out {reasons}.")
        if spec.cut_groups:
            own = AttributeReader(self.task.with_attribute(self.task.cut_by), spec)
            values = map(own.of, kept, (row.claim for row in rows))
            rows, origin = cut_groups(rows, values, spec.cut_groups, self.task), f"{origin}; some groups cut"
        if self.task.attribute and not rows[0].attribute:
            self.notes.append(f"{name}: has no column {self.task.attribute!r}, and so no groups.")
        # Kept, since published test sets hold a few.
        if not self.task.single_text and (bare := sum(not row.evidence for row in rows)):
            self.notes.append(f"{name}: {bare:,} of the {len(rows):,} rows came {NO_EVIDENCE}{places[NO_EVIDENCE]}.")
        return rows, origin


def load_data(
    task: Task, data_dir: Path | None = None, max_train: int | None = None, max_test: int | None = None
) -> TaskData:
    reader = SetReader(task, data_dir)
    # First, so that a wrong column is refused without a wait for the training set.
    sliced = {
        name: _read_test_set(reader, name, spec) for name, spec in task.test.items() if spec.sources and spec.slices
    }
    whole_train, train_origin = reader.read_train()
    tests = {}
    for name, spec in task.test.items():
        if spec.sources:
            tests[name] = sliced.get(name) or _read_test_set(reader, name, spec)
        elif spec.held_out:
            whole_train, rows, origin = _held_out(task, whole_train, spec.held_out, train_origin, reader.notes)
            if coarse := task.coarse_labels_of(spec):
                rows = [row._replace(label=coarse.of_training_label[row.label]) for row in rows]
            tests[name] = as_test_set(task, spec, rows, origin)
    train = sample(whole_train, max_train)
    require_every_label(task, train, "Raise --max-train.")
    if not (task.is_builtin(task.train) or train[0].related):
        train = Relations(train, task).training_rows(reader.notes)
    validation = _read_validation(reader, task.validation) if task.validation else None
    known = {"train": whole_train} | ({task.validation: validation.rows} if task.validation and validation else {})
    tests = {name: sampled(task, name, split, max_test) for name, split in _unseen(reader, known, tests).items()}
    if not task.synthetic:  # generated rows repeat by design
        tests |= _counting_seen(reader, [*train, *(validation.rows if validation else ())], tests)
    subsets = filtered_sets(task, tests, reader.notes) | hard_sets(task, whole_train, tests, reader.notes)
    training_set = Split(train, training_digest(train), train_origin)
    data = TaskData(task, training_set, whole_train, tests, subsets, reader.notes, max_test, validation)
    if task.attribute:
        grouped = {name: data.rows_of(name) for name in tests | subsets if data.groups(name)}
        data.notes.extend(group_notes(task, train, grouped))
        if validation and not validation.rows[0].attribute:
            raise InputError(f"The validation set {task.validation} needs the column {task.attribute!r} too.")
    return with_neutral_set(data, lambda split: probe.logits(whole_train, split.rows, data.notes))


def load_tuning_set(task: Task, name: str, data_dir: Path | None = None) -> Split:
    if name not in task.tuning:
        raise unknown(f"tuning set of {task.name}", name, task.tuning)
    return _read_test_set(SetReader(task, data_dir), name, task.tuning[name])


def tuned_on(data: TaskData, tuning_set: str, data_dir: Path | None) -> list[str]:
    """Name the test sets that share rows with a tuning set. Between built-in sets, the task file declares that."""
    task = data.task
    seen = set(task.tuning[tuning_set].contaminates)
    if own := {name: split.rows for name, split in data.tests.items() if not task.is_builtin(task.test[name])}:
        found = seen_rows(load_tuning_set(task, tuning_set, data_dir).rows, own)
        seen.update(filter(found.__getitem__, own))
    parents = {name: spec.parent for name, spec in task.test.items()}
    parents |= {name: subset.parent for name, subset in data.subsets.items()}
    return [name for name, parent in parents.items() if {name, parent} & seen]


def _read_validation(reader: SetReader, name: str) -> Split:
    rows, origin = reader.read(name, reader.task.tuning[name])
    if len({row.label for row in rows}) < len(reader.task.labels):
        raise InputError(f"The validation set {name} ({origin}) needs rows of every label.")
    return Split(rows, training_digest(rows), origin)


def _read_test_set(reader: SetReader, name: str, spec: SplitSpec) -> Split:
    return as_test_set(reader.task, spec, *reader.read(name, spec))


def as_test_set(task: Task, spec: SplitSpec, rows: Sequence[Row], origin: str) -> Split:
    content = [task.labels, [(row.id, row.claim, row.evidence, row.label, row.cluster) for row in rows]]
    for test in (test for test in task.test.values() if task.whole_set(test) is spec):
        for columns in test.breakdowns:
            break_down(rows, columns, task.labels_of(spec))  # refuses too many slices before anything is trained
    if coarse := task.coarse_labels_of(spec):
        return Split(rows, digest([*content, coarse.names, coarse.of_training_label]), origin, coarse)
    return Split(rows, digest(content), origin)


def sampled(task: Task, name: str, split: Split, limit: int | None) -> Split:
    if limit is None or limit >= len(split.rows):
        return split
    spec = task.test[name]
    by_slice = break_down(split.rows, spec.sample_by, task.labels_of(spec)) if spec.sample_by else None
    rows = sample_clusters(split.rows, limit, by_slice.slice_of_row if by_slice else ())
    if by_slice and (
        not rows or len(break_down(rows, spec.sample_by, task.labels_of(spec)).slices) < len(by_slice.slices)
    ):
        raise InputError(
            f"{limit:,} rows of {name} leave out a slice of {' by '.join(spec.sample_by)}. Raise --max-test."
        )
    if not rows:
        raise InputError(f"Every cluster of the {name} set has more than {limit:,} rows. Raise --max-test.")
    return as_test_set(task, spec, rows, f"{SAMPLED} {len(split.rows):,}; {split.origin}")


def _held_out(
    task: Task, rows: Sequence[Row], share: float, origin: str, notes: list[str]
) -> tuple[list[Row], list[Row], str]:
    """The training rows, the test rows, and words for where these came from."""
    related = Relations(rows, task)
    rest, test, described = related.hold_out(share, origin)
    notes.append(f"{len(test):,} test rows are {described}. That leaves {len(rest):,} training rows.")
    train = related.training_rows(notes, rest)
    require_every_label(task, train, "All of them are related to the test rows. Add rows with it.")
    return train, test, described


def _unseen(reader: SetReader, known: dict[str, Sequence[Row]], tests: dict[str, Split]) -> dict[str, Split]:
    """The test sets without the rows that are in a training or tuning set, unless both sets are built in."""
    task, seen = reader.task, {name: set[int]() for name in tests}
    for source, spec in [("train", task.train), *task.tuning.items()]:
        checked = {
            name: split.rows
            for name, split in tests.items()
            if not (task.is_builtin(spec) and task.is_builtin(task.test[name]))
        }
        # A built-in tuning set is fetched only for tuning. `tuned_on` names the test sets that it overlaps.
        if checked and (source in known or not task.is_builtin(spec)):
            rows = known[source] if source in known else reader.read(source, spec)[0]
            seen |= {name: seen[name] | found for name, found in seen_rows(rows, checked).items()}
    return tests | {name: _without(reader, name, tests[name], found) for name, found in seen.items() if found}


def _without(reader: SetReader, name: str, split: Split, seen: set[int]) -> Split:
    if not (rows := [row for position, row in enumerate(split.rows) if position not in seen]):
        raise InputError(
            f"Every row of the {name} set ({split.origin}) is also a training or tuning row, so none can be scored. "
            "Give a test set with other rows."
        )
    left_out = f"{len(seen):,} of {len(split.rows):,} rows are not scored, as training or tuning has their texts"
    reader.notes.append(f"{name}: {left_out} (first: id {split.rows[min(seen)].id[:40]!r}).")
    return as_test_set(reader.task, reader.task.test[name], rows, f"{split.origin}; {left_out}")


def _counting_seen(reader: SetReader, trained: Sequence[Row], tests: dict[str, Split]) -> dict[str, Split]:
    """Built-in test sets keep their papers' rows, so their origin counts those that are trained on."""
    task, counted = reader.task, {}
    kept = {name: split.rows for name, split in tests.items() if task.is_builtin(task.test[name])}
    for name, seen in seen_rows(trained, kept).items():
        if seen:
            count = f"training has the texts of {len(seen):,}"
            reader.notes.append(f"{name}: {count} of its {len(kept[name]):,} rows, which are scored as published.")
            counted[name] = replace(tests[name], origin=f"{tests[name].origin}; {count}")
    return counted


def require_every_label(task: Task, rows: Sequence[Row], fix: str) -> None:
    present = {row.label for row in rows}
    if absent := [name for index, name in enumerate(task.labels) if index not in present]:
        raise InputError(f"None of the {len(rows):,} training rows is labelled {' or '.join(absent)}. {fix}")
