"""python -m benchmarks.pipeline: how `evaluate` scores a test set, against transformers.pipeline."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Annotated

import torch
import typer
from tabulate import tabulate
from transformers import pipeline
from typer import Argument, Option

from bench.cli import exit_status, options
from bench.models.classifier import Classifier, first_text
from bench.models.devices import device_name, prepare_process
from bench.models.tokens import segments_of
from methods.pretrained.checkpoints import find_checkpoint
from tasks.loading import load_task
from tasks.rows import sample
from tasks.untrained import load_test_data

app = typer.Typer(add_completion=False, rich_markup_mode=None)


@app.command()
def speed(
    model: Annotated[str, Argument(help="A sequence classifier.")],
    task: Annotated[str, Option(help="Whose test rows to use.")] = "cebab",
    test_set: Annotated[str, Option(help="Which of its sets.")] = "test",
    data_dir: options.DataDir = None,
    rows: Annotated[int | None, Option(min=1, help="Time a sample of this many rows.")] = None,
    batch_sizes: Annotated[str, Option(help="Those at which the pipeline is tried.")] = "1,8,32",
    rounds: Annotated[int, Option(min=1, help="How often each contender has its turn. The best one counts.")] = 2,
) -> None:
    """Time tokenising and scoring, without loading. The pipeline runs as it comes, and in our precision."""
    prepare_process(threads=1)
    checkpoint, spec = find_checkpoint(model), load_task(task)
    chosen = sample(load_test_data(spec, data_dir, only=[test_set]).rows_of(test_set), rows)
    ours = Classifier.load(checkpoint, first_text(checkpoint, spec), None, "auto")
    inputs = [dict(zip(("text", "text_pair"), segments_of(row, ours.first), strict=False)) for row in chosen]
    device, limit = ours.model.device, ours.max_length
    contenders: dict[str, Callable[[], object]] = {"ours": lambda: (ours.logits(chosen), ours.cut(chosen))}
    for dtype in dict.fromkeys((torch.float32, ours.model.dtype)):
        peer = pipeline("text-classification", model, dtype=dtype, device=device, truncation=True, max_length=limit)
        for size in map(int, batch_sizes.split(",")):
            contenders[f"pipeline, {str(dtype)[6:]}, batch {size}"] = partial(peer, inputs, batch_size=size)
    clock, seconds = time.process_time if device.type == "cpu" else time.perf_counter, dict[str, float]()
    for name in [*contenders] * rounds:
        started = clock()
        contenders[name]()
        seconds[name] = min(took := clock() - started, seconds.get(name, took))
    print(f"{len(chosen):,} rows of {test_set} on {device_name(device)}, one thread. Ours is in {ours.model.dtype}.")
    lines = [[name, took, took / seconds["ours"]] for name, took in seconds.items()]
    print(tabulate(lines, ["scoring", "seconds", "ratio"], floatfmt=".2f"))


if __name__ == "__main__":
    sys.exit(exit_status(sys.argv[1:], app))
