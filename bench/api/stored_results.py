"""Stored results as data frames, and as a table that a notebook shows."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bench.cli.stored import one_protocol
from bench.judging.results import Options, Results
from bench.judging.summary import Summary, checked_summary
from bench.report import overview_html, records
from bench.report.conclusion import conclude
from bench.store.scores import Protocol, ScoreStore
from tasks.schema import from_table


class StoredResults:
    """The results of one table. Of several, such as a suite's, each frame begins with `task` and `protocol`."""

    def __init__(self, folder: Path, protocols: Sequence[Protocol], options: Options) -> None:
        self.folder = folder
        self._tables = [checked_summary(Results(ScoreStore(folder), protocol), options) for protocol in protocols]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The columns of summary.csv: each method's mean on each test set, and its test against the baseline."""
        return self._frame(lambda table: [records.summary(table)])

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The columns of scores.csv: every metric of each method, test set and seed."""
        return self._frame(lambda table: [records.scores(table)])

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """For each method, test set, seed and row: the gold label, the prediction, and a score for each label."""
        return self._frame(
            lambda table: [
                records.predictions(table.stored, row.name, name) for row in table.rows for name in row.results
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
        return "\n\n".join(" ".join(conclude(table)) for table in self._tables) or "No method has finished."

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
