"""Look for shortcuts and faults in a task's data, without an encoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.audit.features import Texts
from bench.audit.overlap import Finding, Plain, conflicts, duplicates, leaks, plain_rows
from bench.audit.phrases import GiveAway, give_aways
from bench.audit.probes import Probe, run_probe
from tasks import Task
from tasks.data import SetReader
from tasks.rows import hold_out, sample
from tasks.sources.folders import NotAtHand

MOST_PROBED_ROWS = 150_000
MOST_ROWS_TIMES_LABELS = 1_500_000  # a probe fits one model for each label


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
    give_aways: dict[str, list[GiveAway]]  # in the claims, by label
    evidence_give_aways: dict[str, list[GiveAway]]
    duplicates: Finding
    conflicts: Finding
    test_sets: dict[str, TestSet]
    notes: list[str]

    @property
    def probes(self) -> dict[str, Probe | None]:
        return {"claim": self.claim_only, "evidence": self.evidence_only}

    @property
    def shortcuts(self) -> dict[str, Probe]:
        return {side: probe for side, probe in self.probes.items() if probe and probe.shortcut}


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
    claim_only, in_claims = _examine([row.claim for row in probed], probed, task)
    evidence_only, in_evidence = _examine([row.evidence for row in probed], probed, task)
    counts = np.bincount([row.label for row in rows], minlength=len(task.labels))
    return Audit(
        task=task.name,
        origin=origin,
        rows_read=len(rows) + sum(reader.left_out["train"].values()),
        rows_used=len(rows),
        left_out=reader.left_out["train"],
        labels=dict(zip(task.labels, counts.tolist(), strict=True)),
        claim_only=claim_only,
        evidence_only=evidence_only,
        give_aways=in_claims,
        evidence_give_aways=in_evidence,
        duplicates=duplicates(plain),
        conflicts=conflicts(plain),
        test_sets={
            name: TestSet(len(test), duplicates(test), conflicts(test), leaks(train, test))
            for name, test in tests.items()
        },
        notes=reader.notes,
    )


def _examine(side: Sequence[str], rows: Sequence[Plain], task: Task) -> tuple[Probe | None, dict[str, list[GiveAway]]]:
    texts, labels = Texts(side, len(task.labels)), np.array([row.label for row in rows])
    phrases = give_aways(texts, labels, len(task.labels))
    return run_probe(texts, labels), dict(zip(task.labels, phrases, strict=True))
