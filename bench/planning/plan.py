"""One table's entries and seeds: check that each can run, and find the stages that are missing."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rich.console import Console

from bench.models.architectures import ARCHITECTURES
from bench.models.second_views import check_second_views
from bench.names import CLAIM_ONLY
from bench.planning.entries import Entry
from bench.planning.pending import PendingStages, pending
from bench.planning.recording import record_command
from bench.planning.stages import Experiment, Trial, plan_trials
from bench.store.stages import StageStore
from methods import BiasModel, Generation, Method, Unavailable, hooks
from methods.bias.base import bias_of, name_with_bias, reference_name
from methods.bias.no_evidence import NoEvidence
from methods.plugins import explain, fresh
from methods.pretrained.checkpoints import find_checkpoint
from tasks import InputError
from tasks.spec import SINGLE_TEXT_BIAS


class Plan:
    def __init__(
        self, experiment: Experiment, entries: Sequence[Entry], seeds: int, out: Path, console: Console
    ) -> None:
        self.experiment, self.seeds, self.out, self.console = experiment, seeds, out, console
        self.note = cache(lambda text: console.print(f"Note: {text}"))  # each note once
        self.store = StageStore(out, self.note)
        self._skipped: dict[str, tuple[Method, str]] = {}
        self._sound_biases: set[str] = set()
        entries = [replace(entry, method=entry.method.for_task(experiment.data.task)) for entry in entries]
        self.entries = [entry for entry in entries if self._can_run(entry)]
        self._note_fixed_shortcuts()
        self.trials = self._plan(self.entries)

    @property
    def skipped(self) -> list[tuple[Method, str]]:
        """The methods that cannot run, each with the reason."""
        return list(self._skipped.values())

    def pending(self, *, keep_weights: bool = False, only_rows: bool = False) -> PendingStages:
        """What is missing now. An earlier plan of the same command may have trained some of it."""
        deciding = {stage.key for trial in self.trials for stage in trial.deciding_trainings} if keep_weights else ()
        return pending(
            self.experiment, self.trials, self.store.has, self.store.has_weights, deciding, only_rows=only_rows
        )

    def keep_last_seed(self) -> Trial:
        """Narrow a plan of one method to one trial."""
        self.trials = self.trials[-1:]
        return self.trials[0]

    def record(self, command: str, flags: Mapping[str, Any], experiment: Experiment | None = None) -> None:
        """Store the command that asks for this plan. `experiment` is the table's, if the plan has another."""
        experiment = experiment or self.experiment
        record_command(self.out, command, flags, experiment.data.task, experiment.protocol_id, self.trials)

    def _plan(self, entries: Sequence[Entry]) -> list[Trial]:
        methods, recipes = [entry.method for entry in entries], [entry.recipe for entry in entries]
        return plan_trials(self.experiment, methods, self.seeds, recipes)

    def _note_fixed_shortcuts(self) -> None:
        methods = [entry.method for entry in self.entries]
        for_pairs = NoEvidence.name if self.experiment.encoder.kept_outputs else CLAIM_ONLY
        usual = reference_name(SINGLE_TEXT_BIAS) if self.experiment.data.task.single_text else for_pairs
        if any(model and model.name != usual for model in map(bias_of, methods)):
            by_shortcut: dict[str, dict[str, None]] = {}
            for method in methods:
                if method.shortcut:
                    by_shortcut.setdefault(method.shortcut, {})[method.name] = None
            for shortcut, names in by_shortcut.items():
                self.note(f"--bias does not apply to {', '.join(names)}, whose shortcut is {shortcut}.")

    def _can_run(self, entry: Entry) -> bool:
        name = name_with_bias(entry.method)
        try:
            self._check(entry)
        except Unavailable as reason:
            if entry.required:
                raise InputError(f"{name} cannot run. {reason}") from None
            self.note(f"{name} is skipped. {reason}")
            self._skipped[name] = entry.method, str(reason)
            return False
        except InputError:
            raise
        except (Exception, SystemExit) as error:  # a plug-in's hooks are first called here
            raise InputError(f"{name} cannot run. {explain(error)}.") from error
        return True

    def _check(self, entry: Entry) -> None:
        method, data = entry.method, self.experiment.data
        if reason := data.task.skip_methods.get(method.name):
            raise Unavailable(reason)
        ARCHITECTURES[self.experiment.recipe.architecture].check(method)
        check_second_views(method.network(), self.experiment.encoder.config, len(data.task.labels))
        hooks.check(method, data.task, self.experiment.for_work(method).train.rows)
        if model := bias_of(method):
            self._check_bias(model)
        todo = pending(self.experiment, self._plan([entry]), self.store.has, self.store.has_weights).todo
        for generation in {stage.label: stage.work for stage in todo if isinstance(stage.work, Generation)}.values():
            if missing := [name for name in generation.packages if not find_spec(name)]:
                raise Unavailable(
                    f"It needs {' and '.join(missing)}. Install that, or copy the cache of a --prepare-only run here."
                )
            generation.check(deepcopy(data.task))

    def _check_bias(self, model: BiasModel) -> None:
        data, encoder = self.experiment.data, self.experiment.encoder
        if (name := model.name + model.changes()) not in self._sound_biases:
            hooks.check(fresh(model), data.task, self.experiment.train.rows)
            if model.encoder is not None and find_checkpoint(model.encoder).revision == encoder.revision:
                raise Unavailable(
                    f"The weak learner would be {encoder.name}, which is the main model too. "
                    "Give a larger --model, or a smaller one as in --bias weak:MODEL, or use --bias shallow."
                )
            self._sound_biases.add(name)
