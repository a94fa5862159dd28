"""Train every method's candidates as one sweep, so that they share their stages, and choose among them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

from rich.console import Console

from bench.execution.launch import describe, execute, note_time_limit, working
from bench.execution.scheduler import Outcome
from bench.judging.decisions import DecisionError, final_scores, scale_for, stored_outputs
from bench.planning.entries import Entry
from bench.planning.experiments import experiments
from bench.planning.kept_head import trains_encoder
from bench.planning.plan import Plan
from bench.planning.stages import Experiment, Trial
from bench.request import Machine, Request, given_flags
from bench.tuning.candidates import draw_candidates, draw_recipes
from bench.tuning.rules import Rule, make_rule
from bench.tuning.store import Tuning, save_tuning
from bench.wording import counted, in_percent
from methods.bias.base import name_with_bias
from tasks import InputError
from tasks.network import NotFetched


def tune_request(request: Request, machine: Machine, budget: int, rule_name: str) -> list[Outcome]:
    searches, outcomes = [], []
    with working(machine) as console:
        for experiment, entries in experiments(request, request.seeds or 1, console):
            notes: list[str] = []
            try:
                rule = make_rule(rule_name, experiment, request.data_dir, notes)
            except NotFetched:
                console.print(f"{experiment.data.task.name}: its stages can be listed once {rule_name} is fetched.")
                continue
            for note in notes:
                console.print(f"Note: {note}")
            console.print(f"Candidates are judged by {rule.criterion}.")
            if rule.contaminated:
                console.print(f"Note: it shares rows with {', '.join(rule.contaminated)}, which tables will mark.")
            searches.append(Search(experiment, entries, request, machine, rule, budget, console))
        if machine.dry_run:
            for search in searches:
                describe(search.plan, machine)
        else:
            outcomes = [search.run() for search in searches]
            console.print("\nTo use the chosen settings, add --tuned to a run with the same task, model and recipe.")
            note_time_limit(outcomes, console)
    return outcomes


class Search:
    def __init__(
        self,
        experiment: Experiment,
        entries: Sequence[Entry],
        request: Request,
        machine: Machine,
        rule: Rule,
        budget: int,
        console: Console,
    ) -> None:
        self.experiment, self.request, self.machine, self.rule, self.budget = experiment, request, machine, rule, budget
        recipes = draw_recipes(experiment.recipe, request.recipe)  # what the user gave is not searched
        candidates = []
        for entry in entries:
            own = recipes if trains_encoder(entry.method, experiment.data.task) else recipes[:1]
            candidates += draw_candidates(entry, own, budget, machine.address)
        self.plan = Plan(rule.experiment, candidates, request.seeds or 1, machine.out, console)
        if not self.plan.entries:
            raise InputError("None of these methods has a setting left to search. Leave out --lr, --epochs or --set.")
        self.failures: list[str] = []

    def run(self) -> Outcome:
        flags = given_flags(self.request, self.machine) | {"budget": self.budget, "rule": self.rule.name}
        record = partial(self.plan.record, "tune", flags, self.experiment)
        outcome = execute(self.plan, self.plan.pending(), self.machine, record)
        unfinished = {stage.key for stage in self.plan.pending().todo}
        searches: dict[str, list[Entry]] = {}  # one for each method and each combination of its --set values
        for entry in self.plan.entries:
            searches.setdefault(_search_name(entry), []).append(entry)
        counts = Counter(name_with_bias(entries[0].method) for entries in searches.values())
        for name, entries in searches.items():
            scores = [self._score(entry, unfinished) for entry in entries]
            # A candidate that failed has had its chance. One that time ran out on has not.
            if all(score is None for score in scores) or (outcome.not_started and None in scores):
                self.plan.console.print(f"\n{name}: nothing is chosen, as its candidates did not finish.")
            else:
                self._choose(entries, scores, only_search=counts[name_with_bias(entries[0].method)] == 1)
        return replace(outcome, failures=outcome.failures + self.failures)

    def _score(self, candidate: Entry, unfinished: set[str]) -> float | None:
        wanted = candidate.method, candidate.recipe
        trials = [trial for trial in self.plan.trials if (trial.method, trial.recipe_changes) == wanted]
        if any(stage.key in unfinished for trial in trials for stage in trial.trainings):
            return None
        try:
            return fmean(map(self._score_trial, trials))
        except DecisionError as error:
            self.failures.append(f"{candidate.name} {error}")
            return None

    def _score_trial(self, trial: Trial) -> float:
        shape = len(self.rule.rows.rows), len(self.experiment.data.task.labels)
        outputs = stored_outputs(self.plan.store, trial, self.rule.rows, [self.rule.rows.text_digest])
        scores = final_scores(trial.method, *outputs, shape)
        return self.rule.score(scores, scale_for(trial.method, scores))

    def _choose(self, entries: Sequence[Entry], scores: Sequence[float | None], *, only_search: bool) -> None:
        best = entries[scores.index(max(score for score in scores if score is not None))]  # a tie: the default
        rule, seeds, console = self.rule, self.plan.seeds, self.plan.console
        tuning = Tuning(
            settings=best.method.settings(),
            rule=rule.name,
            sentence=f"Tuned with a budget of {counted(self.budget, 'candidate')} ({counted(seeds, 'seed')} each) "
            f"under the rule {rule.name}: {rule.criterion}.",
            contaminated=list(rule.contaminated),
            budget=self.budget,
            seeds=seeds,
            candidates=[
                {"settings": entry.method.settings(), "recipe": dict(entry.recipe), "score": score}
                for entry, score in zip(entries, scores, strict=True)
            ],
            recipe=dict(best.recipe),
            group_labels=rule.group_labels,
        )
        save_tuning(self.plan.out, self.experiment, entries[0], tuning, only_search=only_search)
        console.print(f"\n{_search_name(entries[0])}, {counted(len(entries), 'candidate')}", style="bold")
        for candidate, score in sorted(zip(entries, scores, strict=True), key=lambda pair: -(pair[1] or 0)):
            shown = "failed" if score is None else f"{in_percent(score):.1f}"
            method, recipe = candidate.method, replace(self.experiment.recipe, **candidate.recipe)
            is_default = candidate.name == name_with_bias(method) and not candidate.recipe
            marks = (" (default)" if is_default else "") + (" <- chosen" if candidate is best else "")
            schedule = f"lr={recipe.lr:g},epochs={recipe.epochs}," * trains_encoder(method, self.experiment.data.task)
            tried = f"{schedule}{method.describe(method.search_space())}".rstrip(",")
            console.print(f"  {shown:>6}  {tried}{marks}")


def _search_name(entry: Entry) -> str:
    name = name_with_bias(entry.method)
    return f"{name} with {entry.method.describe(entry.fixed)}" if entry.fixed else name
