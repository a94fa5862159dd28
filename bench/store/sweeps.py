"""What each sweep has still to do, kept on disk for `status`. Nothing else reads it, and it may be deleted."""

import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from bench.store.formats import Damaged, naming_damage, read_json, write_json
from bench.store.locks import release_lock, take_lock

State = Literal["done", "running", "failed", "waiting"]
_SECONDS_BETWEEN_SHARES = 5


@dataclass
class StageState:
    label: str
    state: State
    share: float = 0.0  # of a running stage


@dataclass(frozen=True)
class SweepRecord:
    task: str
    started: str
    stages: dict[str, StageState]  # by the name of the stage's folder


class Journal:
    def __init__(self, path: Path, record: SweepRecord) -> None:
        self.path, self.record = path, record
        self.written = 0.0

    def mark(self, name: str, state: State) -> None:
        self.record.stages[name] = StageState(self.record.stages[name].label, state)
        self.write()

    def advance(self, name: str, share: float) -> None:
        self.record.stages[name].share = round(share, 2)
        if time.monotonic() > self.written + _SECONDS_BETWEEN_SHARES:
            self.write()

    def write(self) -> None:
        with suppress(OSError):  # a full disk is reported by the first result that does not fit
            write_json(self.path, asdict(self.record), indent=None)
        self.written = time.monotonic()


@contextmanager
def journal(runs: Path, task: str, stages: Mapping[str, StageState]) -> Iterator[Journal]:
    """Open a journal, in place of the task's sweeps that have ended."""
    for path, record in _records(runs):
        if record.task == task and not _is_alive(path):
            path.unlink(missing_ok=True)
    path = runs / "sweeps" / f"{uuid.uuid4().hex[:12]}.json"
    alive = take_lock(path.with_suffix(".lock"))
    assert alive, "nobody else knows the name"
    try:
        opened = Journal(path, SweepRecord(task, datetime.now(UTC).isoformat(timespec="seconds"), dict(stages)))
        opened.write()
        yield opened
    finally:
        release_lock(alive)


def sweeps(runs: Path) -> Iterator[tuple[SweepRecord, bool]]:
    """Yield each sweep as it stands now, the earliest first, and whether its process is alive."""
    for path, record in sorted(_records(runs), key=lambda pair: pair[1].started):
        alive = _is_alive(path)
        for name, stage in record.stages.items():
            if stage.state == "running" and not alive:
                stage.state = "waiting"
            elif stage.state == "failed" and not failure_log(runs, name).is_file():  # another sweep has made up for it
                stage.state = "done" if (runs / "stages" / name).is_dir() else "waiting"
        yield record, alive


def failure_log(runs: Path, name: str) -> Path:
    """A traceback, whose last line is the cause."""
    return runs / "failures" / f"{name}.log"


def _is_alive(path: Path) -> bool:
    if not (lock_file := path.with_suffix(".lock")).exists():
        return False
    with suppress(PermissionError):  # another user's sweep counts as alive while its lock file is there
        if lock := take_lock(lock_file):
            release_lock(lock)
            return False
    return True


def _records(runs: Path) -> Iterator[tuple[Path, SweepRecord]]:
    for path in runs.glob("sweeps/*.json"):
        with suppress(Damaged), naming_damage(path):
            content = read_json(path)
            stages = {name: StageState(**stage) for name, stage in content["stages"].items()}
            yield path, SweepRecord(content["task"], content["started"], stages)
