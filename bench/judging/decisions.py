"""From stored logits to stored final scores, by each method's `decide`."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from bench.judging.predictions import is_right
from bench.judging.protocols import describe_protocol, save_sets, with_encoder_subsets
from bench.names import BASELINE, CLAIM_ONLY, OWN
from bench.planning.choices import Choice
from bench.planning.plan import Experiment, Trial, row_fingerprint
from bench.store.formats import Arrays, read_json
from bench.store.scores import BIAS_HEAD, MethodRecord, ScoreStore
from bench.store.stages import StageStore
from methods import BiasModel, Method, Needed, Outputs, View, hooks
from methods.base import Array
from methods.bias.base import bias_of
from methods.clean import Clean
from methods.plugins import explain, source_digests
from methods.registry import table_position
from tasks import InputError
from tasks.data import Split
from tasks.files import digest

_OTHER_CODE = "other"


class DecisionError(Exception):
    """A method's `decide` failed. One method's fault must not cost the others their table."""


def final_scores(method: Method, own: Outputs, needed: Needed, shape: tuple[int, int]) -> Array:
    try:
        return hooks.decide(method, own, needed, shape)
    except (Exception, SystemExit) as error:
        raise DecisionError(f"failed in decide(). {explain(error)}.") from error


def stored_outputs(stages: StageStore, trial: Trial, split: Split) -> tuple[Outputs, Needed]:
    """What the trial's method decides from."""
    own = stages.outputs(trial.own, split.text_digest) if trial.own else Outputs()
    needs = {name: stage for name, stage in trial.needs.items() if stage in trial.deciding_trainings}
    return own, Needed({name: stages.outputs(stage, split.text_digest) for name, stage in needs.items()})


class Decider:
    """Scores each trial as soon as its trainings are stored, so that a report is possible at any moment."""

    def __init__(
        self,
        experiment: Experiment,
        trials: Sequence[Trial],
        choices: Sequence[Choice],
        stages: StageStore,
        scores: ScoreStore,
    ) -> None:
        self.experiment, self.stages, self.scores = experiment, stages, scores
        self.choices = {choice.method.name + choice.method.changes(): choice for choice in choices}
        self.data, self.waiting, self.hard_set_filter = experiment.data, list(trials), experiment.hard_set_filter
        self.planned_seeds = max((trial.seed for trial in trials), default=0)
        self.protocol = describe_protocol(experiment, self.data)
        self.oracle_trials: list[Trial] = []
        self.failures: list[str] = []
        self.scored = False
        # A damaged record is about to be written again, or the report will name it.
        self.earlier = {method.name: method for method in scores.records(self.protocol, skip_damaged=True)}
        self.compared: set[str] = set()  # the methods whose earlier rows have been compared with their code
        if taken := [name for name in self.choices if name in self.earlier and self.earlier[name].imported]:
            raise InputError(f"{taken[0]} is the name of imported predictions in this table. Rename the method.")

    def decide_ready(self, unfinished: Collection[str]) -> None:
        """`unfinished` holds the keys of the stages that are not stored yet."""
        if self.hard_set_filter and self.hard_set_filter.key not in unfinished:
            self.data = with_encoder_subsets(self.data, self.hard_set_filter, self.stages)
            self.protocol = replace(describe_protocol(self.experiment, self.data), truncated=self.protocol.truncated)
            self.hard_set_filter = None
            if self.scored:
                self._save_protocol()
        waiting = []
        for trial in self.waiting:
            if any(stage.key in unfinished for stage in trial.trainings):
                waiting.append(trial)
            elif trial.method.alternatives():
                self.oracle_trials.append(trial)
            else:
                self._decide(trial)
        self.waiting = waiting

    def decide_oracles(self) -> None:
        """Last, since an oracle chooses by the mean over all finished seeds."""
        ordered = sorted(self.oracle_trials, key=lambda trial: (trial.fingerprint, trial.seed))
        for _, trials in groupby(ordered, key=lambda trial: trial.fingerprint):
            self._decide_oracle(list(trials))

    def _decide(self, trial: Trial) -> None:
        method = trial.method
        try:
            scores = {split.digest: self._scores([method], trial, split)[0] for split in self.data.tests.values()}
        except DecisionError as error:
            self.failures.append(f"{method.name}{method.changes()} seed {trial.seed} {error}")
            return
        if method.name == BASELINE and not self.protocol.truncated:
            self._learn_truncation(trial)
        self._save(trial, self._record(trial), scores)

    def _decide_oracle(self, trials: list[Trial]) -> None:
        alternatives = trials[0].method.alternatives()
        best: dict[str, Array] = {}
        chosen = {}
        for name, split in self.data.tests.items():
            try:
                scores = np.array([self._scores(alternatives, trial, split) for trial in trials])
            except DecisionError as error:
                self.failures.append(f"{trials[0].method.name}{trials[0].method.changes()} {error}")
                return
            right = is_right(scores, split)  # seeds x alternatives x rows
            parts = {name: (split.digest, list(range(len(split.rows))))}
            parts |= {
                part: (one.digest, one.positions) for part, one in self.data.subsets.items() if one.parent == name
            }
            for part, (part_digest, positions) in parts.items():
                winner = int(right[:, :, positions].sum(axis=(0, 2)).argmax())
                best[part_digest] = scores[:, winner][:, positions]
                chosen[part] = _what_varies(alternatives[winner], alternatives)
        # Other seeds may choose otherwise, so they make another version of the row.
        fingerprint = _oracle_fingerprint(trials[0].fingerprint, [trial.seed for trial in trials])
        record = replace(self._record(trials[0]), fingerprint=fingerprint, oracle=True, chosen=chosen)
        for index, trial in enumerate(trials):
            self._save(trial, record, {key: by_seed[index] for key, by_seed in best.items()})

    def _scores(self, methods: Sequence[Method], trial: Trial, split: Split) -> list[Array]:
        outputs, shape = stored_outputs(self.stages, trial, split), (len(split.rows), len(self.protocol.labels))
        return [final_scores(method, *outputs, shape) for method in methods]

    def _record(self, trial: Trial) -> MethodRecord:
        method, choice = trial.method, self.choices[trial.method.name + trial.method.changes()]
        earlier = self.earlier.get(method.name + method.changes())
        if earlier and method.changes() and not choice.selection:  # typing a tuned value does not undo the tuning
            choice = replace(choice, selection=earlier.selection, contaminated=earlier.contaminated)
            choice = replace(choice, group_labels=earlier.group_labels == "validation")
        return MethodRecord(
            name=method.name + method.changes(),
            title=method.title + method.changes(),
            settings=method.settings(),
            position=table_position(method.name),
            fingerprint=trial.fingerprint,
            last_run=self.protocol.last_run,
            caveat=method.caveat,
            planned_seeds=self.planned_seeds,
            selection=choice.selection,
            contaminated=list(choice.contaminated),
            code=_code(method),
            reference=isinstance(method, BiasModel | Clean),
            group_labels=hooks.group_labels(method) or ("validation" if choice.group_labels else ""),
            recipe=dict(trial.recipe_changes),
            bias_head=_bias_head(trial),
        )

    def _learn_truncation(self, baseline: Trial) -> None:
        shares = read_json(self.stages.folder(baseline.trainings[-1]) / "run.json").get("truncated", {})
        splits = {"train": self.data.train, **self.data.tests}
        truncated = {name: shares[split.text_digest] for name, split in splits.items() if split.text_digest in shares}
        self.protocol = replace(self.protocol, truncated=truncated)
        if self.scored:
            self.scores.save_protocol(self.protocol)

    def _save(self, trial: Trial, record: MethodRecord, scores: Arrays) -> None:
        if not self.scored:  # only now, so that a run which finishes nothing does not displace the last table
            self._save_protocol()
            self.scored = True
        if trial.method.name not in self.compared and source_digests(trial.method):
            self._record_code_of_earlier_rows(trial.method)
            self.compared.add(trial.method.name)
        if record.bias_head and (dev := self.data.tests.get(self.protocol.in_distribution or "")):
            heads = self.stages.outputs(trial.roles[record.bias_head["role"]], dev.text_digest).logits
            scores = {**scores, BIAS_HEAD + dev.digest: heads[record.bias_head["head"]].astype(np.float16)}
        trainings = {role: self.stages.folder(stage).name for role, stage in trial.roles.items()}
        self.scores.save_scores(self.protocol, record, trial.seed, scores, trainings)

    def _record_code_of_earlier_rows(self, method: Method) -> None:
        """Format 2 did not record a row's code, but its fingerprint tells whether this code gave it."""
        for row in self.scores.records(self.protocol, skip_damaged=True):
            if row.method == method.name and row.code in ("", _OTHER_CODE) and not row.imported:
                code = _code(method) if self._could_give(method, row) else _OTHER_CODE
                self.scores.save_record(self.protocol, replace(row, code=code))

    def _could_give(self, method: Method, row: MethodRecord) -> bool:
        try:
            fingerprint = row_fingerprint(self.experiment, method.with_stored(row.settings), row.recipe)
            if row.oracle:
                fingerprint = _oracle_fingerprint(fingerprint, list(self.scores.scores_by_seed(self.protocol, row)))
        except Exception:  # the settings are another version's
            return False
        return fingerprint == row.fingerprint

    def _save_protocol(self) -> None:
        save_sets(self.data, self.scores)
        self.scores.save_protocol(self.protocol)


def _bias_head(trial: Trial) -> dict[str, str]:
    """Find a head that learns the shortcut behind a stop-gradient, in the training that the method predicts with."""
    for role, stage in ({OWN: trial.own} if trial.own else trial.needs).items():
        assert isinstance(stage.work, Method)
        model, heads = bias_of(stage.work), stage.work.network()
        for name, head in heads.items() if "pair" in heads else ():
            if isinstance(head.reads, View) and not head.reads.trains_encoder:
                if model and name == model.head:
                    return {"role": role, "head": name, "model": model.name + model.changes()}
                if head.reads.text == "claim":
                    return {"role": role, "head": name, "model": CLAIM_ONLY}
    return {}


def _code(method: Method) -> str:
    return digest([method.version, source_digests(method)])[:8]


def _oracle_fingerprint(fingerprint: str, seeds: list[int]) -> str:
    return digest([fingerprint, seeds])[:8]


def _what_varies(method: Method, among: Sequence[Method]) -> str:
    varying = [name for name, value in method.settings().items() if any(o.settings()[name] != value for o in among)]
    return method.describe(varying)
