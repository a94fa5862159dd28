"""Finished stages: trainings in the results folder, and generated rows, which hold text, in the cache."""

import gzip
import json
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from filelock import BaseFileLock
from safetensors import safe_open

from bench.store.formats import Arrays, Damaged, naming_damage, read_arrays, read_json, slug, write_arrays, write_json
from bench.store.locks import take_lock
from bench.store.sweeps import failure_log
from methods import Generated, Outputs
from tasks import Row
from tasks.files import aside, cache_folder, write_text


class Stage(Protocol):
    """What the store asks of a planned stage."""

    @property
    def identity(self) -> dict[str, Any]:
        """For its record. It holds the `name`, `seed` and `key` that its folder is called after."""

    @property
    def trains(self) -> bool: ...


@dataclass(frozen=True)
class TrainingResult:
    """What a training leaves behind."""

    logits: Mapping[str, Arrays]  # by the digest of the set's texts, then by head
    arrays: Arrays
    record: Mapping[str, object]
    weights: bytes | None = None  # as safetensors, if they were asked for
    curves: Arrays = field(default_factory=dict)  # for `--log`; they are not stored with the stage


@dataclass(frozen=True)
class Scored:
    """What a stored training's weights give on further sets."""

    logits: Mapping[str, Arrays]
    truncated: Mapping[str, float] = field(default_factory=dict)  # each set's share of rows that were cut


class StageStore:
    def __init__(self, out: Path, note: Callable[[str], None] = lambda text: None) -> None:
        """`note` is told of each damaged file, once."""
        self.runs, self.note = out / "runs", note
        self._verdicts: dict[tuple[Path, int, int], bool] = {}  # planning asks about a stage many times
        self._damaged: set[Path] = set()

    def folder(self, stage: Stage) -> Path:
        parent = self.runs / "stages" if stage.trains else cache_folder() / "generated"
        return parent / file_name(stage)

    def has(self, stage: Stage, sets: Collection[str]) -> bool:
        """Whether the stage is stored, undamaged, with logits on those sets."""
        folder = self.folder(stage)
        if not folder.is_dir():
            return False
        files = [folder / "run.json", folder / "arrays.npz"]
        wanted = [self._logits_file(stage, digest) for digest in sets] if stage.trains else []
        files += filter(Path.exists, [*wanted, self.weights_file(stage)]) if stage.trains else [folder / "rows.json.gz"]
        whole = [self._is_whole(stage, path) for path in files]
        return all(whole) and all(path in files for path in wanted)

    def has_weights(self, stage: Stage) -> bool:
        """Whether the stage is stored with its weights, and nothing of it is known to be damaged."""
        return self.weights_file(stage).is_file() and self.has(stage, ()) and not self.is_damaged(stage)

    def is_damaged(self, stage: Stage) -> bool:
        """Whether `has` has found it so."""
        return any(path.is_relative_to(self.folder(stage)) for path in self._damaged)

    def claim(self, stage: Stage) -> BaseFileLock | None:
        """The sole right to run the stage, unless another sweep has it."""
        lock = take_lock(self._workplace(stage).with_suffix(".lock"))
        if lock:
            shutil.rmtree(self._workplace(stage), ignore_errors=True)  # what a killed sweep had half written
        return lock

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

    def save(self, stage: Stage, result: TrainingResult | Scored | Generated) -> None:
        if isinstance(result, Scored):
            if result.truncated:
                record = read_json(file := self.folder(stage) / "run.json")
                write_json(file, record | {"truncated": {**record.get("truncated", {}), **result.truncated}})
            for digest, heads in result.logits.items():
                write_arrays(self._logits_file(stage, digest), heads)
        else:
            self._save_whole(stage, result)
        failure_log(self.runs, file_name(stage)).unlink(missing_ok=True)

    def _save_whole(self, stage: Stage, result: TrainingResult | Generated) -> None:
        with self._written_whole(stage) as folder:
            write_arrays(folder / "arrays.npz", result.arrays)
            if isinstance(result, Generated):
                rows = json.dumps([(row.claim, row.evidence, row.label) for row in result.rows])
                (folder / "rows.json.gz").write_bytes(gzip.compress(rows.encode(), compresslevel=3))
                write_json(folder / "run.json", stage.identity | {"note": result.note})
            else:
                for digest, heads in result.logits.items():
                    write_arrays(folder / "logits" / f"{digest}.npz", heads)
                if result.weights is not None:
                    (folder / self.weights_file(stage).name).write_bytes(result.weights)
                write_json(folder / "run.json", {**stage.identity, **result.record})

    def save_failure(self, stage: Stage, cause: str, details: str) -> Path:
        log = failure_log(self.runs, file_name(stage))
        write_text(log, f"{details.rstrip()}\n\n{cause}\n")
        return log

    def _logits_file(self, stage: Stage, digest: str) -> Path:
        return self.folder(stage) / "logits" / f"{digest}.npz"

    def _workplace(self, stage: Stage) -> Path:
        """On the stage's file system, but not among the finished ones."""
        return self.folder(stage).parent.with_name("unfinished") / file_name(stage)

    def _is_whole(self, stage: Stage, path: Path) -> bool:
        try:
            with naming_damage(path):
                found = path.stat()
                if (version := (path, found.st_mtime_ns, found.st_size)) not in self._verdicts:
                    self._verdicts[version] = False
                    _read_through(path)
                    self._verdicts[version] = True
                    self._damaged.discard(path)
                return self._verdicts[version]
        except Damaged as damage:
            if path not in self._damaged:
                self._damaged.add(path)
                self.note(f"{damage.finding} {stage} runs again.")
            return False

    @contextmanager
    def _written_whole(self, stage: Stage) -> Iterator[Path]:
        """Yield a folder that then becomes the stage's. A stage that runs again keeps its logits on other sets."""
        folder, fresh = self.folder(stage), aside(self._workplace(stage) / "result")
        try:
            yield fresh
            folder.parent.mkdir(exist_ok=True)
            try:
                fresh.rename(folder)
            except OSError:
                if not folder.is_dir():
                    raise
                self._merge(fresh, folder)
        except OSError as error:
            error.filename = folder  # a failed write names no file, or a temporary one
            raise
        finally:
            shutil.rmtree(fresh, ignore_errors=True)
            with suppress(OSError):
                fresh.parent.rmdir()

    def _merge(self, fresh: Path, folder: Path) -> None:
        """File by file, so that a reader never misses one. What was lacking comes last, so a kill leaves it lacking."""
        for path in [path for path in self._damaged if path.is_relative_to(folder)]:
            path.unlink(missing_ok=True)
            self._damaged.remove(path)
        targets = {path: folder / path.relative_to(fresh) for path in fresh.rglob("*") if path.is_file()}
        for path in sorted(targets, key=lambda path: not targets[path].exists()):
            targets[path].parent.mkdir(exist_ok=True)
            path.replace(targets[path])


def file_name(stage: Stage) -> str:
    identity = stage.identity
    return f"{slug(identity['name'])}-seed{identity['seed']}-{identity['key']}"


def _read_through(path: Path) -> None:
    """Archives carry checksums. Of weights, which are large, only the header and the length are checked."""
    match path.suffix:
        case ".json":
            read_json(path)
        case ".npz":
            read_arrays(path)
        case ".gz":
            gzip.decompress(path.read_bytes())
        case _:
            safe_open(path, "numpy")
