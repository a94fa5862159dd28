"""The task file. The fields of these classes are its keys."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from tasks.coarse import CoarseLabels, CoarseRule, coarsen
from tasks.errors import InputError, unknown
from tasks.recipe import Preset, PresetName, Recipe
from tasks.words import name_key, plain_words

BUILTIN_FOLDER = Path(__file__).parent / "builtin"
STORE_FOLDERS = ("runs", "sets", "reference")  # a task's tables go in a folder beside these
HUB_PREFIX = "hf:"
MOST_LABELS = 1000
MOST_SLICES = 100
LONGEST_VALUE = 60  # of a slice or an attribute: it heads a table's column, and is stored with the results
EMPTY = "(empty)"  # the value of an empty cell there
LABEL_COLUMN = "label"  # in `slices` and `sample_by`: the gold label, whatever its column is called
_DATA_FILE = re.compile(r"(?i).*\.(csv|tsv|txt|jsonl|ndjson|json|parquet|xlsx|xlsm|xls|ods|numbers|gz)")
Place = Literal["claim", "evidence"]  # of a planted cue
# What a test set can show. A usual one is drawn like the training rows. On a challenge set the shortcut should fail,
# on a neutral one it is useless, and a hard one is made of its errors.
SetKind = Literal["usual", "challenge", "neutral", "hard"]
_USUAL_NAME = re.compile(
    r"(test(ing)?|dev(elopment)?|val(id(ation)?)?|eval(uation)?|h[eo]ld.?out|(mis)?matched|in.?d(omain|istribution)"
    r"|iid|original|public|private|set|split|fold|[ ._\d-])++"
)
ROW_ORIGINS = ("sources", "held_out", "subset_of", "missed_by_probe", "missed_by_encoder")  # a set has one of these
SINGLE_TEXT_BIAS = "words"
_WORDS_IN_A_NAME = 4


@dataclass(frozen=True)
class Source:
    """One place where a split's rows can be had."""

    files: tuple[str, ...] = ()
    beside: tuple[str, ...] = ()  # files that tell this copy from another whose `files` have the same names
    member: str | None = None  # the file to read inside a zip, or the sheet of a workbook
    columns: tuple[str, ...] = ()  # the names of the first columns, where a table has no header
    ragged: bool = False  # rows of a table may have more or fewer cells than it has columns
    snippets: str | None = None  # a folder with each row's evidence in a file named by its id, as MultiFC has
    url: str | None = None
    sha256: str | None = None
    hub: str | None = None
    revision: str | None = None
    config: str | None = None
    split: str | None = None
    generate: Literal["train", "dev", "symmetric"] | None = None
    note: str = ""  # what a caption says about this copy of the data
    preset: PresetName | None = None  # under that preset it is the only source, and otherwise none

    def __post_init__(self) -> None:
        if [bool(self.files), bool(self.split), bool(self.generate)].count(True) != 1:
            raise InputError("A source needs exactly one of files, split and generate.")
        if self.url and not (self.sha256 and len(self.files) == 1):
            raise InputError("A source with a url needs its sha256 and exactly one name in files.")
        if (self.hub or self.split) and not (self.hub and self.revision):
            raise InputError("A source on the Hub needs both hub and revision.")


class Home(NamedTuple):
    """Where a set's files are looked for, if it was named elsewhere than in the task's own file."""

    folder: Path | None  # that of the user's file which names them
    subfolder: str = ""  # under --data-dir or next to it, for a set that is borrowed from another task
    before_data_dir: bool = False


@dataclass(frozen=True)
class SplitSpec:
    """The training set or a test set: read from the first source at hand, or cut out of another set."""

    sources: tuple[Source, ...] = ()
    missed_by_probe: str | None = None
    missed_by_encoder: str | None = None
    held_out: float | None = None  # this share of the training rows, in whole clusters
    claim: str | None = None
    evidence: str | None = None
    label: str | None = None
    id: str | None = None
    group: str | None = None  # a field whose value is the row's cluster
    max_sentences: int | None = None
    cluster: Literal["claim", "evidence", "id", "symmetric"] | None = None
    contaminates: tuple[str, ...] = ()  # of a tuning set: the test sets that share rows with it
    where: dict[str, tuple[str, ...]] = field(default_factory=dict)  # only the rows whose fields have these values
    skip_labels: tuple[str, ...] = ()
    subset_of: str | None = None  # a test set, of which this one is what `skip_labels` and `max_sentences` leave
    marked_by: str | None = None  # a column that marks the hard rows, which stands in for the probe if the file has it
    coarse_labels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each with its training labels
    slices: tuple[str | tuple[str, ...], ...] = ()  # columns, or lists of them, to break the results down by
    sample_by: tuple[str, ...] = ()  # columns whose slices keep their shares under --max-test
    text: str | None = None  # the field of a single text, in place of `claim` and `evidence`
    merge_labels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # as the task's, for this set alone
    skip_other_labels: bool = False
    cut_groups: dict[str, dict[str, int]] = field(default_factory=dict)  # by label and attribute: the rows to keep
    kind: SetKind | None = None  # of a test set; None goes by its origin and its name
    home: Home | None = field(default=None, metadata={"key": None})

    def __post_init__(self) -> None:
        if self.held_out is not None and not 0 < self.held_out <= 0.5:
            raise InputError(f"held_out must be above 0 and at most 0.5, not {self.held_out}.")
        if sum(bool(getattr(self, key)) for key in ROW_ORIGINS) != 1:
            raise InputError("Give either sources, held_out, subset_of, missed_by_probe or missed_by_encoder.")
        if self.text and (self.claim or self.evidence):
            raise InputError("text is for single texts, and claim and evidence for pairs. Give one or the other.")
        for key in ("where", "merge_labels", "skip_other_labels", "cut_groups"):
            if getattr(self, key) and not self.sources:
                raise InputError(f"{key} needs sources.")
        if self.skip_labels and not (self.sources or self.subset_of):
            raise InputError("skip_labels needs sources or subset_of.")
        if self.max_sentences is not None and self.max_sentences < 1:
            raise InputError(f"max_sentences must be at least 1, not {self.max_sentences}.")
        if self.marked_by and not self.missed_by_probe:
            raise InputError("marked_by needs missed_by_probe.")
        if self.parent and (self.coarse_labels or self.sample_by):
            raise InputError(
                f"This set takes its labels and rows from {self.parent}. Give coarse_labels and sample_by there."
            )
        for columns in self.breakdowns:
            if not columns or len(set(map(name_key, columns))) < len(columns):
                raise InputError(f"A list in slices must name different columns, not {[*columns]}.")

    @property
    def parent(self) -> str | None:
        """The test set that this one is cut out of."""
        return self.subset_of or self.missed_by_probe or self.missed_by_encoder

    @property
    def breakdowns(self) -> list[tuple[str, ...]]:
        return list(dict.fromkeys((entry,) if isinstance(entry, str) else entry for entry in self.slices))


@dataclass(frozen=True, kw_only=True)
class Task:
    """A task file's content."""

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
    first: Literal["claim", "evidence", "text"] = "claim"
    recipe: Recipe = field(default_factory=Recipe)
    stand_ins: dict[str, str] = field(default_factory=dict)
    thesaurus: dict[str, tuple[str, ...]] = field(default_factory=dict)
    skip_methods: dict[str, str] = field(default_factory=dict)  # those that do not apply, each with the reason
    tuning: dict[str, SplitSpec] = field(default_factory=dict)  # sets to choose settings on, which no table reports
    caption: str = ""  # a sentence for the caption of its table
    keep_rejected: bool = False  # read rows that look as if an annotator turned them down
    bias: str = "claim"  # the bias model of a method that is given none
    keep_columns: tuple[str, ...] = ()  # what `row.columns` holds
    bias_columns: tuple[str, ...] = field(default=(), metadata={"key": None})  # those that --bias adds
    coarse_rule: CoarseRule = "argmax"
    attribute: str | tuple[str, ...] | None = None  # a column, or words to look for in the claim
    cut_by: str | tuple[str, ...] | None = field(default=None, metadata={"key": None})  # see `with_attribute`
    named_in_distribution: str | None = field(default=None, metadata={"key": "in_distribution"})  # "" for none
    extends: str | None = None  # a built-in task or a task file, whose keys hold where this one gives none
    validation: str | None = None  # the tuning set that DFR is fitted on, and that chooses the best epoch
    laptop: Preset = field(default_factory=Preset)  # where --preset laptop differs for this task
    # These are no keys of the file.
    name: str
    folder: Path | None  # None for a built-in task
    file: Path | None = None  # a user's task file
    parent_files: tuple[Path, ...] = ()  # the user's task files that `file` extends
    states_length: bool = field(default=False, metadata={"key": None})  # if not, `max_length` follows the rows
    inferred: bool = field(default=False, metadata={"key": None})  # made from a user's bare data
    notes: tuple[str, ...] = ()  # what was inferred about data that came without one

    def __post_init__(self) -> None:
        self._check_labels()
        self._check_sets()
        self._check_attribute()

    def _check_labels(self) -> None:
        if len(set(map(name_key, self.labels))) < max(2, len(self.labels)):
            raise InputError("labels must hold two or more different names.")
        if len(self.labels) > MOST_LABELS:
            raise InputError(f"labels holds {len(self.labels):,} names, and the limit is {MOST_LABELS:,}.")
        of_sets = [split.merge_labels for split in (self.train, *self.test.values(), *self.tuning.values())]
        for merged in (self.spellings, *of_sets):
            owners: dict[str, str] = {}
            for owner, names in merged.items():
                if shared := [name for name in names if owners.setdefault(name_key(name), owner) != owner]:
                    raise InputError(f"merge_labels makes {shared[0]!r} count as two labels.")
        for label in (self.supports, self.refutes, *self.merge_labels, *(own for merged in of_sets for own in merged)):
            if label is not None and label not in self.labels:
                raise unknown("label", label, self.labels)

    def _check_sets(self) -> None:
        if not self.test or not self.train.sources:
            raise InputError("A task needs [train] with sources, and at least one [test.NAME].")
        if sum(bool(split.held_out) for split in self.test.values()) > 1:
            raise InputError("Only one test set can be held_out.")
        read = [name for name, split in self.test.items() if split.sources or split.held_out]
        for split in self.test.values():
            if split.parent and split.parent not in read:
                raise unknown("test set", split.parent, read)
            labels = self.labels_of(split)
            if split.subset_of and (absent := [label for label in split.skip_labels if label not in labels]):
                raise unknown("label", absent[0], labels)
        if self.train.coarse_labels:
            raise InputError("coarse_labels is for a test set. To merge labels in training too, use merge_labels.")
        if any(split.slices or split.sample_by or split.kind for split in (self.train, *self.tuning.values())):
            raise InputError("kind, slices and sample_by are for a [test.NAME].")
        if (name := self.in_distribution) and self.test[name].kind not in (None, "usual"):
            raise InputError(
                f"[test.{name}] is the in-distribution set, so its kind can only be usual. "
                'Name another as in_distribution, or none with in_distribution = "".'
            )
        for name, split in self.tuning.items():
            if not split.sources:
                raise InputError(f"[tuning.{name}] needs sources.")
            self.coarse_labels_of(split)
            if absent := [test for test in split.contaminates if test not in self.test]:
                raise unknown("test set", absent[0], self.test)
        if self.validation is not None:
            if self.validation not in self.tuning:
                raise unknown("tuning set for validation", self.validation, self.tuning)
            if self.tuning[self.validation].contaminates or self.tuning[self.validation].coarse_labels:
                raise InputError(
                    f"DFR trains on the validation rows, so [tuning.{self.validation}] can have neither "
                    "contaminates nor coarse_labels."
                )

    def _check_attribute(self) -> None:
        if self.attribute is not None and not self.attribute:
            raise InputError("attribute is empty. Give a column's name, or a list of words.")
        for word in self.attribute if isinstance(self.attribute, tuple) else ():
            if plain_words(word) != [word.lower()]:
                raise InputError(
                    f"attribute lists {word!r}, which no text can match. Give single words without punctuation."
                )

    @property
    def single_text(self) -> bool:
        """Then the text is `row.claim`, and `row.evidence` is empty."""
        return self.first == "text"

    @property
    def probe_name(self) -> str:
        return "bag-of-words" if self.single_text else "claim-only"

    @property
    def attribute_name(self) -> str:
        """For headings and messages. "" without an attribute."""
        if not isinstance(self.attribute, tuple):
            return self.attribute or ""
        return "/".join(self.attribute[:_WORDS_IN_A_NAME]) + ("/..." if self.attribute[_WORDS_IN_A_NAME:] else "")

    @property
    def in_distribution(self) -> str | None:
        """The test set that is drawn like the training rows."""
        if self.named_in_distribution is not None:
            return self.named_in_distribution if self.named_in_distribution in self.test else None
        return next((name for name, split in self.test.items() if split.held_out), next(iter(self.test)))

    @property
    def synthetic(self) -> bool:
        return any(source.generate for split in (self.train, *self.test.values()) for source in split.sources)

    @property
    def spellings(self) -> dict[str, tuple[str, ...]]:
        """The names that count as each training label."""
        return {label: (label, *self.merge_labels.get(label, ())) for label in self.labels}

    def with_attribute(self, attribute: str | tuple[str, ...] | None) -> "Task":
        """Give it other groups, if any are named. The rows stay, since `cut_groups` still goes by the task's own."""
        return replace(self, attribute=attribute, cut_by=self.cut_by or self.attribute) if attribute else self

    def kind_of(self, name: str) -> SetKind:
        split = self.test[name]
        if split.kind:
            return split.kind
        if split.missed_by_probe or split.missed_by_encoder:
            return "hard"
        if name == self.in_distribution or split.held_out:
            return "usual"
        return self.kind_of(split.subset_of) if split.subset_of else kind_by_name(name)

    def home_of(self, split: SplitSpec) -> Home:
        return split.home or Home(self.folder)

    def is_builtin(self, split: SplitSpec) -> bool:
        """Whether the set's rows are a paper's, or generated. Such rows are used as they are."""
        return self.synthetic or not (self.inferred or split.held_out or self.home_of(split).folder)

    def whole_set(self, split: SplitSpec) -> SplitSpec:
        """The test set that it is cut out of, or else the set itself."""
        return self.test[split.parent] if split.parent else split

    def coarse_labels_of(self, split: SplitSpec) -> CoarseLabels | None:
        groups = self.whole_set(split).coarse_labels
        return coarsen(self.spellings, groups, self.coarse_rule) if groups else None

    def labels_of(self, split: SplitSpec) -> tuple[str, ...]:
        """What the `label` of the set's rows is a position in."""
        return coarse.names if (coarse := self.coarse_labels_of(split)) else self.labels

    def sets_from(self, split: SplitSpec) -> list[SplitSpec]:
        """The test sets whose rows are read with that set's."""
        sources = ((test, self.whole_set(test)) for test in self.test.values())
        return [test for test, source in sources if (self.train if source.held_out else source) is split]


class Columns(NamedTuple):
    """The names that a user gives for the columns of a bare data file. None looks for the usual ones."""

    claim: str | None = None
    evidence: str | None = None
    label: str | None = None
    group: str | None = None
    text: str | None = None
    attribute: str | None = None


def kind_by_name(name: str) -> SetKind:
    """A name such as `dev2` or `validation_matched` is that of an ordinary split. Any other was added for a reason."""
    return "usual" if _USUAL_NAME.fullmatch(name.casefold()) else "challenge"


def is_saved_folder(path: Path) -> bool:
    """Whether `save_to_disk` of the `datasets` library wrote it."""
    return any(os.path.isfile(path / name) for name in ("dataset_info.json", "dataset_dict.json"))  # noqa: PTH113 - pathlib raises on a long name


def names_data(spelling: str) -> bool:
    """Whether it names a data file or a saved folder. A built-in task outranks a folder of its name."""
    is_folder = is_saved_folder(Path(os.path.expanduser(spelling))) and spelling not in builtin_names()  # noqa: PTH111
    return is_folder or bool(_DATA_FILE.fullmatch(spelling))


def builtin_names() -> list[str]:
    return sorted(path.stem for path in BUILTIN_FOLDER.glob("*.toml"))
