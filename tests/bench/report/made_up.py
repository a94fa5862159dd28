"""Results folders whose every figure is known: each run gets its first so many rows wrong."""

from dataclasses import replace

import numpy as np

from bench.names import DEFAULT_TERMS
from bench.store.scores import MethodRecord, Protocol, ScoreStore
from tests.support import read_csv

GOLD = np.array([0, 1, 0, 0] * 50)
CLUSTERS = np.arange(200) // 2
IDS = [f"r{index}" for index in range(200)]
TERMS = {"epochs": 3, "lr": 2e-5, "head_lr": 2e-5, "batch_size": 32, "max_length": 128}
TERMS |= {"architecture": "cls", **DEFAULT_TERMS}
ODD_NAME = "=a_b & 50% [x](y) <b>|$"
ERRORS = {
    "claim-only": [0, 0, 0],
    "bert": [60, 62, 67],
    "poe": [10, 12, 11],
    "dfl": [58, 66],
    "rubi": [30],
    ODD_NAME: [70, 70, 70],
}


def correct(errors):
    return np.arange(200) >= errors


class MadeUp:
    """A set whose name starts with "hard" is rows 50 to 99. Every other one is all 200."""

    def __init__(self, out, test_sets=("dev", "hard", "v_1", "v_2", "v_3"), **changes):
        self.store = ScoreStore(out)
        self.store.save_set("whole", {"ids": IDS, "gold": GOLD.tolist(), "clusters": CLUSTERS.tolist()})
        self.store.save_set("part", {"parent": "whole", "positions": list(range(50, 100))})
        dev = changes.get("in_distribution", test_sets[0])
        sets = {
            name: {"digest": "part", "origin": "rows that a probe misses", "kind": "hard"}
            if name.startswith("hard")
            else {
                "digest": "whole",
                "origin": "my_file.jsonl",
                "kind": "usual" if name == dev else "challenge",
            }
            for name in test_sets
        }
        plain = Protocol(
            "p1", "towns", "Towns", False, ["S", "R"], 0, "t.jsonl", 900, 1000, "my/enc_1", TERMS, sets, "1"
        )
        self.protocol, self.rows = replace(plain, **{"in_distribution": test_sets[0]} | changes), 0
        self.store.save_protocol(self.protocol)

    def add(self, name, runs, **fields):
        self.rows += 1
        record = MethodRecord(name, name, {}, self.rows, "f", "1", **{"reference": name == "claim-only"} | fields)
        for seed, errors in enumerate(runs, 1):
            scores = np.eye(2)[np.where(correct(errors), GOLD, 1 - GOLD)]
            self.store.save_scores(self.protocol, record, seed, {"whole": scores})
        return record

    def add_all(self, errors):
        for name, runs in errors.items():
            self.add(name, runs)
        return self


def summary(folder, test_set="dev"):
    return {row["method"]: row for row in read_csv(folder / "summary.csv") if row["test_set"] == test_set}


def figures_of(folder, like=None):
    """Both CSV files. Given an earlier release's, without the columns and the row that it lacked."""
    files = [read_csv(folder / name) for name in ("scores.csv", "summary.csv")]
    return [
        [{column: row[column] for column in earlier[0]} for row in rows if row["method"] != "prior-shift"]
        for rows, earlier in zip(files, like or files, strict=True)
    ]


def markdown_cells(path, title):
    line = next(line for line in path.read_text().splitlines() if line.startswith(f"| {title} "))
    return [cell.strip() for cell in line.split("|")[2:-1]]
