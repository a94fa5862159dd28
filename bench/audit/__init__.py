"""Look for shortcuts and faults in a task's data, without an encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench.audit.attribute import Attribute, examine_attribute
from bench.audit.features import Texts
from bench.audit.models import Model, bag_of_words, label_shares, word_overlap
from bench.audit.overlap import Finding, conflicts, duplicates, leaks, plain_rows
from bench.audit.phrases import GiveAway, give_aways
from bench.audit.probes import FEWEST_TEXTS, Grade, Probe, held_out_logits, measure
from tasks import InputError, Row, Task
from tasks.data import SetReader
from tasks.linear import Array
from tasks.reading.records import Record
from tasks.related import Relations
from tasks.rows import sample
from tasks.sources.folders import NotAtHand

MOST_PROBED_ROWS = 150_000
MOST_ROWS_TIMES_LABELS = 1_500_000  # a probe fits one model for each label
_Phrases = dict[str, list[GiveAway]]  # by label


@dataclass(frozen=True)
class TestSet:
    rows: int
    duplicates: Finding
    conflicts: Finding
    leaks: dict[str, Finding]


@dataclass(frozen=True)
class Audit:
    """The findings on the training set, or on the whole file if the task's test set is held out from it."""

    task: str
    origin: str
    rows_read: int
    rows_used: int
    left_out: dict[str, int]
    labels: dict[str, int]
    probes: dict[str, Probe | None]  # of the bias models that apply to the data, by the names that --bias knows
    give_aways: _Phrases  # in the claims, or the single texts
    evidence_give_aways: _Phrases
    duplicates: Finding
    conflicts: Finding
    test_sets: dict[str, TestSet]
    notes: list[str]
    single_text: bool
    attribute: Attribute | None
    related_rows: int  # those that are related to another

    @property
    def grades(self) -> dict[str, Grade]:
        return {name: probe.grade for name, probe in self.probes.items() if probe and probe.grade}

    @property
    def shortcuts(self) -> dict[str, Probe]:
        return {name: probe for name, probe in self.probes.items() if probe and probe.shortcut}

    @property
    def strengths(self) -> dict[str, float]:
        """Each shortcut's strength, by which it is graded. The attribute has that of its most telling value."""
        by_value = {"attribute": self.attribute.values[0].strength} if self.attribute else {}
        return {name: by_value.get(name, probe.strength) for name, probe in self.shortcuts.items()}


@dataclass(frozen=True)
class Examined:
    """The rows behind an audit."""

    task: Task
    rows: Sequence[Row]
    records: Sequence[Record]  # of `rows`, if each row was asked for
    train: Sequence[Row]  # those of `rows` that `run` would not hold out
    tests: dict[str, list[Row]]
    probed: Sequence[int]  # positions in `rows`
    logits: dict[str, Array]  # by bias model, of the probed rows: out of fold, and with the labels counting equally

    @property
    def simplest_bias(self) -> str:
        """The bias model that reads what the probe of `hard` and `neutral` does."""
        return "words" if self.task.single_text else "claim"


def audit_task(task: Task, data_dir: Path | None = None, *, each_row: bool = False) -> tuple[Audit, Examined]:
    """`each_row` keeps the rows' records, and probes as many rows as memory allows."""
    reader, records = SetReader(task, data_dir, download=False), dict[str, Record]()
    rows, origin = reader.read_train(records if each_row else None)
    plain, train = plain_rows(rows), list(range(len(rows)))
    as_published = task.is_builtin(task.train) and not any(spec.held_out for spec in task.test.values())
    related, tests = Relations(rows, task, near_copies=not as_published), {}
    sets = related.sets(np.arange(len(rows)))[0]
    for name, spec in task.test.items():
        if spec.held_out:
            try:
                rest, held, described = related.hold_out(spec.held_out, origin)
            except InputError as reason:
                reader.notes.append(f"{name}: not checked. {reason}")
            else:
                train, tests[name] = rest.tolist(), held
                reader.notes.append(f"{name}: {described}.")
        elif spec.sources:
            try:
                tests[name] = reader.read(name, spec)[0]
            except NotAtHand as reason:
                reader.notes.append(f"{name}: not checked. {reason}")

    probed = sample(
        range(len(rows)), min(len(rows) if each_row else MOST_PROBED_ROWS, MOST_ROWS_TIMES_LABELS // len(task.labels))
    )
    if len(probed) < len(rows):
        reader.notes.append(f"Accuracies and phrases come from a fixed random sample of {len(probed):,} rows.")
    probes, logits, phrases = _probes([plain[position] for position in probed], sets[probed], task)
    attribute = examine_attribute(task.attribute_name, plain, task.labels) if task.attribute else None
    if attribute and (overall := probes["attribute"]):
        grade = attribute.values[0].grade
        probes["attribute"] = replace(overall, shortcut=grade != "none", grade=grade)
    counts = np.bincount([row.label for row in rows], minlength=len(task.labels))
    trained = [plain[position] for position in train]
    audit = Audit(
        task=task.name,
        origin=origin,
        rows_read=len(rows) + sum(reader.left_out["train"].values()),
        rows_used=len(rows),
        left_out=reader.left_out["train"],
        labels=dict(zip(task.labels, counts.tolist(), strict=True)),
        probes=probes,
        give_aways=phrases["claim"],
        evidence_give_aways=phrases["evidence"],
        duplicates=duplicates(plain),
        conflicts=conflicts(plain),
        test_sets={
            name: TestSet(len(test), duplicates(test), conflicts(test), leaks(trained, test))
            for name, test in zip(tests, map(plain_rows, tests.values()), strict=True)
        },
        notes=reader.notes,
        single_text=task.single_text,
        attribute=attribute,
        related_rows=int((np.bincount(sets)[sets] > 1).sum()),
    )
    kept = [records[row.id] for row in rows] if each_row else []
    return audit, Examined(task, rows, kept, [rows[position] for position in train], tests, probed, logits)


def _probes(
    rows: Sequence[Row], sets: Array, task: Task
) -> tuple[dict[str, Probe | None], dict[str, Array], dict[str, _Phrases]]:
    """The probes and their logits by the bias model's name, and the give-away phrases by side."""
    labels, classes = np.array([row.label for row in rows]), len(task.labels)
    claims, evidence = [row.claim for row in rows], [row.evidence_text for row in rows]
    sides = {"claim": Texts(claims, classes), "evidence": Texts(evidence, classes)}
    sets, logits = np.unique(sets, return_inverse=True)[1], {}

    def probe(name: str, model: Model, texts: Texts = sides["claim"]) -> Probe | None:
        """Measure it with related rows in one fold, and in any case those with the same of these texts."""
        parts_none = len(np.unique(texts.of_row * len(sets) + sets)) == texts.count
        clusters = sets if parts_none and sets.max() + 1 >= FEWEST_TEXTS else texts.of_row
        if clusters.max() + 1 < FEWEST_TEXTS or len(set(labels)) < 2:
            return None
        found = held_out_logits(model, clusters, labels, classes)
        logits[name] = found[:, 1]
        return measure(found, clusters, labels)

    probes: dict[str, Probe | None]
    if task.single_text:
        words = probe("words", bag_of_words(sides["claim"], labels, classes))
        probes = {"words": words and replace(words, shortcut=False, grade=None)}
    else:
        probes = {side: probe(side, bag_of_words(texts, labels, classes), texts) for side, texts in sides.items()}
        probes |= {"words": None, "overlap": None}
    if sides["evidence"].count > 1:
        both = Texts([f"{row.claim} {row.evidence_text}" for row in rows], classes)
        probes["words"] = probe("words", bag_of_words(both, labels, classes))
        probes["overlap"] = probe("overlap", word_overlap(rows, labels, classes))
    if task.attribute:
        probes["attribute"] = probe("attribute", label_shares(rows, labels, classes))
    phrases = {side: give_aways(texts, labels, classes) for side, texts in sides.items()}
    return probes, logits, {side: dict(zip(task.labels, found, strict=True)) for side, found in phrases.items()}
