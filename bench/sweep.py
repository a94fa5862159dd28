"""One `run` command: check the request, plan it, run what is missing, and score what is finished."""

import os
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

from rich.console import Console

from bench.decisions import Decider
from bench.execution.launch import Execution, execute
from bench.execution.scheduler import Outcome
from bench.plan import Experiment, agenda, count_stages, plan_trials
from bench.report import write_report
from bench.request import Choice
from bench.store.scores import ScoreStore
from bench.store.stages import StageStore
from bench.training.encoder import Inspection, inspect_encoder
from methods import Generation, Method, Unavailable
from tasks import InputError


class Sweep:
    def __init__(
        self, experiment: Experiment, choices: Sequence[Choice], seeds: int, out: Path, console: Console
    ) -> None:
        self.experiment, self.seeds, self.out, self.console = experiment, seeds, out, console
        self.store = StageStore(out)
        methods = [choice.method for choice in choices if self._can_run(choice)]
        self.trials = plan_trials(experiment, methods, seeds)
        self.agenda = agenda(experiment, self.trials, self.store.has)

    def describe(self) -> None:
        for heading, stages in (("Would run", self.agenda.todo), ("Already stored", self.agenda.stored)):
            self.console.print(f"{heading}: {count_stages(stages)}")
            for kind, group in groupby(sorted(stages, key=lambda stage: stage.kind), key=lambda stage: stage.kind):
                seeds = " ".join(str(stage.seed) for stage in group if stage.seed)
                self.console.print(f"  {kind}: {f'seeds {seeds}' if seeds else 'once for all seeds'}")

    def prepare(self, execution: Execution) -> Outcome:
        """Fetch the encoder and generate rows, so that training needs no network and no augmentation library."""
        generations = replace(self.agenda, todo=[stage for stage in self.agenda.todo if not stage.trains])
        return execute(
            self.experiment,
            generations,
            self._inspect_encoder(),
            execution,
            self.store,
            self.console,
            lambda unfinished: None,
        )

    def run(self, execution: Execution) -> Outcome:
        """Run what is missing, and write the tables if any method is finished."""
        decider = Decider(self.experiment, self.trials, self.store, ScoreStore(self.out), {})
        if self.agenda.todo:
            inspection = self._inspect_encoder()
            self._note_retrainings()
            decider.decide_ready({stage.key for stage in self.agenda.todo})
            outcome = execute(
                self.experiment, self.agenda, inspection, execution, self.store, self.console, decider.decide_ready
            )
        else:
            self.console.print(f"Nothing to train. Already stored: {count_stages(self.agenda.stored)}.")
            decider.decide_ready(set())
            outcome = Outcome()
        decider.decide_oracles()
        if decider.scored:
            write_report(self.out, decider.protocol, self.console)
        return replace(outcome, failures=outcome.failures + decider.failures)

    def _note_retrainings(self) -> None:
        for stage in self.agenda.todo:
            if stage.trains and self.store.folder(stage).is_dir():
                self.console.print(f"Note: {stage} trains again, as it was stored without logits on a set now wanted.")

    def _can_run(self, choice: Choice) -> bool:
        try:
            self._check(choice.method)
        except Unavailable as reason:
            if choice.required:
                raise InputError(f"{choice.method.name} cannot run. {reason}") from None
            self.console.print(f"Note: {choice.method.name} is skipped. {reason}")
            return False
        return True

    def _check(self, method: Method) -> None:
        data = self.experiment.data
        method.check(data.task, data.train.rows)
        todo = agenda(self.experiment, plan_trials(self.experiment, [method], self.seeds), self.store.has).todo
        for generation in {stage.kind: stage.work for stage in todo if isinstance(stage.work, Generation)}.values():
            if missing := [name for name in generation.packages if not find_spec(name)]:
                raise Unavailable(
                    f"It needs {' and '.join(missing)}. Install that, or copy the cache of a --prepare-only run here."
                )
            generation.check(data.task)

    def _inspect_encoder(self) -> Inspection:
        inspection = inspect_encoder(self.experiment.encoder, self.experiment.recipe.max_length)
        if inspection.packing is None:
            self.console.print(
                f"Note: {self.experiment.encoder.name} reads packed rows differently from padded ones, "
                "so its batches are padded, which is slower."
            )
        return inspection


def offer_nltk_data(data_dir: Path) -> None:
    """Let NLTK, here and in workers, find a WordNet that lies with the data."""
    beside = [folder / "nltk_data" for folder in (data_dir.resolve(), data_dir.resolve().parent)]
    if found := [str(folder) for folder in beside if folder.is_dir()]:
        os.environ["NLTK_DATA"] = os.pathsep.join(filter(None, [os.environ.get("NLTK_DATA"), *found]))
