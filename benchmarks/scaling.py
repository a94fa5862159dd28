"""How the cost of loading, tokenising and planning grows with the training rows and the number of stages."""

import io
import json
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import psutil
import typer
from rich.console import Console
from tabulate import tabulate

from bench.models.tokens import TokenCache
from bench.planning.entries import choose_methods
from bench.planning.plan import Plan
from bench.planning.stages import Experiment
from bench.store.provenance import peak_memory_mb
from methods.pretrained.checkpoints import find_checkpoint
from tasks import Task
from tasks.data import SetReader, load_data
from tasks.files import CACHE_VARIABLE
from tasks.loading import load_task
from tasks.spec import Source, SplitSpec

_METHODS = ["claim-only,poe,poe-temps,poe-dirichlet,dfl,rubi,clever,cicr-fc,cicr-sum,rew"]
_MANY_SEEDS = 170  # with those methods, over 2,000 stages


def main(
    task: str = "fever",
    data_dir: Path | None = None,
    model: str = "google/bert_uncased_L-2_H-128_A-2",
    factor: Annotated[int, typer.Option(min=2)] = 10,
) -> None:
    """Measure a task's training rows, and FACTOR times as many, each in a fresh process with an empty cache."""
    spec, costs = load_task(task), []
    rows, _ = SetReader(spec, data_dir).read("train", spec.train)
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, factor):
            path = Path(folder, f"{copies}.jsonl")
            with path.open("w", encoding="utf-8") as file:
                for copy in range(copies):  # no two alike, or the token cache would hide the cost
                    for row in rows:
                        texts = {"claim": f"{row.claim} {copy}", "evidence": f"{row.evidence_text} {copy}"}
                        print(json.dumps(texts | {"label": spec.labels[row.label]}), file=file)
            larger = replace(spec, train=SplitSpec((Source(files=(str(path),)),)), folder=spec.folder or Path(folder))
            with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
                costs.append(process.submit(_measure, larger, data_dir, model, path.with_suffix("")).result())
    small, large = costs
    table = [(name, small[name], large[name], large[name] / small[name]) for name in small]
    print(tabulate(table, ["", f"{len(rows):,} rows", f"{factor * len(rows):,} rows", "ratio"], floatfmt=".2f"))


def _measure(task: Task, data_dir: Path | None, model: str, scratch: Path) -> dict[str, float]:
    import sklearn.linear_model  # noqa: F401 - imports are a fixed cost, which would flatter the ratios

    os.environ[CACHE_VARIABLE] = str(scratch)
    encoder = find_checkpoint(model)
    tokens, entries = (
        TokenCache(encoder.tokenizer(), task.recipe.max_length, task.first, task.recipe.claim_length),
        choose_methods(_METHODS, task),
    )
    idle_mb, clock = psutil.Process().memory_info().rss / 2**20, [time.process_time()]

    def lap() -> float:
        clock.append(time.process_time())
        return clock[-1] - clock[-2]

    def plan(seeds: int) -> int:
        return len(Plan(experiment, entries, seeds, scratch, Console(file=io.StringIO())).pending().todo)

    experiment = Experiment(load_data(task, data_dir), task.recipe, encoder)
    costs = {"Load and derive the hard set, CPU s": lap()}
    tokens.of(experiment.data.train.rows, "pair")
    costs["Tokenise, CPU s"] = lap()
    plan(seeds=5)
    costs["Plan five seeds, CPU s"] = lap()
    costs["All three, CPU s"] = clock[-1] - clock[0]
    costs["Peak memory above the imports, MB"] = peak_memory_mb() - idle_mb
    stages = plan(_MANY_SEEDS)
    return costs | {f"Plan {stages:,} stages, CPU s": lap()}


if __name__ == "__main__":
    typer.run(main)
