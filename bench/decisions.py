"""From stored logits to stored final scores, by each method's `decide`."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from bench.plan import Experiment, Trial
from bench.store.scores import MethodRecord, Protocol, ScoreStore
from bench.store.stages import StageStore
from methods import Needed, Outputs
from methods.base import Array
from methods.registry import table_position
from tasks.data import Split, Subset, TaskData
from tasks.errors import first_line


class Decider:
    """Scores each trial as soon as its trainings are stored, so that a report is possible at any moment."""

    def __init__(self, experiment: Experiment, trials: Sequence[Trial], stages: StageStore, scores: ScoreStore) -> None:
        self.experiment, self.waiting, self.stages, self.scores = experiment, list(trials), stages, scores
        self.protocol = _protocol(experiment)
        self.failures: list[str] = []
        self.scored = False

    def decide_ready(self, unfinished: set[str]) -> None:
        """`unfinished` holds the keys of the stages that are not stored yet."""
        waiting = []
        for trial in self.waiting:
            if any(stage.key in unfinished for stage in trial.trainings):
                waiting.append(trial)
            else:
                self._decide(trial)
        self.waiting = waiting

    def _decide(self, trial: Trial) -> None:
        method, changes = trial.method, trial.method.changes()
        scores = {}
        for split in self.experiment.data.tests.values():
            own = self.stages.outputs(trial.own, split.text_digest) if trial.own else Outputs()
            needed = Needed(
                {name: self.stages.outputs(stage, split.text_digest) for name, stage in trial.needs.items()}
            )
            try:
                scores[split.digest] = self._checked(method.decide(own, needed), split)
            except Exception as error:  # one method's fault must not cost the others their table
                cause = f"{type(error).__name__}: {first_line(error)}"
                self.failures.append(f"{method.name}{changes} seed {trial.seed} failed in decide(). {cause}.")
                return
        record = MethodRecord(
            name=method.name + changes,
            title=method.title + changes,
            settings=method.settings(),
            position=table_position(method.name),
            fingerprint=trial.fingerprint,
            last_run=self.protocol.last_run,
        )
        if not self.scored:  # only now, so that a run which finishes nothing does not displace the last table
            _save_sets(self.experiment.data, self.scores)
            self.scores.save_protocol(self.protocol)
            self.scored = True
        self.scores.save_scores(self.protocol, record, trial.seed, scores)

    def _checked(self, scores: Array, split: Split) -> Array:
        scores, shape = np.asarray(scores, dtype=np.float32), (len(split.rows), len(self.protocol.labels))
        if scores.shape != shape or np.isnan(scores).any():
            raise ValueError(f"the scores must be numbers in the shape {shape}")
        return scores


def _protocol(experiment: Experiment) -> Protocol:
    data, task = experiment.data, experiment.data.task
    sets: dict[str, Split | Subset] = {**data.tests, **data.subsets}
    counts = Counter(row.label for row in data.train.rows)
    return Protocol(
        id=experiment.protocol_id,
        task=task.name,
        title=task.title or task.name,
        synthetic=task.synthetic,
        labels=list(task.labels),
        majority_label=max(sorted(counts), key=counts.__getitem__),
        train_origin=data.train.origin,
        train_rows=len(data.train.rows),
        available_train_rows=data.available_train_rows,
        encoder=experiment.encoder.name,
        terms=experiment.training_terms,
        test_sets={
            name: {"digest": sets[name].digest, "origin": sets[name].origin} for name in task.test if name in sets
        },
        last_run=datetime.now(UTC).isoformat(timespec="microseconds"),
    )


def _save_sets(data: TaskData, store: ScoreStore) -> None:
    for split in data.tests.values():
        numbers: dict[str, int] = {}  # a cluster's name may be a claim, and results hold no text
        content = {
            "labels": data.task.labels,
            "ids": [row.id for row in split.rows],
            "gold": [row.label for row in split.rows],
            "clusters": [numbers.setdefault(row.cluster, len(numbers)) for row in split.rows],
        }
        store.save_set(split.digest, content)
    for subset in data.subsets.values():
        store.save_set(subset.digest, {"parent": data.tests[subset.parent].digest, "positions": subset.positions})
