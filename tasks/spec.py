"""The task file. The fields of these classes are its keys."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from tasks.errors import InputError, first_line, unknown
from tasks.schema import from_table

BUILTIN_FOLDER = Path(__file__).parent / "builtin"
_STORE_FOLDERS = ("runs", "sets", "reference")  # a task's tables go in a folder beside these
_RECIPE_RANGES = {"epochs": (1, 1000), "batch_size": (1, 65536), "max_length": (8, 65536)}


@dataclass(frozen=True)
class Recipe:
    """How every method of a table is trained."""

    model: str = "google-bert/bert-base-uncased"
    epochs: int = 3
    lr: float = 2e-5
    head_lr: float | None = None  # None follows `lr`
    batch_size: int = 32
    max_length: int = 128
    architecture: Literal["cls", "kernelgat"] = "cls"

    def __post_init__(self) -> None:
        for name, (low, high) in _RECIPE_RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} must be from {low} to {high}, not {getattr(self, name)}.")
        for name, rate in (("lr", self.lr), ("head_lr", self.head_lr)):
            if rate is not None and not 0 < rate <= 1:
                raise InputError(f"{name} must be above 0 and at most 1, not {rate}.")

    @property
    def head_rate(self) -> float:
        return self.lr if self.head_lr is None else self.head_lr


@dataclass(frozen=True)
class Source:
    """One place where a split's rows can be had."""

    files: tuple[str, ...] = ()
    beside: tuple[str, ...] = ()  # files that tell this copy from another whose `files` have the same names
    member: str | None = None  # the file to read inside a zip, or the sheet of a workbook
    columns: tuple[str, ...] = ()  # the names of the first columns, where a table has no header
    snippets: str | None = None  # a folder with each row's evidence in a file named by its id, as MultiFC has
    url: str | None = None
    sha256: str | None = None
    hub: str | None = None
    revision: str | None = None
    config: str | None = None
    split: str | None = None
    generate: Literal["train", "dev", "symmetric"] | None = None
    note: str = ""  # what a caption says about this copy of the data

    def __post_init__(self) -> None:
        if [bool(self.files), bool(self.split), bool(self.generate)].count(True) != 1:
            raise InputError("A source needs exactly one of files, split and generate.")
        if self.url and not (self.sha256 and len(self.files) == 1):
            raise InputError("A source with a url needs its sha256 and exactly one name in files.")
        if (self.hub or self.split) and not (self.hub and self.revision):
            raise InputError("A source on the Hub needs both hub and revision.")


@dataclass(frozen=True)
class SplitSpec:
    """The training set or a test set: read from the first source at hand, or cut out of another test set."""

    sources: tuple[Source, ...] = ()
    missed_by_probe: str | None = None
    missed_by_encoder: str | None = None
    claim: str | None = None
    evidence: str | None = None
    label: str | None = None
    id: str | None = None
    group: str | None = None  # a field whose value is the row's cluster
    max_sentences: int | None = None
    cluster: Literal["claim", "evidence", "symmetric"] | None = None
    contaminates: tuple[str, ...] = ()  # of a tuning set: the test sets that share rows with it

    def __post_init__(self) -> None:
        if [bool(self.sources), bool(self.missed_by_probe), bool(self.missed_by_encoder)].count(True) != 1:
            raise InputError("Give either sources, missed_by_probe or missed_by_encoder.")
        if self.max_sentences is not None and self.max_sentences < 1:
            raise InputError(f"max_sentences must be at least 1, not {self.max_sentences}.")


@dataclass(frozen=True)
class Task:
    """A task file's content. `name` and `folder` come from where the file lies."""

    name: str
    folder: Path | None  # None for a built-in task
    labels: tuple[str, ...]
    train: SplitSpec
    test: dict[str, SplitSpec]
    title: str = ""
    subfolder: str = ""  # where its files lie under a --data-dir that serves several tasks; by default, its name
    skip_labels: tuple[str, ...] = ()
    skip_other_labels: bool = False
    merge_labels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # other names that count as a label
    supports: str | None = None
    refutes: str | None = None
    first: Literal["claim", "evidence"] = "claim"
    recipe: Recipe = Recipe()
    stand_ins: dict[str, str] = field(default_factory=dict)
    thesaurus: dict[str, tuple[str, ...]] = field(default_factory=dict)
    skip_methods: dict[str, str] = field(default_factory=dict)  # those that do not apply, each with the reason
    tuning: dict[str, SplitSpec] = field(default_factory=dict)  # sets to choose settings on, which no table reports

    def __post_init__(self) -> None:
        if len({label.strip().casefold() for label in self.labels}) < max(2, len(self.labels)):
            raise InputError("labels must hold two or more different names.")
        for label in (self.supports, self.refutes, *self.merge_labels):
            if label is not None and label not in self.labels:
                raise unknown("label", label, self.labels)
        if not self.test or not self.train.sources:
            raise InputError("A task needs [train] with sources, and at least one [test.NAME].")
        read = [name for name, split in self.test.items() if split.sources]
        for split in self.test.values():
            if (parent := split.missed_by_probe or split.missed_by_encoder) and parent not in read:
                raise unknown("test set", parent, read)
        for name, split in self.tuning.items():
            if not split.sources:
                raise InputError(f"[tuning.{name}] needs sources.")
            if absent := [test for test in split.contaminates if test not in self.test]:
                raise unknown("test set", absent[0], self.test)

    @property
    def synthetic(self) -> bool:
        return any(source.generate for split in (self.train, *self.test.values()) for source in split.sources)


class Columns(NamedTuple):
    """The names that a user gives for the columns of a bare data file. None looks for the usual ones."""

    claim: str | None = None
    evidence: str | None = None
    label: str | None = None
    group: str | None = None


def builtin_names() -> list[str]:
    return sorted(path.stem for path in BUILTIN_FOLDER.glob("*.toml"))


def load_task(name_or_path: str) -> Task:
    """Read a built-in task by its name, or a user's by the path of its TOML file."""
    if name_or_path in builtin_names():
        path, folder = BUILTIN_FOLDER / f"{name_or_path}.toml", None
    elif name_or_path.lower().endswith(".toml"):
        path = Path(name_or_path).expanduser()
        folder = path.parent
    else:
        raise unknown("task", name_or_path, [*builtin_names(), "the path of a .toml file"])
    if path.stem.lower() in _STORE_FOLDERS or path.stem.startswith("."):
        raise InputError(f"{path}: a task cannot be called {path.stem!r}. Rename the file.")
    try:
        return from_table(Task, tomllib.loads(path.read_text(encoding="utf-8-sig")), name=path.stem, folder=folder)
    except OSError as error:
        raise InputError(f"Cannot read the task file {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(f"{path} is not valid UTF-8 TOML: {first_line(error)}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
