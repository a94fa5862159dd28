"""What a stage leaves behind, and the files that this takes in its folder."""

import gzip
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from bench.store.formats import Arrays, read_json, write_arrays, write_json
from tasks import Row

WEIGHTS, ROWS = "weights.safetensors", "rows.json.gz"


@dataclass(frozen=True, kw_only=True)
class StageResult:
    adds_to_stage: ClassVar[bool] = False  # otherwise it gets a new folder
    remark: str = ""  # for the line that says that the stage has ended
    notes: Sequence[str] = ()
    curves: Arrays = field(default_factory=dict)  # for `--log`; they are not stored with the stage

    def write(self, folder: Path, identity: Mapping[str, object]) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class TrainingResult(StageResult):
    logits: Mapping[str, Arrays]  # by the digest of the set's texts, then by head
    arrays: Arrays
    record: Mapping[str, object]
    weights: bytes | None = None  # as safetensors, if they were asked for

    def write(self, folder: Path, identity: Mapping[str, object]) -> None:
        write_arrays(folder / "arrays.npz", self.arrays)
        Scored(self.logits).write(folder, identity)
        if self.weights is not None:
            (folder / WEIGHTS).write_bytes(self.weights)
        write_json(folder / "run.json", {**identity, **self.record})


@dataclass(frozen=True)
class Scored(StageResult):
    """What a stored training's weights give on further sets."""

    adds_to_stage = True
    logits: Mapping[str, Arrays]
    truncated: Mapping[str, float] = field(default_factory=dict)  # each set's share of rows that were cut

    def write(self, folder: Path, identity: Mapping[str, object]) -> None:
        if self.truncated:
            record = read_json(file := folder / "run.json")
            write_json(file, record | {"truncated": {**record.get("truncated", {}), **self.truncated}})
        for digest, heads in self.logits.items():
            write_arrays(logits_file(folder, digest), heads)


@dataclass(frozen=True)
class GeneratedRows(StageResult):
    rows: Sequence[Row]
    arrays: Arrays

    def write(self, folder: Path, identity: Mapping[str, object]) -> None:
        write_arrays(folder / "arrays.npz", self.arrays)
        rows = json.dumps([(row.claim, row.evidence, row.label) for row in self.rows])
        (folder / ROWS).write_bytes(gzip.compress(rows.encode(), compresslevel=3))
        write_json(folder / "run.json", {**identity, "note": self.remark})


def logits_file(folder: Path, digest: str) -> Path:
    return folder / "logits" / f"{digest}.npz"
