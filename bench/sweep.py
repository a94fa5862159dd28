"""One experiment's methods and seeds: check them, plan them, run what is missing, and score what is finished."""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any

from rich.console import Console

from bench.execution.launch import Execution, execute, local_forecast
from bench.execution.scheduler import Outcome
from bench.judging.decisions import Decider
from bench.models.architectures import ARCHITECTURES
from bench.names import CLAIM_ONLY
from bench.planning.choices import Choice
from bench.planning.pending import PendingStages, count_stages, pending
from bench.planning.plan import Experiment, Stage, Trial, plan_trials
from bench.report import write_report
from bench.store.recording import record_command
from bench.store.scores import Protocol, ScoreStore
from bench.store.stages import StageStore
from bench.training.fast.encoder import Inspection, inspect_encoder
from bench.training.inspection import inspect_experiment
from methods import BiasModel, Generation, Method, Unavailable, hooks
from methods.bias.base import bias_of, name_with_bias
from methods.plugins import explain
from methods.pretrained.checkpoints import find_checkpoint
from tasks import InputError


class Sweep:
    def __init__(
        self, experiment: Experiment, choices: Sequence[Choice], seeds: int, out: Path, console: Console
    ) -> None:
        self.experiment, self.seeds, self.out, self.console = experiment, seeds, out, console
        self.store = StageStore(out, lambda text: console.print(f"Note: {text}"))
        self._skipped: dict[str, tuple[Method, str]] = {}
        self._sound_biases: set[str] = set()
        choices = [replace(choice, method=choice.method.for_task(experiment.data.task)) for choice in choices]
        self.choices = [choice for choice in choices if self._can_run(choice)]
        self._note_fixed_shortcuts()
        self.trials = self._plan(self.choices)
        self.protocol: Protocol | None = None  # once something is scored

    def pending(self, weights_of: Collection[Stage] = ()) -> PendingStages:
        """What is missing now. An earlier sweep of the same command may have trained some of it."""
        keys = {stage.key for stage in weights_of}
        return pending(self.experiment, self.trials, self.store.has, self.store.has_weights, keys)

    def keep_last_seed(self) -> Trial:
        """Narrow a sweep of one method to one trial."""
        self.trials = self.trials[-1:]
        return self.trials[0]

    def describe(self, execution: Execution, *, keep_weights: bool) -> None:
        work = self.pending(self._deciding_stages() if keep_weights else ())
        parts = {f"Would run: {work.count()}": work.todo, f"Already stored: {count_stages(work.stored)}": work.stored}
        for heading, stages in parts.items():
            self.console.print(heading)
            for kind, group in groupby(sorted(stages, key=lambda stage: stage.kind), key=lambda stage: stage.kind):
                seeds = " ".join(str(stage.seed) for stage in group if stage.seed)
                self.console.print(f"  {kind}: {f'seeds {seeds}' if seeds else 'once for all seeds'}")
        if work.todo:
            self.console.print(local_forecast(self.experiment, work, execution))

    def prepare(self, execution: Execution) -> Outcome:
        """Fetch the encoder and generate rows, so that training needs no network and no augmentation library."""
        work = self.pending()
        generations = replace(work, todo=[stage for stage in work.todo if not stage.trains])
        return execute(self.experiment, generations, self._inspect(work), execution, self.store, self.console)

    def record(self, command: str, flags: Mapping[str, Any], experiment: Experiment | None = None) -> None:
        """Store the command that asks for this sweep, unless its encoder is refused. `experiment` is the table's."""
        if self.pending().todo:
            _ = self._inspection
        experiment = experiment or self.experiment
        record_command(self.out, command, flags, experiment.data.task, experiment.protocol_id, self.trials)

    def train(
        self, work: PendingStages, execution: Execution, on_stored: Callable[[set[str]], None] = lambda keys: None
    ) -> Outcome:
        """`on_stored` is told the keys that are unfinished: at the start, and after each stage."""
        if not work.todo:
            self.console.print(f"Nothing to train. Already stored: {count_stages(work.stored)}.")
            on_stored(set())
            return Outcome()
        inspection = self._inspect(work)
        self._note_retrainings(work)
        on_stored({stage.key for stage in work.todo})
        return execute(self.experiment, work, inspection, execution, self.store, self.console, on_stored)

    def run(self, execution: Execution, *, keep_weights: bool) -> Outcome:
        """Run what is missing, and write the tables if any method is finished."""
        skipped = list(self._skipped.values())
        decider = Decider(self.experiment, self.trials, self.choices, self.store, ScoreStore(self.out), skipped)
        work = self.pending(self._deciding_stages() if keep_weights else ())
        outcome = self.train(work, execution, decider.decide_ready)
        decider.decide_oracles()
        if decider.scored:
            self.protocol = decider.protocol
            write_report(self.out, decider.protocol, self.console)
        return replace(outcome, failures=outcome.failures + decider.failures)

    def _plan(self, choices: Sequence[Choice]) -> list[Trial]:
        methods, recipes = [choice.method for choice in choices], [choice.recipe for choice in choices]
        return plan_trials(self.experiment, methods, self.seeds, recipes)

    def _deciding_stages(self) -> list[Stage]:
        return [stage for trial in self.trials for stage in trial.deciding_trainings]

    def _note_retrainings(self, work: PendingStages) -> None:
        trainings = [stage for stage in work.from_the_start if stage.trains]
        again = [stage for stage in trainings if self.store.folder(stage).is_dir() and not self.store.is_damaged(stage)]
        for stage in again:
            lacking = "its weights" if stage.key in work.keep_weights else "logits on a set now wanted"
            self.console.print(f"Note: {stage} trains again, as it was stored without {lacking}.")
        if any(stage.key not in work.keep_weights for stage in again):
            self.console.print("Note: With --keep-weights, a test set that comes later is scored with no training.")

    def _note_fixed_shortcuts(self) -> None:
        methods = [choice.method for choice in self.choices]
        if any(model and model.name != CLAIM_ONLY for model in map(bias_of, methods)):
            by_shortcut: dict[str, dict[str, None]] = {}
            for method in methods:
                if method.shortcut:
                    by_shortcut.setdefault(method.shortcut, {})[method.name] = None
            for shortcut, names in by_shortcut.items():
                self.console.print(f"Note: --bias does not apply to {', '.join(names)}, whose shortcut is {shortcut}.")

    def _can_run(self, choice: Choice) -> bool:
        name = name_with_bias(choice.method)
        try:
            self._check(choice)
        except Unavailable as reason:
            if choice.required:
                raise InputError(f"{name} cannot run. {reason}") from None
            if name not in self._skipped:  # a search brings many candidates of one method
                self.console.print(f"Note: {name} is skipped. {reason}")
            self._skipped[name] = choice.method, str(reason)
            return False
        except InputError:
            raise
        except (Exception, SystemExit) as error:  # a plug-in's hooks are first called here
            raise InputError(f"{name} cannot run. {explain(error)}.") from error
        return True

    def _check(self, choice: Choice) -> None:
        method, data = choice.method, self.experiment.data
        if reason := data.task.skip_methods.get(method.name):
            raise Unavailable(reason)
        ARCHITECTURES[self.experiment.recipe.architecture].check(method)
        hooks.check(method, data.task, self.experiment.for_work(method).train.rows)
        if model := bias_of(method):
            self._check_bias(model)
        todo = pending(self.experiment, self._plan([choice]), self.store.has, self.store.has_weights).todo
        for generation in {stage.kind: stage.work for stage in todo if isinstance(stage.work, Generation)}.values():
            if missing := [name for name in generation.packages if not find_spec(name)]:
                raise Unavailable(
                    f"It needs {' and '.join(missing)}. Install that, or copy the cache of a --prepare-only run here."
                )
            generation.check(deepcopy(data.task))

    def _check_bias(self, model: BiasModel) -> None:
        data, encoder = self.experiment.data, self.experiment.encoder
        if (name := model.name + model.changes()) not in self._sound_biases:
            hooks.check(hooks.fresh(model), data.task, self.experiment.train.rows)
            if model.encoder is not None and find_checkpoint(model.encoder).revision == encoder.revision:
                raise Unavailable(
                    f"The weak learner would be {encoder.name}, which is the main model too. "
                    "Give a larger --model, or a smaller one as in --bias weak:MODEL, or use --bias shallow."
                )
            self._sound_biases.add(name)

    def _inspect(self, work: PendingStages) -> Inspection:
        """Of the main encoder. A bias model's own is fetched and tried too."""
        for encoder in {stage.encoder.revision: stage.encoder for stage in work.todo if stage.encoder}.values():
            inspect_encoder(encoder, self.experiment.recipe.max_length)
        return self._inspection

    @cached_property
    def _inspection(self) -> Inspection:
        return inspect_experiment(self.experiment, lambda text: self.console.print(f"Note: {text}"))
