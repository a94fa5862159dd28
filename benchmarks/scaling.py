"""How the cost of loading, tokenising, planning, splitting and auditing grows with the training rows."""

import io
import json
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import psutil
import typer
from rich.console import Console
from tabulate import tabulate

from bench.audit import audit_task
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
from tasks.rows import folds_of, sample
from tasks.spec import Home, Source, SplitSpec

_METHODS = ("claim-only", "poe", "poe-temps", "poe-dirichlet", "dfl", "rubi", "clever", "cicr-fc", "cicr-sum", "rew")
_MANY_SEEDS = 170  # with those methods, over 2,000 stages


def main(
    task: str = "fever",
    data_dir: Path | None = None,
    model: str = "google/bert_uncased_L-2_H-128_A-2",
    factor: Annotated[int, typer.Option(min=2)] = 10,
    max_train: int | None = None,
    own_file: Annotated[bool, typer.Option(help="Measure the split and the audit of the rows as one file.")] = False,
) -> None:
    """Measure a task's training rows, and FACTOR times as many, each in a fresh process with an empty cache."""
    spec, costs = load_task(task), []
    rows = sample(SetReader(spec, data_dir).read("train", spec.train)[0], max_train)
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, factor):
            path = Path(folder, f"{copies}.jsonl")
            with path.open("w", encoding="utf-8") as file:
                for copy in range(copies):  # no two alike, or the token cache would hide the cost
                    for row in rows:
                        texts = {"claim": f"{row.claim} {copy}", "evidence": f"{row.evidence_text} {copy}"}
                        print(json.dumps(texts | {"label": spec.labels[row.label]}), file=file)
            if own_file:
                costs.append(
                    _in_new_process(_measure_file, "Split", path) | _in_new_process(_measure_file, "Audit", path)
                )
            else:
                larger = replace(spec, train=SplitSpec((Source(files=(str(path),)),), home=Home(None)))
                costs.append(_in_new_process(_measure, larger, data_dir or Path(folder), model, path.with_suffix("")))
    small, large = costs
    table = [(name, small[name], large[name], large[name] / small[name]) for name in small]
    print(tabulate(table, ["", f"{len(rows):,} rows", f"{factor * len(rows):,} rows", "ratio"], floatfmt=".2f"))


def _in_new_process(measure: Callable[..., dict[str, float]], *arguments: object) -> dict[str, float]:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
        return process.submit(measure, *arguments).result()


def _measure_file(step: str, path: Path) -> dict[str, float]:
    """Each step includes reading the file. The split gives the test set and the folds, but no hard set."""
    idle_mb, started = psutil.Process().memory_info().rss / 2**20, time.process_time()
    task = load_task(str(path))
    if step == "Audit":
        audit_task(task)
    else:
        folds_of(load_data(replace(task, test={"test": task.test["test"]})).train.rows, 5, 0)
    seconds = time.process_time() - started
    return {f"{step}, CPU s": seconds, f"{step}, peak memory above the imports, MB": peak_memory_mb() - idle_mb}


def _measure(task: Task, data_dir: Path | None, model: str, scratch: Path) -> dict[str, float]:
    import sklearn.linear_model  # noqa: F401 - imports are a fixed cost, which would make the ratios look better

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
