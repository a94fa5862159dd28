"""Look for shortcuts and faults in a task's data, without an encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench.audit.attribute import Attribute, examine_attribute
from bench.audit.features import Texts
from bench.audit.grades import Grade
from bench.audit.grouping import SharedEvidence, linked_rows, shared_evidence
from bench.audit.models import Model, bag_of_words, label_shares, word_overlap
from bench.audit.overlap import Finding, Plain, conflicts, duplicates, leaks, plain_rows
from bench.audit.phrases import GiveAway, give_aways
from bench.audit.probes import Probe, run_probe
from tasks import Task
from tasks.data import SetReader
from tasks.linear import Array
from tasks.rows import hold_out, sample
from tasks.sources.folders import NotAtHand, open_split, task_folders
from tasks.spec import builtin_names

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
    """Of the training set, or of the whole file if the task's test set is held out from it."""

    task: str
    origin: str
    rows_read: int
    rows_used: int
    left_out: dict[str, int]
    labels: dict[str, int]
    claim_only: Probe | None
    evidence_only: Probe | None
    give_aways: _Phrases  # in the claims, or the single texts
    evidence_give_aways: _Phrases
    duplicates: Finding
    conflicts: Finding
    test_sets: dict[str, TestSet]
    notes: list[str]
    single_text: bool
    words_only: Probe | None
    overlap_only: Probe | None
    attribute_only: Probe | None
    attribute: Attribute | None
    shared_evidence: SharedEvidence | None

    @property
    def probes(self) -> dict[str, Probe | None]:
        """Of the bias models that apply to the data, by the names that --bias knows."""
        names = ["words"] if self.single_text else ["claim", "evidence", "words", "overlap"]
        return {name: getattr(self, f"{name}_only") for name in names + (["attribute"] if self.attribute else [])}

    @property
    def grades(self) -> dict[str, Grade]:
        return {name: probe.grade for name, probe in self.probes.items() if probe and probe.grade}

    @property
    def shortcuts(self) -> dict[str, Probe]:
        return {name: probe for name, probe in self.probes.items() if probe and probe.shortcut}


def audit_task(task: Task, data_dir: Path | None = None) -> Audit:
    reader = SetReader(task, data_dir, download=False)
    rows, origin = reader.read_train()
    train = plain = plain_rows(rows)
    tests = {}
    for name, spec in task.test.items():
        if spec.held_out:
            held = {row.id for row in hold_out(rows, spec.held_out)[1]}
            train, tests[name] = [row for row in plain if row.id not in held], [row for row in plain if row.id in held]
        elif spec.sources:
            try:
                tests[name] = plain_rows(reader.read(name, spec)[0])
            except NotAtHand as reason:
                reader.notes.append(f"{name}: not checked. {reason}")

    probed = sample(plain, min(MOST_PROBED_ROWS, MOST_ROWS_TIMES_LABELS // len(task.labels)))
    if len(probed) < len(rows):
        reader.notes.append(f"Accuracies and phrases come from a fixed random sample of {len(probed):,} rows.")
    probes, phrases = _probes(probed, task)
    attribute = examine_attribute(task.attribute_name, plain, task.labels) if task.attribute else None
    if attribute and (overall := probes["attribute"]):
        probes["attribute"] = replace(overall, shortcut=attribute.grade != "none", grade=attribute.grade)
    counts = np.bincount([row.label for row in rows], minlength=len(task.labels))
    return Audit(
        task=task.name,
        origin=origin,
        rows_read=len(rows) + sum(reader.left_out["train"].values()),
        rows_used=len(rows),
        left_out=reader.left_out["train"],
        labels=dict(zip(task.labels, counts.tolist(), strict=True)),
        claim_only=probes.get("claim"),
        evidence_only=probes.get("evidence"),
        give_aways=phrases["claim"],
        evidence_give_aways=phrases["evidence"],
        duplicates=duplicates(plain),
        conflicts=conflicts(plain),
        test_sets={
            name: TestSet(len(test), duplicates(test), conflicts(test), leaks(train, test))
            for name, test in tests.items()
        },
        notes=reader.notes,
        single_text=task.single_text,
        words_only=probes.get("words"),
        overlap_only=probes.get("overlap"),
        attribute_only=probes.get("attribute"),
        attribute=attribute,
        shared_evidence=_shared_evidence(plain, task),
    )


def _probes(rows: Sequence[Plain], task: Task) -> tuple[dict[str, Probe | None], dict[str, _Phrases]]:
    """By the bias model's name, and the give-away phrases by side."""
    labels, classes = np.array([row.label for row in rows]), len(task.labels)
    sides = {side: Texts([getattr(row, side) for row in rows], classes) for side in ("claim", "evidence")}
    linked = linked_rows(sides["claim"].of_row, sides["evidence"].of_row)

    def probe(model: Model, clusters: Array = linked) -> Probe | None:
        return run_probe(model, clusters, labels, classes)

    probes = {side: probe(bag_of_words(texts, labels, classes), texts.of_row) for side, texts in sides.items()}
    if task.single_text:
        probes = {"words": (words := probes["claim"]) and replace(words, shortcut=False, grade=None)}
    elif sides["evidence"].count > 1:
        both = Texts([f"{row.claim} {row.evidence}" for row in rows], classes)
        probes["words"] = probe(bag_of_words(both, labels, classes))
        probes["overlap"] = probe(word_overlap(rows, labels, classes))
    if task.attribute:
        probes["attribute"] = probe(label_shares(rows, labels, classes))
    phrases = {side: give_aways(texts, labels, classes) for side, texts in sides.items()}
    return probes, {side: dict(zip(task.labels, found, strict=True)) for side, found in phrases.items()}


def _shared_evidence(rows: Sequence[Plain], task: Task) -> SharedEvidence | None:
    """Only for data that --group applies to, and that was given none."""
    if task.file or (task.name in builtin_names() and not task.folder) or task.train.group:
        return None
    return shared_evidence(rows, open_split("train", task.train, task_folders(task, None))[0], task.train)
