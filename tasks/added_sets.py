"""Add test sets to a task, as --also-test does: built-in ones whose labels match, or a user's files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tasks.errors import InputError, unknown
from tasks.own_data import columns_like, file_stem, with_names
from tasks.schema import from_table
from tasks.spec import BUILTIN_FOLDER, Columns, Home, Source, SplitSpec, Task, builtin_names, names_data
from tasks.task_files import builtin_task, read_toml
from tasks.words import name_key

_OWN_NAMES = ("fm2", "hans", "paws", "symmetric-v1", "symmetric-v2")  # these say what they are without their task's


@dataclass(frozen=True)
class _SetsFile:
    """Test sets that belong to no task. The fields are the keys of a file in builtin/test-sets."""

    title: str
    subfolder: str
    labels: tuple[str, ...]
    test: dict[str, SplitSpec]
    optional_labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class OfferedSet:
    title: str  # of the task or the collection that it is from
    split: SplitSpec
    spellings: Mapping[str, tuple[str, ...]]  # the names of each label, its own first
    optional_labels: tuple[str, ...] = ()  # a task that lacks one leaves its rows out

    @property
    def labels(self) -> list[str]:
        """The labels that its rows have."""
        coarse = {member: name for name, members in self.split.coarse_labels.items() for member in members}
        return list(dict.fromkeys(coarse.get(label, label) for label in self.spellings))


def offered_sets() -> dict[str, OfferedSet]:
    """Each built-in set once, by its shortest name. Any set of a built-in task can also be named TASK/SET."""
    offered = dict(_taskless_sets())
    for task in _real_tasks():
        for name, found in _sets_of(task):
            if not any(_rows_of(found.split) == _rows_of(other.split) for other in offered.values()):
                offered[name if name in _OWN_NAMES else f"{task.name}/{name}"] = found
    return offered


def with_test_sets(task: Task, spellings: Sequence[str], columns: Columns) -> Task:
    """The added sets come last. Nothing that a training depends on changes."""
    for spelling in dict.fromkeys(spellings):
        if names_data(spelling):
            path = Path(spelling).expanduser()
            name, split = file_stem(path), _users_set(task, path, columns)
        else:
            name, split = spelling.lower().replace("/", "-"), _matched(task, spelling, _offered(spelling))
        if same := [other for other, own in task.test.items() if _rows_of(own) == _rows_of(split)]:
            task = replace(task, notes=(*task.notes, f"{spelling} is not added: it is the test set {same[0]}."))
            continue
        while name_key(name) in map(name_key, ("train", *task.test, *task.tuning)):
            name += "-added"
        task = replace(task, test=task.test | {name: split})
    return task


def _rows_of(split: SplitSpec) -> object:
    return [replace(source, note="") for source in split.sources], split.where, split.max_sentences


def _real_tasks() -> list[Task]:
    return [task for task in map(builtin_task, builtin_names()) if not task.synthetic]


def _taskless_sets() -> Iterator[tuple[str, OfferedSet]]:
    for path in sorted((BUILTIN_FOLDER / "test-sets").glob("*.toml")):
        file = from_table(_SetsFile, read_toml(path))
        spellings = {label: (label,) for label in file.labels}
        for name, split in file.test.items():
            placed = replace(split, home=Home(None, file.subfolder))
            yield name, OfferedSet(file.title, placed, spellings, file.optional_labels)


def _sets_of(task: Task) -> Iterator[tuple[str, OfferedSet]]:
    """The sets that are read from files, each with what the task says of all its sets."""
    for name, split in task.test.items():
        if split.sources:
            alone = replace(
                split,
                home=Home(None, task.subfolder or task.name),
                kind=task.kind_of(name),
                cluster=split.cluster or ("evidence" if task.first == "evidence" else "claim"),
                skip_labels=split.skip_labels + task.skip_labels,
                skip_other_labels=task.skip_other_labels,
            )
            yield name, OfferedSet(task.title, alone, task.spellings)


def _offered(spelling: str) -> OfferedSet:
    offered = offered_sets()
    in_full = {f"{task.name}/{name}": found for task in _real_tasks() for name, found in _sets_of(task)}
    if found := (offered | in_full).get(spelling.lower()):
        return found
    raise unknown("test set to add", spelling, [*offered, "a data file (.csv, .tsv, .jsonl, .json, .parquet, .xlsx)"])


def _matched(task: Task, spelling: str, offered: OfferedSet) -> SplitSpec:
    """The set with the task's names for its labels."""
    split, spellings = offered.split, dict(offered.spellings)
    if bool(split.text) != task.single_text:
        kinds = ("pairs", "single texts") if task.single_text else ("single texts", "pairs")
        raise InputError(f"{spelling} has {kinds[0]}, and {task.name} has {kinds[1]}.")
    known = {name_key(name): label for label, names in task.spellings.items() for name in names}
    if split.coarse_labels and all(name_key(label) in known for label in offered.labels):
        split, spellings = replace(split, coarse_labels={}), {label: (label,) for label in offered.labels}
    matches = {
        label: known[keys[0]]
        for label, names in spellings.items()
        if (keys := [key for key in map(name_key, names) if key in known])
    }
    may_lack = set(map(name_key, offered.optional_labels + task.skip_labels))
    lacking = tuple(label for label in spellings if label not in matches)
    if any(name_key(label) not in may_lack for label in lacking) or len(set(matches.values())) < 2:
        raise InputError(
            f"{spelling} has the labels {', '.join(offered.labels)}, and {task.name} has {', '.join(task.labels)}. "
            "Labels are matched by name. If they mean the same, say so under [merge_labels] in a task file."
        )
    return replace(
        split,
        skip_labels=split.skip_labels + lacking,
        merge_labels={
            own: tuple(name for label in matches if matches[label] == own for name in spellings[label])
            for own in matches.values()
        },
        coarse_labels={
            name: tuple(matches[label] for label in members if label in matches)
            for name, members in split.coarse_labels.items()
        },
        sources=tuple(_noting(source, lacking) for source in split.sources),
    )


def _noting(source: Source, left_out: Sequence[str]) -> Source:
    notes = [source.note, left_out and f"without any rows labelled {' or '.join(left_out)}"]
    return replace(source, note="; ".join(str(note) for note in notes if note))


def _users_set(task: Task, path: Path, columns: Columns) -> SplitSpec:
    if (path / "dataset_dict.json").is_file():
        raise InputError(f"{path} holds several splits. Name the folder of one, such as {path / 'test'}.")
    train = task.train
    trained_on = Columns(train.claim, train.evidence, train.label, train.group, train.text)
    source = Source(files=(str(path.absolute()),))
    split = SplitSpec((source,), home=Home(path.parent, before_data_dir=True))
    return with_names(split, columns_like(path, columns, trained_on))
