"""Final scores, and the test sets' gold labels: all that a report reads. Needs no method's code, model or data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.store.formats import Arrays, naming_damage, read_arrays, read_json, slug, write_arrays, write_json

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Protocol:
    """Data, encoder and recipe: what the rows of one table share."""

    id: str
    task: str
    title: str
    synthetic: bool
    labels: list[str]
    majority_label: int
    train_origin: str
    train_rows: int
    available_train_rows: int
    encoder: str
    terms: dict[str, Any]  # what determines a training, recipe included
    test_sets: dict[str, dict[str, str]]  # each one's digest and origin, in the order of the table
    last_run: str


@dataclass(frozen=True)
class MethodRecord:
    name: str  # with its changed settings
    title: str
    settings: dict[str, Any]
    position: int  # in the table
    fingerprint: str
    last_run: str


@dataclass(frozen=True)
class GoldSet:
    gold: Indices
    clusters: Indices
    scored_as: str  # the digest that its scores are filed under
    positions: Indices  # its rows among those scores


class ScoreStore:
    def __init__(self, out: Path) -> None:
        self.scores, self.sets = out / "runs" / "scores", out / "sets"

    def save_set(self, digest: str, content: Mapping[str, object]) -> None:
        if not (path := self.sets / f"{digest}.json").is_file():
            write_json(path, content, indent=None)

    def gold_set(self, digest: str) -> GoldSet:
        content = read_json(self.sets / f"{digest}.json")
        if "parent" in content:
            parent, positions = self.gold_set(content["parent"]), np.array(content["positions"])
            return GoldSet(parent.gold[positions], parent.clusters[positions], parent.scored_as, positions)
        gold = np.array(content["gold"])
        return GoldSet(gold, np.array(content["clusters"]), digest, np.arange(len(gold)))

    def save_protocol(self, protocol: Protocol) -> None:
        write_json(self._folder(protocol) / "protocol.json", asdict(protocol))

    def protocols(self) -> list[Protocol]:
        """Of every task, the one last run first."""
        found = []
        for path in self.scores.glob("*/*/protocol.json"):
            with naming_damage(path):
                found.append(Protocol(**read_json(path)))
        return sorted(found, key=lambda protocol: protocol.last_run, reverse=True)

    def save_scores(self, protocol: Protocol, method: MethodRecord, seed: int, scores: Arrays) -> None:
        """`scores` holds one array of rows by classes for each test set's digest."""
        folder = self._method_folder(protocol, method)
        write_arrays(folder / f"seed{seed}.npz", scores)
        write_json(folder / "method.json", asdict(method))

    def methods(self, protocol: Protocol) -> list[MethodRecord]:
        """In the order of the table. Of a method whose code has changed, only the version last run."""
        found = []
        for path in self._folder(protocol).glob("*/method.json"):
            with naming_damage(path):
                found.append(MethodRecord(**read_json(path)))
        latest = {method.name: method for method in sorted(found, key=lambda method: method.last_run)}
        return sorted(latest.values(), key=lambda method: (method.position, method.name.partition("[")))

    def scores_by_seed(self, protocol: Protocol, method: MethodRecord) -> dict[int, Arrays]:
        files = self._method_folder(protocol, method).glob("seed*.npz")
        seeds = {int(number): path for path in files if (number := path.stem.removeprefix("seed")).isdecimal()}
        return {seed: read_arrays(seeds[seed]) for seed in sorted(seeds)}

    def _folder(self, protocol: Protocol) -> Path:
        return self.scores / protocol.task / protocol.id

    def _method_folder(self, protocol: Protocol, method: MethodRecord) -> Path:
        return self._folder(protocol) / f"{slug(method.name)}-{method.fingerprint}"
