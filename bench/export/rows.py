"""Write the rows and weights that a method trains on, for the user's own trainer."""

from pathlib import Path
from typing import Any

from bench.planning.plan import Plan
from bench.planning.stages import Trial
from bench.store.own_files import write_file
from bench.store.spreadsheets import as_text, render_rows, row_columns
from methods import Method, TrainingSet, hooks
from methods.base import Array
from methods.plugins import explain, fresh
from methods.registry import registered
from tasks import InputError, Task

_BEYOND_ROWS = {"finish": "is fitted after training", "loss": "lies in its loss", "network": "lies in its heads"}
_BEYOND_ROWS["decide"] = "lies in how it predicts"


def require_effect_in_rows(method: Method) -> None:
    """Refuse a method that no file of rows can stand for."""
    if effect := _effect_beyond_rows(type(method)):
        able = (name for name, cls in registered().items() if cls.source and not _effect_beyond_rows(cls))
        raise InputError(
            f"The effect of {method.name} {effect}, so no file of rows holds it. Leave out --rows to export its "
            f"model. --rows works for {', '.join(able)}."
        )


def write_rows(plan: Plan, trial: Trial, file: Path) -> list[str]:
    """The stages that the trial needs must be stored. Returns what to tell the user."""
    assert trial.own
    experiment = plan.experiment.for_work(trial.method)
    task, needed = experiment.data.task, plan.store.needed(trial.own.needs, experiment.train.text_digest)
    try:
        prepared = hooks.prepare(fresh(trial.method), experiment.train.rows, needed, trial.seed, task.keep_columns)
    except Exception as error:
        raise InputError(f"{trial.method.name} failed in prepare(). {explain(error)}.") from error
    columns = _columns(prepared, task)
    lines, said = list(zip(*columns.values(), strict=True)), []
    text = render_rows(file.suffix, list(columns), lines)
    if file.suffix.lower() == ".csv" and any(
        as_text(cell) != cell for line in lines for cell in line if isinstance(cell, str)
    ):
        said.append("Note: texts that a spreadsheet would run got an apostrophe. A .jsonl file has them unchanged.")
    said += [*write_file(file, text), f"Wrote {len(lines):,} rows of {trial.own} to {file}"]
    if prepared.weights is not None:
        said.append("A batch's loss is the sum of weight times loss, divided by the sum of the weights.")
    if prepared.sampling is not None:
        said.append("Each epoch draws as many rows with replacement, in proportion to the column sampling.")
    return said


def _effect_beyond_rows(cls: type[Method]) -> str:
    if not cls.trains:
        return "lies in how it predicts"
    own = (effect for hook, effect in _BEYOND_ROWS.items() if getattr(cls, hook) is not getattr(Method, hook))
    return next(own, "lies in the training that it starts from" if cls.starts_from else "")


def _columns(prepared: TrainingSet, task: Task) -> dict[str, list[Any]]:
    weights = [1.0] * len(prepared.rows) if prepared.weights is None else _rounded(prepared.weights)
    columns: dict[str, list[Any]] = {**row_columns(prepared.rows, task), "weight": weights}
    return columns if prepared.sampling is None else columns | {"sampling": _rounded(prepared.sampling)}


def _rounded(values: Array) -> list[float]:
    return [float(f"{value:.7g}") for value in values]
