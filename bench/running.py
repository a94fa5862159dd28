"""From a request to its tables: plan, execute, score, report."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from rich.console import Console

from bench.execution.launch import describe, execute, note_time_limit, prepare, working
from bench.execution.scheduler import Outcome
from bench.judging.decisions import Decider
from bench.planning.experiments import experiments, heading
from bench.planning.neutral import sets_in_words, with_neutral_sets
from bench.planning.plan import Plan
from bench.planning.planting import parse_strengths, planted_experiments
from bench.report import write_report
from bench.report.derived import DerivedReport
from bench.report.renewal import renew_reports
from bench.request import SEEDS, Machine, Request, given_flags
from bench.store.scores import Protocol, ScoreStore
from bench.tuning.store import with_tuned_settings
from tasks.files import cache_folder

_REAL_BENCHMARK = """
These rows are synthetic and say nothing about real data. For the real benchmark:
  python -m bench run --task fever --methods all                  # on a GPU
  python -m bench run --task fever --methods all --preset laptop  # on a CPU"""


class Finished(NamedTuple):
    protocols: list[Protocol]  # of the tables that were written
    outcomes: list[Outcome]


def run_request(request: Request, machine: Machine) -> Finished:
    finished = Finished([], [])
    with working(machine) as console:
        plans = plan_request(request, machine, console)
        for plan in plans:
            task = plan.experiment.data.task
            if len(plans) > 1:
                console.print(f"\n{task.title if request.place else heading(task)}", style="bold")
            if machine.dry_run:
                console.print(sets_in_words(plan.experiment.data))
                describe(plan, machine)
            elif machine.prepare_only:
                finished.outcomes.append(prepare(plan, machine))
            else:
                _run_plan(plan, request, machine, finished)
        if request.suite and finished.protocols:
            ScoreStore(machine.out).save_suite(suite := request.suite.lower(), finished.protocols)
            DerivedReport("suite", name=suite).write(machine.out, finished.protocols, console)
        if machine.prepare_only and not machine.dry_run:
            console.print(f"Downloads and generated rows are in {cache_folder()}")
        note_time_limit(finished.outcomes, console)
        if finished.protocols and all(protocol.synthetic for protocol in finished.protocols):
            console.print(_REAL_BENCHMARK)
    return finished


def plan_request(request: Request, machine: Machine, console: Console) -> list[Plan]:
    """One plan for each table. Every one is checked before any trains."""
    strengths, seeds, plans = parse_strengths(request.plant), request.seeds or SEEDS, []
    for experiment, entries in experiments(request, seeds, console):
        if request.tuned:
            entries = with_tuned_settings(entries, experiment, machine.out, console, request)
        tables = [(experiment, entries)]
        if request.place:
            tables = planted_experiments(experiment, entries, strengths, request.place)
        for plan in (Plan(*table, seeds, machine.out, console) for table in tables):
            plan.experiment = with_neutral_sets(plan.experiment, plan.entries, plan.note)
            plans.append(plan)
    return plans


def _run_plan(plan: Plan, request: Request, machine: Machine, finished: Finished) -> None:
    """Each method is scored as soon as its stages are stored, so that a report is possible at any moment."""
    decider = Decider(plan.experiment, plan.trials, plan.entries, plan.store, ScoreStore(machine.out), plan.skipped)
    record = partial(plan.record, "run", given_flags(request, machine))
    outcome = execute(plan, plan.pending(keep_weights=machine.keep_weights), machine, record, decider.decide_ready)
    decider.decide_oracles()
    if decider.scored:
        finished.protocols.append(decider.protocol)
        write_report(machine.out, decider.protocol, plan.console)
        renew_reports(machine.out, decider.protocol, plan.console)
    finished.outcomes.append(replace(outcome, failures=outcome.failures + decider.failures))
