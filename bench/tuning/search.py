"""Train every method's candidates as one sweep, so that they share their stages, and choose among them."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from rich.console import Console

from bench.execution.launch import Execution
from bench.execution.scheduler import Outcome
from bench.judging.decisions import DecisionError, final_scores, scale_for, stored_outputs
from bench.planning.choices import Choice
from bench.planning.plan import Experiment, Trial
from bench.sweep import Sweep
from bench.tuning.candidates import draw_candidates, draw_recipes
from bench.tuning.rules import Rule
from bench.tuning.store import Tuning, save_tuning
from bench.wording import counted
from methods.bias.base import name_with_bias
from tasks import InputError


class Search:
    def __init__(
        self,
        experiment: Experiment,
        choices: Sequence[Choice],
        fixed: Collection[str],
        rule: Rule,
        budget: int,
        seeds: int,
        out: Path,
        execution: Execution,
        console: Console,
    ) -> None:
        """`fixed` names the parts of the recipe that the user gave, which are not searched."""
        self.experiment, self.rule, self.budget, self.execution = experiment, rule, budget, execution
        recipes = draw_recipes(experiment.recipe, fixed)
        candidates = [one for choice in choices for one in draw_candidates(choice, recipes, budget, execution.address)]
        self.sweep = Sweep(rule.experiment, candidates, seeds, out, console)
        if not self.sweep.choices:
            raise InputError("None of these methods has a setting left to search. Leave out --lr, --epochs or --set.")
        self.unfinished: set[str] = set()
        self.failures: list[str] = []

    def run(self) -> Outcome:
        outcome = self.sweep.train(self.sweep.pending(), self.execution, self._remember)
        searches: dict[str, list[Choice]] = {}  # one for each method and each combination of its --set values
        for choice in self.sweep.choices:
            searches.setdefault(_search_name(choice), []).append(choice)
        counts = Counter(name_with_bias(choices[0].method) for choices in searches.values())
        for name, choices in searches.items():
            scores = [self._score(choice) for choice in choices]
            # A candidate that failed has had its chance. One that time ran out on has not.
            if all(score is None for score in scores) or (outcome.not_started and None in scores):
                self.sweep.console.print(f"\n{name}: nothing is chosen, as its candidates did not finish.")
            else:
                self._choose(choices, scores, only_search=counts[name_with_bias(choices[0].method)] == 1)
        return replace(outcome, failures=outcome.failures + self.failures)

    def _remember(self, unfinished: set[str]) -> None:
        self.unfinished = set(unfinished)

    def _score(self, candidate: Choice) -> float | None:
        row = candidate.method, candidate.recipe
        trials = [trial for trial in self.sweep.trials if (trial.method, trial.recipe_changes) == row]
        if any(stage.key in self.unfinished for trial in trials for stage in trial.trainings):
            return None
        try:
            return fmean(map(self._score_trial, trials))
        except DecisionError as error:
            self.failures.append(f"{candidate.method.name}{candidate.method.changes()} {error}")
            return None

    def _score_trial(self, trial: Trial) -> float:
        shape = len(self.rule.rows.rows), len(self.experiment.data.task.labels)
        outputs = stored_outputs(self.sweep.store, trial, self.rule.rows, [self.rule.rows.text_digest])
        scores = final_scores(trial.method, *outputs, shape)
        return self.rule.score(scores, scale_for(trial.method, scores))

    def _choose(self, choices: Sequence[Choice], scores: Sequence[float | None], *, only_search: bool) -> None:
        best = choices[scores.index(max(score for score in scores if score is not None))]  # a tie: the default
        rule, seeds, console = self.rule, self.sweep.seeds, self.sweep.console
        tuning = Tuning(
            settings=best.method.settings(),
            rule=rule.name,
            sentence=f"Tuned with a budget of {counted(self.budget, 'candidate')} ({counted(seeds, 'seed')} each) "
            f"under the rule {rule.name}: {rule.criterion}.",
            contaminated=list(rule.contaminated),
            budget=self.budget,
            seeds=seeds,
            candidates=[
                {"settings": one.method.settings(), "recipe": dict(one.recipe), "score": score}
                for one, score in zip(choices, scores, strict=True)
            ],
            recipe=dict(best.recipe),
            group_labels=rule.group_labels,
        )
        save_tuning(self.sweep.out, self.experiment, choices[0], tuning, only_search=only_search)
        console.print(f"\n{_search_name(choices[0])}, {counted(len(choices), 'candidate')}", style="bold")
        for candidate, score in sorted(zip(choices, scores, strict=True), key=lambda pair: -(pair[1] or 0)):
            shown = "failed" if score is None else f"{100 * score:.1f}"
            method, recipe = candidate.method, replace(self.experiment.recipe, **candidate.recipe)
            is_default = method.name + method.changes() == name_with_bias(method) and not candidate.recipe
            marks = (" (default)" if is_default else "") + (" <- chosen" if candidate is best else "")
            tried = f"lr={recipe.lr:g},epochs={recipe.epochs},{method.describe(method.search_space())}".rstrip(",")
            console.print(f"  {shown:>6}  {tried}{marks}")


def _search_name(choice: Choice) -> str:
    name = name_with_bias(choice.method)
    return f"{name} with {choice.method.describe(choice.fixed)}" if choice.fixed else name
