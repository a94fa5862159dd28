"""Finished stages: trainings in the results folder, and generated rows, which hold text, in the cache."""

import gzip
import json
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Protocol

from filelock import BaseFileLock
from safetensors import safe_open

from bench.store.formats import Damaged, naming_damage, read_arrays, read_json, slug
from bench.store.locks import take_lock
from bench.store.results import ROWS, WEIGHTS, StageResult, logits_file
from bench.store.sweeps import failure_log
from methods import Generated, Needed, Outputs
from tasks import Row
from tasks.files import aside, cache_folder, write_text


class Stage(Protocol):
    """What the store asks of a planned stage."""

    @property
    def identity(self) -> dict[str, Any]:
        """The head of its record, with the `name`, `seed` and `key` that its folder is called after."""

    @property
    def trains(self) -> bool: ...


class StageStore:
    def __init__(self, out: Path, note: Callable[[str], None] = lambda text: None) -> None:
        """`note` is told of each damaged file, once."""
        self.runs, self.note = out / "runs", note
        self._verdicts: dict[tuple[Path, int, int], bool] = {}  # planning asks about a stage many times
        self._damaged: set[Path] = set()

    def folder(self, stage: Stage, sets: Collection[str] = ()) -> Path:
        """Find the first training of the stage that has logits on those sets.

        A stage is written once. A second training, for its weights or for a new test set, may give other logits than
        those behind a table, so it gets the next folder.
        """
        scored = (folder for folder in self._trainings(stage) if self._has(stage, folder, sets))
        return next(scored, self._nth_folder(stage, 1))

    def has(self, stage: Stage, sets: Collection[str]) -> bool:
        """Whether one training of the stage is stored, undamaged, with logits on all of those sets."""
        return any(self._has(stage, folder, sets) for folder in self._trainings(stage))

    def has_weights(self, stage: Stage) -> bool:
        """Whether the stage is stored with its weights, and nothing beside them is known to be damaged."""
        weights = self.weights_file(stage)
        return weights.is_file() and self._has(stage, weights.parent, ()) and not self._is_damaged(weights.parent)

    def lacking(self, stage: Stage, sets: Collection[str]) -> frozenset[str]:
        """Select the sets on which the kept weights are not scored yet."""
        return frozenset(digest for digest in sets if not self._has(stage, self.weights_file(stage).parent, [digest]))

    def is_damaged(self, stage: Stage) -> bool:
        """Whether `has` has found it so."""
        return any(map(self._is_damaged, self._trainings(stage)))

    def claim(self, stage: Stage) -> BaseFileLock | None:
        """The sole right to run the stage, unless another sweep has it."""
        lock = take_lock(self._workplace(stage).with_suffix(".lock"))
        if lock:
            shutil.rmtree(self._workplace(stage), ignore_errors=True)  # what a killed sweep had half written
        return lock

    def weights_file(self, stage: Stage) -> Path:
        """The file exists only if the stage was trained with its weights kept."""
        files = (folder / WEIGHTS for folder in self._trainings(stage))
        return next(filter(Path.is_file, files), self._nth_folder(stage, 1) / WEIGHTS)

    def outputs(self, stage: Stage, digest: str, beside: Collection[str] = ()) -> Outputs:
        """Read a training's outputs on one set. `beside` are a table's sets, which must all come from one training.

        Without them, it prefers the training whose weights a later stage would start from.
        """
        folder = self.weights_file(stage).parent
        if beside or not logits_file(folder, digest).is_file():
            folder = self.folder(stage, [digest, *beside])
        logits, arrays = read_arrays(logits_file(folder, digest)), read_arrays(folder / "arrays.npz")
        return Outputs({head: values.astype(float) for head, values in logits.items()}, arrays)

    def generated(self, stage: Stage) -> Generated:
        folder = self.folder(stage)
        with naming_damage(folder / ROWS):
            stored = json.loads(gzip.decompress((folder / ROWS).read_bytes()))
            rows = [Row("", claim, tuple(evidence), label) for claim, evidence, label in stored]
        return Generated(rows, read_arrays(folder / "arrays.npz"), read_json(folder / "run.json")["note"])

    def needed(self, needs: Mapping[str, Stage], digest: str) -> Needed:
        """Read what a training's `prepare` is given. `digest` is that of its rows' texts."""
        outputs = {name: self.outputs(need, digest) for name, need in needs.items() if need.trains}
        return Needed(outputs, {name: self.generated(need) for name, need in needs.items() if not need.trains})

    def save(self, stage: Stage, result: StageResult) -> None:
        with nullcontext(self.weights_file(stage).parent) if result.adds_to_stage else self._written_whole(stage) as to:
            result.write(to, stage.identity)
        failure_log(self.runs, file_name(stage)).unlink(missing_ok=True)

    def save_failure(self, stage: Stage, cause: str, details: str) -> Path:
        log = failure_log(self.runs, file_name(stage))
        write_text(log, f"{details.rstrip()}\n\n{cause}\n")
        return log

    def _nth_folder(self, stage: Stage, number: int) -> Path:
        parent = self.runs / "stages" if stage.trains else cache_folder() / "generated"
        return parent / (file_name(stage) + (f".{number}" if number > 1 else ""))

    def _trainings(self, stage: Stage) -> list[Path]:
        return list(takewhile(Path.is_dir, (self._nth_folder(stage, number) for number in count(1))))

    def _workplace(self, stage: Stage) -> Path:
        """A folder on the stage's file system, but not among the finished ones."""
        return self._nth_folder(stage, 1).parent.with_name("unfinished") / file_name(stage)

    def _has(self, stage: Stage, folder: Path, sets: Collection[str]) -> bool:
        files = [folder / "run.json", folder / "arrays.npz"]
        wanted = [logits_file(folder, digest) for digest in sets] if stage.trains else []
        files += filter(Path.exists, [*wanted, folder / WEIGHTS]) if stage.trains else [folder / ROWS]
        whole = [self._is_whole(stage, path) for path in files]
        return all(whole) and all(path in files for path in wanted)

    def _is_damaged(self, folder: Path) -> bool:
        return any(path.is_relative_to(folder) for path in self._damaged)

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
        """Yield a folder that then becomes the stage's next one, or takes the place of a damaged one."""
        stored, fresh = self._trainings(stage), aside(self._workplace(stage) / "result")
        folder = next(filter(self._is_damaged, stored), self._nth_folder(stage, len(stored) + 1))
        try:
            yield fresh
            folder.parent.mkdir(exist_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            self._damaged = {path for path in self._damaged if not path.is_relative_to(folder)}
            fresh.rename(folder)
        except OSError as error:
            error.filename = folder  # a failed write names no file, or a temporary one
            raise
        finally:
            shutil.rmtree(fresh, ignore_errors=True)
            with suppress(OSError):
                fresh.parent.rmdir()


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
