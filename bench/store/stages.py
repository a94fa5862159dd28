"""Finished stages: trainings in the results folder, and generated rows, which hold text, in the cache."""

import gzip
import json
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.plan import Stage
from bench.store.formats import Arrays, naming_damage, read_arrays, read_json, slug, write_arrays, write_json
from methods import Generated, Outputs
from tasks import Row
from tasks.files import aside, cache_folder, write_text


@dataclass(frozen=True)
class Training:
    """What a training leaves behind."""

    logits: Mapping[str, Arrays]  # by the digest of the set's texts, then by head
    arrays: Arrays
    record: Mapping[str, object]
    weights: bytes | None = None  # as safetensors, if they were asked for


class StageStore:
    def __init__(self, out: Path) -> None:
        self.runs = out / "runs"

    def folder(self, stage: Stage) -> Path:
        parent = self.runs / "stages" if stage.trains else cache_folder() / "generated"
        return parent / _file_name(stage)

    def has(self, stage: Stage, sets: Collection[str]) -> bool:
        if not stage.trains:
            return self.folder(stage).is_dir()
        return all(self._logits_file(stage, digest).is_file() for digest in sets)

    def weights_file(self, stage: Stage) -> Path:
        """Exists only if the stage was trained with its weights kept."""
        return self.folder(stage) / "weights.safetensors"

    def outputs(self, stage: Stage, digest: str) -> Outputs:
        logits = read_arrays(self._logits_file(stage, digest))
        arrays = read_arrays(self.folder(stage) / "arrays.npz")
        return Outputs({head: values.astype(float) for head, values in logits.items()}, arrays)

    def generated(self, stage: Stage) -> Generated:
        folder = self.folder(stage)
        with naming_damage(folder / "rows.json.gz"):
            stored = json.loads(gzip.decompress((folder / "rows.json.gz").read_bytes()))
            rows = [Row("", claim, tuple(evidence), label) for claim, evidence, label in stored]
        return Generated(rows, read_arrays(folder / "arrays.npz"), read_json(folder / "run.json")["note"])

    def save(self, stage: Stage, result: Training | Generated) -> None:
        identity = {
            "key": stage.key,
            "name": stage.work.name,
            "version": stage.work.version,
            "settings": stage.work.training_settings(),
            "seed": stage.seed,
            "needs": {name: need.key for name, need in stage.needs.items()},
        }
        with _folder_written_whole(self.folder(stage)) as folder:
            write_arrays(folder / "arrays.npz", result.arrays)
            if isinstance(result, Generated):
                rows = json.dumps([(row.claim, row.evidence, row.label) for row in result.rows])
                (folder / "rows.json.gz").write_bytes(gzip.compress(rows.encode(), compresslevel=3))
                write_json(folder / "run.json", identity | {"note": result.note})
            else:
                for digest, heads in result.logits.items():
                    write_arrays(folder / "logits" / f"{digest}.npz", heads)
                if result.weights is not None:
                    (folder / self.weights_file(stage).name).write_bytes(result.weights)
                write_json(folder / "run.json", {**identity, **result.record})
        self._failure_log(stage).unlink(missing_ok=True)

    def save_failure(self, stage: Stage, log: str) -> Path:
        write_text(self._failure_log(stage), log)
        return self._failure_log(stage)

    def _logits_file(self, stage: Stage, digest: str) -> Path:
        return self.folder(stage) / "logits" / f"{digest}.npz"

    def _failure_log(self, stage: Stage) -> Path:
        return self.runs / "failures" / f"{_file_name(stage)}.log"


def _file_name(stage: Stage) -> str:
    return f"{slug(stage.work.name)}-seed{stage.seed}-{stage.key}"


@contextmanager
def _folder_written_whole(path: Path) -> Iterator[Path]:
    """Yield a folder that is then renamed to `path`. A stage that trains again keeps its logits on other sets."""
    fresh, old = aside(path), aside(path)
    try:
        if path.is_dir():
            shutil.copytree(path, fresh)
        yield fresh
        if path.is_dir():
            path.rename(old)
        fresh.rename(path)
    finally:
        for leftover in (fresh, old):
            shutil.rmtree(leftover, ignore_errors=True)
