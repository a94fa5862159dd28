"""The only place that hashes a stage. A stage gets only what its key covers, and is stored under that key.

A term that came after the first release is left out at its old value, so that stored trainings stay reusable.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from bench.models.bias_heads import bias_heads
from bench.names import DEFAULT_TERMS
from methods import FeatureBias, Generation, Method, MethodWithBias, View, hooks
from methods.bias.base import FoldedBias, WithoutFold
from methods.bias.fitted import FittedBias
from methods.plugins import fresh, mentioned, source_digests
from methods.pretrained.checkpoints import Checkpoint
from methods.registry import registered
from tasks.files import digest
from tasks.recipe import Recipe
from tasks.rows import related_sets
from tasks.splits import Split, TaskData
from tasks.words import lacks_spaces

TRAINING_VERSION = 1  # raise it when a change to the loop makes every stored run stale
# Hooks can read these of a row and of the task. They count in the key of a user's code that names them.
_OF_ROW, _OF_TASK = ("id", "cluster"), ("labels", "supports", "refutes", "thesaurus")


class Key(NamedTuple):
    key: str
    as_need: str  # what a stage that learns from this one hashes. It may leave out what only the test sets decide
    # By name, what may change while the protocol stays, here or in a needed stage. A table compares these.
    inputs: Mapping[str, str]


@dataclass(frozen=True)
class Keys:
    """Names the stages that learn from `train`."""

    data: TaskData
    recipe: Recipe
    encoder: Checkpoint
    train: Split
    validation: Split | None  # the rows that choose the best epoch
    scored_sets: Sequence[Split]
    _known: dict[tuple[str, ...], str] = field(default_factory=dict)  # each seed of each method asks again

    @cached_property
    def training_terms(self) -> dict[str, Any]:
        """Everything that determines a training, other than the method and the seed."""
        recipe = self.recipe
        terms = {
            "training_version": TRAINING_VERSION,
            "train_digest": self.data.train.digest,
            "classes": len(self.data.task.labels),
            "first": self.data.task.first,
            "encoder_revision": self.encoder.revision,
            "architecture": recipe.architecture,
            "epochs": recipe.epochs,
            "lr": recipe.lr,
            "head_lr": recipe.head_rate,
            "batch_size": recipe.batch_size,
            "max_length": recipe.max_length,
        }
        terms |= {name: value for name in ("lora", "warmup", "weight_decay") if (value := getattr(recipe, name))}
        if recipe.bias_head != DEFAULT_TERMS["bias_head"] and not self.data.task.single_text:
            terms["bias_head"] = recipe.bias_head
        claim_length = min(recipe.claim_length or recipe.max_length, recipe.max_length)
        if claim_length != min(DEFAULT_TERMS["claim_length"], recipe.max_length) and not self.data.task.single_text:
            terms["claim_length"] = claim_length
        if self.encoder.kept_outputs:
            terms |= {"head": "kept", "kept_outputs": list(self.encoder.kept_outputs)}
        if self.encoder.class_token_is_last:
            terms["class_token"] = "last"
        if self.validation:
            terms |= {"select": recipe.select, "validation_digest": self.validation.digest}
        return terms

    @property
    def protocol_id(self) -> str:
        return digest([self.training_terms, {name: split.digest for name, split in self.data.tests.items()}])[:8]

    @property
    def data_inputs(self) -> dict[str, str]:
        """The data's inputs as they are now, whether or not a method of this run reads them."""
        task = self.data.task
        names = ["attribute"] * bool(task.attribute) + _of_columns([*task.keep_columns, *task.bias_columns])
        validation = {"validation": self.data.validation.digest} if self.data.validation else {}
        of_rows = self._inputs([f"row:{name}" for name in _OF_ROW], trains := [self.data.train, self.train])
        return self._inputs(names, [*trains, *self.scored_sets]) | of_rows | validation | self._fold_inputs

    @property
    def attributes(self) -> str:
        return self._values("attribute", self.data.train)

    def generation(self, work: Generation, seed: int) -> Key:
        read, own = self._read_by(work), work.fingerprint(deepcopy(self.data.task))
        if of_task := {name: getattr(self.data.task, name) for name in mentioned(work, _OF_TASK)}:
            own = own, of_task
        key = _hash(work, seed, [self.train.digest, own, *(self._values(name, self.train) for name in read)])
        inputs = _code(work) | self._inputs(read, [self.train])
        return Key(key, key, inputs | {f"generation:{work.name}@{_hash(work, 0, None)}": digest(own)})

    def fit(self, model: FittedBias) -> Key:
        """Logits are filed under a set's texts, so all else that the model reads of the test sets counts too."""
        splits, read = [self.train, *self.scored_sets], self._read_by(model)
        basis = [self.train.digest, len(self.data.task.labels), *filter(None, [self.related_rows(model.splits_by)])]
        if model.reads_words and self._lacks_spaces:
            basis.append("unspaced")
        if not (isinstance(model, FeatureBias) and source_digests(model)):
            key = _hash(model, 0, [*basis, [self._values(name, split) for name in read for split in splits]])
            return Key(key, key, _code(model) | self._inputs(read, splits) | self._fold_inputs)
        # A user's features may depend on a word list or a library, so they are known only by their numbers.
        numbers = {split.text_digest: self._features(model, split) for split in splits}
        for_training = [numbers[split.text_digest] for split in (self.train, self.validation) if split]
        name, code = f"features:{model.name}", _hash(model, 0, None)
        inputs = _code(model) | self._inputs(read, splits) | self._fold_inputs | {name: ""}
        inputs |= {f"{name}@{code}-{split}": value for split, value in numbers.items()}
        return Key(_hash(model, 0, [*basis, numbers]), _hash(model, 0, [*basis, for_training]), inputs)

    def training(
        self,
        method: Method,
        seed: int,
        schedule: Mapping[str, Any],
        needs: Mapping[str, Key],
        encoder: Checkpoint | None,
    ) -> Key:
        """`encoder` is a bias model's own. A method that trains nothing has a key too, for its fingerprint."""
        terms, read, splits = self.training_terms | dict(schedule), self._read_by(method), [self.data.train]
        inputs = {name: value for need in needs.values() for name, value in need.inputs.items()} | _code(method)
        texts = _texts_read(method) if method.trains else set()
        if method.trains and texts <= {"claim"}:  # the architecture is about the evidence
            terms["architecture"] = "cls"
        if "claim" not in texts:
            terms.pop("claim_length", None)
        if not (method.trains and bias_heads(method.network())):
            terms.pop("bias_head", None)
        if method.group_labels:
            terms["attributes"] = self.attributes
        if method.group_labels and self.validation and self.validation is self.data.validation:
            terms["validation_attributes"] = self._values("attribute", self.validation)  # its groups choose the epoch
            splits.append(self.validation)
        if columns := [name for name in read if name != "attribute"]:
            terms["columns"] = {name: self._values(name, self.data.train) for name in columns}
        if method.trains_on_validation:
            inputs["validation"] = self.data.train.digest
        if side := _splits_by(method):
            inputs |= self._fold_inputs
            terms |= {"related": related} if (related := self.related_rows(side)) else {}
        if encoder:
            terms["encoder_revision"] = inputs[f"encoder:{method.name}{method.changes()}"] = encoder.revision
        if encoder and encoder.class_token_is_last:
            terms["class_token"] = "last"
        bias = [method.bias_model] if isinstance(method, MethodWithBias) else []
        key = _hash(method, seed, [terms, {name: need.as_need for name, need in needs.items()}], *bias)
        return Key(key, key, inputs | _code(*bias) | self._inputs(read, splits))

    def related_rows(self, side: str = "claim") -> str:
        """Name the sets of related training rows. Empty where folds go by the texts of that side alone."""
        if (entry := ("related", side)) not in self._known:
            self._known[entry] = digest(sets) if (sets := related_sets(self.train.rows, side)) else ""
        return self._known[entry]

    @property
    def _fold_inputs(self) -> dict[str, str]:
        """Built-in rows have no related rows marked, so their folds never change."""
        sides = ("claim", "evidence")
        return {"folds": digest([*map(self.related_rows, sides)])} if self.train.rows[0].related else {}

    @cached_property
    def _lacks_spaces(self) -> bool:
        return lacks_spaces(f"{row.claim} {row.evidence_text}" for row in self.train.rows)

    def _read_by(self, work: Method | Generation) -> list[str]:
        """Name the inputs that its rows hold besides texts and labels."""
        columns, attribute = hooks.readable(work, self.data.task.keep_columns)
        of_rows = [] if isinstance(work, FeatureBias) else [f"row:{name}" for name in mentioned(work, _OF_ROW)]
        return _of_columns(columns) + ["attribute"] * attribute + of_rows

    def _inputs(self, names: Sequence[str], splits: Sequence[Split]) -> dict[str, str]:
        """One for each set, so that a late test set changes none. The bare name outdates results that have no value."""
        by_set = {f"{name}@{split.text_digest}": self._values(name, split) for name in names for split in splits}
        return dict.fromkeys(names, "") | by_set

    def _values(self, name: str, split: Split) -> str:
        if (entry := (name, split.digest, split.origin)) not in self._known:
            kind, _, which = name.partition(":")
            values = [row.columns[which] if kind == "column" else getattr(row, which or kind) for row in split.rows]
            self._known[entry] = digest(values)
        return self._known[entry]

    def _features(self, model: FeatureBias, split: Split) -> str:
        if (entry := (_hash(model, 0, None), split.digest, split.origin)) not in self._known:
            numbers = fresh(model).inputs(hooks.visible(model, split.rows))
            self._known[entry] = hashlib.sha256(numbers.tobytes()).hexdigest()[:16]
        return self._known[entry]


def fingerprint(method: Method, of_seed_1: Key, deciding: Iterable[Key]) -> str:
    """Name one version of an entry, so that the seeds of two versions are never pooled."""
    on_test_sets = (named.key for named in deciding if named.key != named.as_need)
    return digest([method.hashed_settings(), of_seed_1.key, *on_test_sets])[:8]


def scoring_key(terms: Mapping[str, Any] | None) -> str:
    """Name a finished model as it is asked. Its answers serve every task that has the same texts."""
    return digest(["scoring", terms])


def _hash(work: Method | Generation, seed: int, terms: object, *others: Method) -> str:
    sources = (source for code in (work, *others) for source in source_digests(code))
    return digest([work.name, work.version, work.hashed_settings(training_only=True), seed, terms, *sources])


def _code(*works: Method | Generation) -> dict[str, str]:
    """A user's unregistered class counts as a part of the code that needs it, since two files may share its name."""
    named = (work for work in works if work.name in registered() or not source_digests(work))
    return {f"code:{work.name}": digest([work.version, source_digests(work)])[:8] for work in named}


def _splits_by(method: Method) -> str:
    """The side by which its own training takes folds, if it does."""
    on_all_rows = isinstance(method, FoldedBias) and not isinstance(method, WithoutFold)
    return "" if on_all_rows else getattr(method, "splits_by", "")


def _of_columns(columns: Iterable[str]) -> list[str]:
    return [f"column:{name}" for name in columns]


def _texts_read(method: Method) -> set[str]:
    return {head.reads.text for head in method.network().values() if isinstance(head.reads, View)}
