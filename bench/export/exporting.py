"""From a request to an exported model: find the table's run, train it if its weights are not kept, write, check."""

from pathlib import Path

from bench.execution.launch import execute, working
from bench.execution.scheduler import Outcome
from bench.export.check import compare_with_table, other_entries
from bench.export.predictor import Predictor
from bench.export.readme import describe_order
from bench.export.rows import require_effect_in_rows, write_rows
from bench.export.selection import select_experiment, select_method, select_task, with_tuned_recipe
from bench.export.writer import require_replaceable, write_export
from bench.planning.biases import keeping_columns
from bench.planning.plan import Plan
from bench.request import Machine, Request
from bench.store.formats import slug
from bench.store.spreadsheets import require_rows_file
from bench.tuning.store import with_tuned_settings
from tasks import InputError


def export_request(
    request: Request,
    machine: Machine,
    method: str,
    seed: int,
    to: Path | None,
    method_file: Path | None,
    rows: Path | None,
) -> Outcome:
    """With `rows`, it writes the method's training rows to that file, and no model."""
    if rows and to:
        raise InputError("--rows writes the training rows and no model, so it does not go with --to.")
    with working(machine) as console:
        task = select_task(request, out := machine.out)
        entry = select_method(method, method_file, request, task)
        if rows:
            require_effect_in_rows(entry.method)
            require_rows_file(rows := rows.expanduser(), [".csv", ".jsonl"], task, request.data_dir)
        experiment, protocol = select_experiment(request, keeping_columns(task, [entry]), out, console)
        if experiment.data.task.bias != task.bias:  # a kept head has a default of its own
            entry = select_method(method, method_file, request, experiment.data.task)
        if request.tuned:
            (entry,) = with_tuned_settings([entry], experiment, out, console, request)
        elif protocol:
            entry = with_tuned_recipe(entry, protocol, out)
        plan = Plan(experiment, [entry], seed, out, console)
        trial = plan.keep_last_seed()
        if rows:
            outcome = execute(plan, work, machine) if (work := plan.pending(only_rows=True)).todo else Outcome()
            if not outcome.failures:
                console.print("\n".join(write_rows(plan, trial, rows)))
            return outcome
        folder = to.expanduser() if to else out / task.name / "models" / f"{slug(entry.name)}-seed{seed}"
        require_replaceable(folder)
        outcome = execute(plan, plan.pending(keep_weights=True), machine)
    if outcome.failures:
        return outcome
    card = write_export(experiment, trial, plan.store, folder)
    console.print(f"Wrote {entry.name}, seed {seed}, to {folder}")
    console.print(describe_order(card))
    if not card.trainings:
        console.print("It is a plain classifier, and loads with AutoModelForSequenceClassification too.")
    if protocol:
        console.print(compare_with_table(Predictor(folder), experiment, trial, protocol, out))
        if others := other_entries(entry, protocol, out):
            console.print(f"Note: the table also has {', '.join(others)}. To export one, give its whole name.")
    return outcome
