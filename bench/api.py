"""`bench.run`, `bench.evaluate` and `bench.load_results`, for scripts and notebooks."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

import pandas as pd

from bench.console import plain_console
from bench.judging.results import Options, Results
from bench.judging.stored import one_protocol
from bench.judging.summary import Summary, checked_summary
from bench.judging.verdict import Verdict
from bench.report import overview_html, records
from bench.report.verdict import VerdictText
from bench.request import EVALUATE_KEYWORDS, First, Precision, read_keywords, several
from bench.store.scores import Protocol, ScoreStore
from tasks.errors import unknown
from tasks.recipe import ArchitectureName, BiasHead, HeadOrigin, PresetName, Selection
from tasks.schema import from_table
from tasks.sources.frames import as_file
from tasks.spec import Place

if TYPE_CHECKING:
    from bench.evaluating.report import Evaluation

Named = str | Path | type
"""A built-in name, a file, or a class of the user's."""


class RunOptions(TypedDict, total=False):
    """The flags of `run`."""

    bias: Named | Sequence[Named]
    suite: str
    also_test: str | Path | Sequence[str | Path]
    plant: float | str | Sequence[float | str]
    plant_in: Place
    seeds: int
    set: Mapping[str, object] | str | Sequence[str]
    tuned: bool
    model: str | Path
    head: HeadOrigin
    labels: Mapping[str, str] | str | Sequence[str]
    first: First
    data_dir: str | Path
    claim: str
    evidence: str
    text: str
    label: str
    group: str
    attribute: str
    preset: PresetName
    max_train: int
    max_test: int
    epochs: int
    lr: float
    head_lr: float
    warmup: float
    weight_decay: float
    batch_size: int
    max_length: int
    lora: int
    select: Selection
    bias_head: BiasHead
    architecture: ArchitectureName
    out: str | Path
    address: str
    executor: Literal["ray", "inline"]
    precision: Precision
    threads: int
    plain: bool
    runs_per_gpu: int
    keep_weights: bool
    time_limit: float
    log: Literal["tensorboard"]
    prepare_only: bool
    dry_run: bool


class StoredResults:
    """The results of one table. If there are several, as in a suite, each frame begins with `task` and `protocol`."""

    def __init__(self, folder: Path, protocols: Sequence[Protocol], options: Options) -> None:
        self.folder = folder
        self._tables = [checked_summary(Results(ScoreStore(folder), protocol), options) for protocol in protocols]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The columns of summary.csv: each method's mean on each test set, and its test against the baseline."""
        return self._frame(lambda table: [records.summary(table)])

    @cached_property
    def verdict(self) -> pd.DataFrame:
        """The columns of verdict.csv: each method's gain, cost, lead and verdict."""
        return self._frame(lambda table: [VerdictText(Verdict(table)).records()])

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The columns of scores.csv: every metric of each method, test set and seed."""
        return self._frame(lambda table: [records.scores(table)])

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """For each method, test set, seed and row: the gold label, the prediction, and a score for each label."""
        return self._frame(
            lambda table: [
                records.predictions(table.stored, entry.name, name) for entry in table.entries for name in entry.results
            ]
        )

    def _frame(self, parts_of: Callable[[Summary], list[records.Records]]) -> pd.DataFrame:
        frames = []
        for table in self._tables:
            protocol = table.stored.protocol
            for part in parts_of(table):
                frames.append(frame := pd.DataFrame(part.rows, columns=part.columns))
                if len(self._tables) > 1:
                    frame.insert(0, "protocol", protocol.id)
                    frame.insert(0, "task", protocol.task)
        # A column that is blank throughout becomes one of numbers too, as when the CSV file is read.
        return pd.concat(frames, ignore_index=True).fillna(math.nan).infer_objects() if frames else pd.DataFrame()

    def __repr__(self) -> str:
        texts = (VerdictText(Verdict(table)) for table in self._tables)
        return "\n\n".join(" ".join(text.sentences()) for text in texts) or "No method has finished."

    def _repr_html_(self) -> str | None:
        return "".join(map(overview_html, self._tables)) or None


def load_results(
    folder: str | Path = "results", task: str | Path | None = None, protocol: str | None = None, **options: Any
) -> StoredResults:
    """Open a task's stored results, with no model or data. `against`, `test` and `metric` are as for `report`."""
    folder = Path(folder).expanduser()
    return StoredResults(
        folder, [one_protocol(folder, None if task is None else str(task), protocol)], from_table(Options, options)
    )


class RunFailed(RuntimeError):
    """Some stages failed. `results` has the methods that finished, which are stored as always."""

    def __init__(self, message: str, results: StoredResults) -> None:
        super().__init__(message)
        self.results = results


def run(
    task: Any = None, methods: Named | Sequence[Named] | None = None, **options: Unpack[RunOptions]
) -> StoredResults:
    """Do what `python -m bench run` does, and return the results.

    Each flag is a keyword: `--max-train 500` is `max_train=500`, and `--tuned` is `tuned=True`. Where a flag takes
    several values, give a list. `task` also takes a pandas frame or a `datasets` object, `methods` and `bias` take
    classes, and `set` a dict: `set={"poe.alpha": [0.5, 1]}`.

    Raises InputError if the request or a file is at fault, and RunFailed if a stage fails.
    """
    from bench.planning.entries import class_names  # here, as `load_results` needs no torch
    from bench.running import run_request

    keywords: dict[str, Any] = {**options, **class_names(methods=methods, bias=options.get("bias"))}
    if task is not None:
        keywords["task"] = _as_files(task)
    request, machine = read_keywords(keywords)
    protocols, outcomes = run_request(request, machine)
    results = StoredResults(machine.out, protocols, Options())
    if failures := [failure for outcome in outcomes for failure in outcome.failures]:
        raise RunFailed("\n".join(failures), results)
    return results


def evaluate(models: Any, task: Any, **options: Any) -> "Evaluation":
    """Do what `python -m bench evaluate` does, and return its `verdict` and `records`.

    `models` is one or a list: a Hub name, a folder, or a function. A function gets a list of `batch_size` texts or
    (claim, evidence) pairs, and returns for each a label, or a dict with each label's score. Its answers are stored
    and reused only if it has the attribute `revision`. Flags are keywords, as for `run`, and `labels` takes a dict.
    """
    from bench import evaluating

    own = {name: options.pop(name, None) for name in vars(evaluating.Options())}
    if strange := options.keys() - (known := {*EVALUATE_KEYWORDS, "batch_size"}):
        raise unknown("keyword", min(strange), sorted([*known, *own]))
    flags = {name: ",".join(map(str, several(value))) for name, value in own.items() if value is not None}
    request, machine = read_keywords(options | {"task": _as_files(task)})
    asked = from_table(evaluating.Options, flags)
    return evaluating.evaluate(several(models), request, machine, asked, plain_console(stderr=True))[0]


def _as_files(task: Any) -> list[str | Path]:
    return [data if isinstance(data, str | Path) else as_file(data) for data in several(task)]
