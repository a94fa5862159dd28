"""Final scores, and the test sets' gold labels: all that a report reads. Needs no method's code, model or data."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from bench.store import migrate
from bench.store.formats import Arrays, Damaged, naming_damage, read_arrays, read_json, slug, write_arrays, write_json
from bench.store.scales import BIAS_HEAD, SCALE, Scale, with_scales
from tasks.coarse import CoarseLabels, CoarseRule
from tasks.errors import InputError
from tasks.planted import unplanted_name
from tasks.slices import Breakdown

Indices = NDArray[np.int64]
_FILES = ("method.json", "seed*.npz")


@dataclass(frozen=True)
class Protocol:
    """Data, encoder and recipe: what the entries of one table share."""

    id: str
    task: str
    title: str
    synthetic: bool
    labels: list[str]
    majority_label: int
    train_origin: str
    train_rows: int
    available_train_rows: int
    encoder: str  # empty if nothing is trained, as for a table that `import` began
    terms: dict[str, Any]  # what determines a training, recipe included
    test_sets: dict[str, dict[str, str]]  # in order: digest, origin, kind, and any slices' or groups' digest
    last_run: str
    train_label_counts: list[int] = field(default_factory=list)
    truncated: dict[str, float] = field(default_factory=dict)  # the share of rows, of "train" and of each read test set
    max_test: int | None = None
    preset: str = ""
    caption: str = ""  # the task's own sentence
    coarse_rule: CoarseRule = "argmax"
    in_distribution: str | None = None  # the test set that is drawn like the training rows, if there is one
    planted: dict[str, Any] = field(default_factory=dict)  # with --plant: strength, place, cues, the clean rows' digest
    single_text: bool = False
    inputs: dict[str, str] = field(default_factory=dict)  # the data's attribute and columns, as in `MethodRecord`

    @property
    def digests(self) -> set[str]:
        return {described["digest"] for described in self.test_sets.values()}

    def shares_methods_with(self, other: "Protocol") -> bool:
        """Whether this table shows the other's methods: they have a test set in common, and none trains otherwise."""
        alike = all(getattr(self, name) == getattr(other, name) for name in ("task", "planted", "max_test"))
        return alike and (self.terms == other.terms or not other.encoder) and bool(self.digests & other.digests)

    @property
    def is_bert_base(self) -> bool:
        """Whether the encoder is that of the papers."""
        return bool(re.fullmatch(r"(.*/)?bert-base(-(un)?cased)?", self.encoder, re.IGNORECASE))

    @property
    def is_repair(self) -> bool:
        """Whether the baseline is a finished classifier, as it was given."""
        return self.terms.get("head") == "kept"

    @property
    def tuned_task(self) -> str:
        """What `tune` ran on, which plants no cue."""
        return unplanted_name(self.task, self.planted["place"]) if self.planted else self.task

    @property
    def text_columns(self) -> tuple[str, ...]:
        return ("text",) if self.single_text else ("claim", "evidence")


@dataclass(frozen=True)
class MethodRecord:
    name: str  # with its changed settings
    title: str
    settings: dict[str, Any]
    position: int  # in the table
    fingerprint: str
    last_run: str
    caveat: str = ""  # a sentence for the caption
    planned_seeds: int = 0
    oracle: bool = False  # it has seen the test labels
    chosen: dict[str, str] = field(default_factory=dict)  # an oracle's setting on each test set
    selection: str = ""  # a sentence that names the rule by which it was tuned
    contaminated: list[str] = field(default_factory=list)  # the test sets that its tuning has seen rows of
    imported: bool = False
    reference: bool = False  # a control, such as a bias model alone: neither ranked nor counted in Holm's family
    group_labels: str = ""  # the rows whose attribute it read: "training", "validation" or none
    recipe: dict[str, Any] = field(default_factory=dict)  # a tuned rate or epochs, in place of the protocol's
    # A joint method's: its training's `role`, the `head`, and the method that is the bias `model` alone.
    bias_head: dict[str, str] = field(default_factory=dict)
    changes: dict[str, str] = field(default_factory=dict)  # each changed setting, as the name shows it
    # A digest of each thing that its scores depend on besides the protocol, such as `code:mine` or `column:site`.
    inputs: dict[str, str] = field(default_factory=dict)
    skipped: str = ""  # why it could not run
    trains_further: bool = False  # in a repair, where the baseline is the model as given

    @property
    def method(self) -> str:
        return self.name.partition("[")[0]

    def outdated_inputs(self, newest: Mapping[str, str]) -> dict[str, str]:
        return {name: value for name, value in self.inputs.items() if value != newest.get(name, value)}


@dataclass(frozen=True)
class Entries:
    shown: list[MethodRecord]  # in the order of the table
    left_out: dict[str, dict[str, str]]  # by an entry's name, its inputs that have changed since
    skipped: list[MethodRecord]


def newest_inputs(records: Sequence[MethodRecord]) -> dict[str, str]:
    """`records` are the oldest first."""
    return {name: value for record in records for name, value in record.inputs.items()}


@dataclass(frozen=True)
class GoldSet:
    gold: Indices
    clusters: Indices
    scored_as: str  # the digest that its scores are filed under
    positions: Indices  # its rows among those scores
    digest: str
    ids: list[str]
    text_digest: str | None  # what logits are filed under; format 1 did not record it
    coarse: CoarseLabels | None = None  # what `gold` is positions in, if not the training labels

    @property
    def is_subset(self) -> bool:
        return self.digest != self.scored_as

    def is_scored_in(self, scores: Arrays) -> bool:
        return self.digest in scores or self.scored_as in scores

    def pick(self, scores: Arrays) -> NDArray[Any]:
        """This set's rows of one seed's scores. An oracle or an import may have scores of its own for a subset."""
        return scores[self.digest] if self.digest in scores else scores[self.scored_as][self.positions]

    def scale_in(self, scores: Arrays) -> Scale:
        return cast(Scale, str(scores[SCALE + (self.digest if self.digest in scores else self.scored_as)]))


@dataclass(frozen=True)
class StoredTraining:
    folder: Path

    @property
    def record(self) -> dict[str, Any]:
        return read_json(self.folder / "run.json")

    @property
    def arrays(self) -> Arrays:
        return read_arrays(self.folder / "arrays.npz")

    def logits(self, gold: GoldSet) -> Arrays:
        """Read each head's logits on that set's rows."""
        path = self.folder / "logits" / f"{gold.text_digest}.npz"
        return {head: values[gold.positions] for head, values in read_arrays(path).items()} if path.is_file() else {}


class ScoreStore:
    def __init__(self, out: Path) -> None:
        self.scores, self.stages, self.sets = out / "runs" / "scores", out / "runs" / "stages", out / "sets"
        self._sharing: dict[Path, list[Path]] = {}  # a report asks for each seed of each method

    def save_set(self, digest: str, content: Mapping[str, object]) -> None:
        write_json(self.sets / f"{digest}.json", content, indent=None)

    def gold_set(self, digest: str, rule: CoarseRule = "argmax") -> GoldSet:
        content = read_json(self.sets / f"{digest}.json")
        if "parent" in content:
            parent, positions = self.gold_set(content["parent"], rule), np.array(content["positions"])
            gold, clusters, ids = parent.gold[positions], parent.clusters[positions], [parent.ids[p] for p in positions]
            return replace(parent, gold=gold, clusters=clusters, positions=positions, digest=digest, ids=ids)
        gold, clusters = np.array(content["gold"]), np.array(content["clusters"])
        merged = content.get("of_training_label")
        coarse = CoarseLabels(tuple(content["labels"]), tuple(merged), rule) if merged else None
        positions = np.arange(len(gold))
        return GoldSet(gold, clusters, digest, positions, digest, content["ids"], content.get("text_digest"), coarse)

    def breakdowns(
        self, protocol: Protocol, test_set: str, kind: Literal["slices", "groups"] = "slices"
    ) -> list[Breakdown]:
        if not (digest := protocol.test_sets[test_set].get(kind)):
            return []
        with naming_damage(path := self.sets / f"{digest}.json"):
            return [Breakdown(**breakdown) for breakdown in read_json(path)["breakdowns"]]

    def save_protocol(self, protocol: Protocol) -> None:
        write_json(self._folder(protocol) / "protocol.json", asdict(protocol))
        self._sharing.clear()

    def protocols(self, task: str | None = None, *, skip_damaged: bool = False) -> list[Protocol]:
        """List the protocols of one task or of all, the one last run first."""
        found = []
        for path in (self.scores / task).glob("*/protocol.json") if task else self.scores.glob("*/*/protocol.json"):
            with suppress(*[Damaged] * skip_damaged), naming_damage(path):
                found.append(Protocol(**migrate.protocol(read_json(path))))
        return sorted(found, key=lambda protocol: protocol.last_run, reverse=True)

    def save_suite(self, suite: str, protocols: Sequence[Protocol]) -> None:
        for protocol in protocols:
            write_json(self._folder(protocol) / f"suite-{suite}.json", {"last_run": protocol.last_run})

    def suite_first(self, suite: str, protocols: Sequence[Protocol]) -> list[Protocol]:
        """Put those first that `run --suite` ran, the latest first."""

        def last_run(protocol: Protocol) -> str:
            path = self._folder(protocol) / f"suite-{suite}.json"
            return str(read_json(path).get("last_run")) if path.is_file() else ""

        return sorted(protocols, key=last_run, reverse=True)

    def save_scores(
        self,
        protocol: Protocol,
        method: MethodRecord,
        seed: int,
        scores: Arrays,
        trainings: Mapping[str, str] | None = None,
    ) -> None:
        """`scores` holds rows by classes for each test set's digest, and `trainings` the stage folders behind them."""
        folder = self._method_folder(protocol, method)
        self.save_record(protocol, method)  # first, so that no reader finds scores without it
        write_arrays(folder / f"seed{seed}.npz", with_scales(scores))
        if trainings:
            write_json(folder / f"seed{seed}.json", {"trainings": trainings})

    def save_record(self, protocol: Protocol, method: MethodRecord) -> None:
        write_json(self._method_folder(protocol, method) / "method.json", asdict(method))

    def records(self, protocol: Protocol, *, skip_damaged: bool = False) -> list[MethodRecord]:
        """List every version of every entry that the protocol's table can show, the one last run last."""
        found = []
        files = (path for parent in self._folders(protocol) for name in _FILES for path in parent.glob(f"*/{name}"))
        for folder in sorted({path.parent for path in files}):
            try:
                with naming_damage(folder / "method.json"):
                    found.append(MethodRecord(**migrate.method(read_json(folder / "method.json"), folder, self.stages)))
            except Damaged as damage:
                if not skip_damaged:
                    raise InputError(f"{damage} To do without that method, delete its folder.") from None
        return sorted(found, key=lambda method: method.last_run)

    def entries(self, protocol: Protocol) -> Entries:
        """Choose what the table shows: of each name, the last entry whose inputs are all the newest of their names."""
        found = self.records(protocol)
        newest = newest_inputs(found) | protocol.inputs
        changed = [(entry, entry.outdated_inputs(newest)) for entry in found if not entry.skipped]
        shown = {entry.name: entry for entry, inputs in changed if not inputs and self.seed_files(protocol, entry)}
        return Entries(
            sorted(shown.values(), key=lambda method: (method.position, method.name.partition("["))),
            {entry.name: inputs for entry, inputs in changed if inputs and entry.name not in shown},
            list({entry.name: entry for entry in found if entry.skipped and entry.name not in shown}.values()),
        )

    def methods(self, protocol: Protocol) -> list[MethodRecord]:
        return self.entries(protocol).shown

    def seed_files(self, protocol: Protocol, method: MethodRecord) -> dict[int, list[Path]]:
        """Find each seed's scores. It has several files if it was scored for several protocols; this one's is last."""
        found: dict[int, list[Path]] = {}
        for path in (path for folder in self._folders(protocol) for path in (folder / _name(method)).glob("seed*.npz")):
            if (number := path.stem.removeprefix("seed")).isdecimal():
                found.setdefault(int(number), []).append(path)
        return dict(sorted(found.items()))

    def scores_by_seed(self, protocol: Protocol, method: MethodRecord) -> dict[int, Arrays]:
        """A bias head's logits come from its training, if they were not stored with the scores."""
        runs = {
            seed: {key: values for path in paths for key, values in with_scales(read_arrays(path)).items()}
            for seed, paths in self.seed_files(protocol, method).items()
        }
        if method.bias_head and protocol.in_distribution:
            dev = self.gold_set(protocol.test_sets[protocol.in_distribution]["digest"])
            for seed in (seed for seed, scores in runs.items() if BIAS_HEAD + dev.digest not in scores):
                training = self.trainings(protocol, method, seed).get(method.bias_head["role"])
                if training and (logits := training.logits(dev).get(method.bias_head["head"])) is not None:
                    runs[seed][BIAS_HEAD + dev.digest] = logits.astype(np.float16)
        return dict(runs)

    def trainings(self, protocol: Protocol, method: MethodRecord, seed: int) -> dict[str, StoredTraining]:
        """Find the trainings that are at hand: the method's as OWN, and the needed ones by their names."""
        paths = (folder / _name(method) / f"seed{seed}.json" for folder in reversed(self._folders(protocol)))
        names: dict[str, str] = next((read_json(path)["trainings"] for path in paths if path.is_file()), {})
        return {
            role: StoredTraining(self.stages / name) for role, name in names.items() if (self.stages / name).is_dir()
        }

    def _folder(self, protocol: Protocol) -> Path:
        return self.scores / protocol.task / protocol.id

    def _folders(self, protocol: Protocol) -> list[Path]:
        """The folders whose entries the protocol's table shows, its own last."""
        if (own := self._folder(protocol)) not in self._sharing:
            others = (other for other in self.protocols(protocol.task, skip_damaged=True) if other.id != protocol.id)
            self._sharing[own] = [*map(self._folder, filter(protocol.shares_methods_with, others))][::-1]
        return [*self._sharing[own], own]

    def _method_folder(self, protocol: Protocol, method: MethodRecord) -> Path:
        """Where to write. Imported predictions stay in one folder, so that replacing some leaves no older copy."""
        folders = [parent / _name(method) for parent in self._folders(protocol)]
        return next((folder for folder in folders if method.imported and folder.is_dir()), folders[-1])


def _name(method: MethodRecord) -> str:
    return f"{slug(method.name)}-{method.fingerprint}"
