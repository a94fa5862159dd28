"""Time `report` on a large made-up results folder: python -m benchmarks.report"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from bench.names import OWN
from bench.store.formats import write_arrays, write_json
from bench.store.scores import MethodRecord, Protocol, ScoreStore
from bench.store.texts import save_texts
from tasks import Row
from tasks.files import CACHE_VARIABLE

_SHARES = {"dev": 0.76, "symmetric-v1": 0.05, "symmetric-v2": 0.05, "adversarial": 0.06, "fm2": 0.08}
_NAMED = ("claim-only", "bert", "poe", "poe-temps", "poe-dirichlet", "clever")
_TERMS = {"architecture": "cls", "epochs": 3, "lr": 2e-5, "head_lr": 2e-5, "batch_size": 32, "max_length": 128}


def make_results(out: Path, methods: int, seeds: int, rows: int) -> None:
    """Random scores in the shape of a FEVER sweep, with all that every section of a report reads."""
    random, store = np.random.default_rng(0), ScoreStore(out)
    gold = {name: random.integers(0, 2, round(share * rows)) for name, share in _SHARES.items()}
    for name, labels in gold.items():
        ids = [str(index) for index in range(len(labels))]
        clusters = [index // 2 for index in range(len(labels))]
        store.save_set(name, {"ids": ids, "gold": labels.tolist(), "clusters": clusters, "text_digest": name})
        save_texts(name, [Row(row_id, f"Claim {row_id}.", ("A sentence of evidence. " * 8,), 0) for row_id in ids])
    store.save_set("hard", {"parent": "dev", "positions": list(range(0, len(gold["dev"]), 4))})
    sets = {name: {"digest": name, "origin": "random", "kind": "plain"} for name in (*gold, "hard")}
    protocol = Protocol("random", "fever", "Random", True, ["S", "R"], 0, "random", 9, 9, "none", _TERMS, sets, "")
    store.save_protocol(protocol := replace(protocol, in_distribution="dev"))

    confidence = np.linspace(0.55, 0.95, 9)
    bins = {
        f"reliability_{moment}": np.stack([np.full(9, 100), confidence, confidence - error], axis=1)
        for moment, error in (("before", 0.1), ("after", 0.01))
    }
    for position in range(methods):
        name = _NAMED[position] if position < len(_NAMED) else f"method-{position}"
        for seed in range(1, seeds + 1):
            strength = 1 + position / 100
            scores = {key: strength * np.eye(2)[y] + random.normal(size=(len(y), 2)) for key, y in gold.items()}
            stage = store.stages / f"{name}-seed{seed}"
            loss = (random.uniform(0.5, 0.6, 100) * np.linspace(1, 0.4, 100)).tolist()
            write_json(stage / "run.json", {"loss_curve": {"steps_per_point": 130, "loss": loss}})
            write_arrays(stage / "arrays.npz", bins if name.startswith("poe") else {})
            for key, values in scores.items():
                write_arrays(stage / "logits" / f"{key}.npz", {"pair": values, "claim": values[::-1]})
            store.save_scores(
                protocol,
                MethodRecord(name, name, {}, position, "0", "", reference=name == "claim-only"),
                seed,
                scores,
                {OWN: stage.name},
            )


def main(
    methods: Annotated[int, typer.Option(min=2)] = 20,
    seeds: Annotated[int, typer.Option(min=1)] = 5,
    rows: Annotated[int, typer.Option(min=100, help="Over all test sets.")] = 15_000,
) -> None:
    """Run `report` in a new process."""
    with tempfile.TemporaryDirectory() as folder:
        out, os.environ[CACHE_VARIABLE] = Path(folder, "results"), str(Path(folder, "cache"))
        make_results(out, methods, seeds, rows)
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "bench", "report", "--out", out], stdout=subprocess.DEVNULL, check=True)
        seconds, figures = time.perf_counter() - started, len(list(out.glob("fever/figures/*.pdf")))
    print(f"{methods} methods x {seeds} seeds x {rows:,} rows, with {figures} figures: {seconds:.1f} s")


if __name__ == "__main__":
    typer.run(main)
