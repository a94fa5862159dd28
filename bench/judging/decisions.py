"""Turn stored logits into stored final scores, by each method's `decide`."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from bench.judging.predictions import is_right
from bench.judging.protocols import describe_protocol, save_sets, with_earlier_neutral_sets, with_encoder_subsets
from bench.names import BASELINE, CLAIM_ONLY, CLEAN, OWN
from bench.planning.entries import Entry
from bench.planning.stages import Experiment, Stage, Trial
from bench.store.formats import read_json
from bench.store.scales import BIAS_HEAD, SCALE, Scale, scale_of
from bench.store.scores import MethodRecord, ScoreStore, newest_inputs
from bench.store.stages import StageStore
from methods import BiasModel, Method, Needed, Outputs, View, hooks
from methods.base import Array
from methods.bias.base import bias_of, name_with_bias
from methods.clean import Clean
from methods.plugins import explain
from methods.registry import table_position
from tasks import InputError
from tasks.files import digest
from tasks.splits import Split


class DecisionError(Exception):
    """A method's `decide` failed. One method's fault must not cost the others their table."""


def final_scores(method: Method, own: Outputs, needed: Needed, shape: tuple[int, int]) -> Array:
    try:
        return hooks.decide(method, own, needed, shape)
    except (Exception, SystemExit) as error:
        raise DecisionError(f"failed in decide(). {explain(error)}.") from error


def scale_for(method: Method, scores: Array) -> Scale:
    """The declared scale. An oracle decides by other methods, so it declares none."""
    return "logits" if hooks.score_kind(method) == "logits" and not method.alternatives() else scale_of(scores)


def stored_outputs(stages: StageStore, trial: Trial, split: Split, sets: Collection[str]) -> tuple[Outputs, Needed]:
    """What the trial's method decides from, on one of the table's `sets`."""
    outputs = {
        role: stages.outputs(stage, split.text_digest, sets)
        for role, stage in trial.roles.items()
        if stage in trial.deciding_trainings
    }
    return outputs.pop(OWN) if trial.own else Outputs(), Needed(outputs)


class Decider:
    """Scores each trial as soon as its trainings are stored, so that a report is possible at any moment."""

    def __init__(
        self,
        experiment: Experiment,
        trials: Sequence[Trial],
        entries: Sequence[Entry],
        stages: StageStore,
        scores: ScoreStore,
        skipped: Sequence[tuple[Method, str]] = (),
    ) -> None:
        """`skipped` holds the methods that cannot run, each with the reason."""
        self.experiment, self.stages, self.scores = experiment, stages, scores
        self.entries = {entry.name: entry for entry in entries}
        self.data, self.waiting, self.hard_set_filter = experiment.data, list(trials), experiment.hard_set_filter
        self.skipped, self.first_trials = skipped, [trial for trial in trials if trial.seed == 1]
        self.sets = [split.text_digest for split in self.data.tests.values()]
        self.planned_seeds = max((trial.seed for trial in trials), default=0)
        self.protocol = describe_protocol(experiment, self.data)
        self.oracle_trials: list[Trial] = []
        self.failures: list[str] = []
        self.scored = False
        # A damaged record is about to be written again, or the report will name it.
        records = scores.records(self.protocol, skip_damaged=True)
        self.earlier = {record.name: record for record in records if not record.skipped}
        self.newest = newest_inputs(records)
        if taken := [name for name in self.entries if name in self.earlier and self.earlier[name].imported]:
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
        """Call this last, since an oracle chooses by the mean over all finished seeds."""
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
        method, seeds = trials[0].method, [trial.seed for trial in trials]
        alternatives = method.alternatives()
        settings = [_what_varies(alternative, alternatives) for alternative in alternatives]
        fingerprint, settled = self._oracle_version(trials[0].fingerprint, seeds)
        best: dict[str, Array] = {}
        chosen = {}
        for name, split in self.data.tests.items():
            try:
                scores = np.array([self._scores(alternatives, trial, split) for trial in trials])
            except DecisionError as error:
                self.failures.append(f"{method.name}{method.changes()} {error}")
                return
            # seeds x alternatives x rows
            right = np.array([[is_right(run, split, scale_for(method, run)) for run in seed] for seed in scores])
            parts = {name: (split.digest, list(range(len(split.rows))))}
            parts |= {part: (of.digest, of.positions) for part, of in self.data.subsets.items() if of.parent == name}
            for part, (part_digest, positions) in parts.items():
                winner = int(right[:, :, positions].sum(axis=(0, 2)).argmax())
                if settled.get(part) in settings:
                    winner = settings.index(settled[part])
                best[part_digest], chosen[part] = scores[:, winner][:, positions], settings[winner]
        record = replace(self._record(trials[0]), fingerprint=fingerprint, oracle=True, chosen=chosen)
        for index, trial in enumerate(trials):
            self._save(trial, record, {key: by_seed[index] for key, by_seed in best.items()})

    def _oracle_version(self, fingerprint: str, seeds: list[int]) -> tuple[str, dict[str, str]]:
        """Return the entry's fingerprint, and by test set the choices that must stay.

        Other seeds may choose otherwise, so they make another version. But a run with fewer seeds joins the stored
        version, and keeps each choice that its further seeds had a part in.
        """
        for stored in reversed(self.scores.records(self.protocol, skip_damaged=True)):
            its_seeds = list(self.scores.seed_files(self.protocol, stored)) if stored.oracle else []
            if set(its_seeds) > set(seeds) and stored.fingerprint == digest([fingerprint, its_seeds])[:8]:
                runs = self.scores.scores_by_seed(self.protocol, stored)
                further = {key for seed in runs.keys() - seeds for key in runs[seed]}
                sets = (name for name, test_set in self.protocol.test_sets.items() if test_set["digest"] in further)
                return stored.fingerprint, {name: stored.chosen.get(name, "") for name in sets}
        return digest([fingerprint, seeds])[:8], {}

    def _scores(self, methods: Sequence[Method], trial: Trial, split: Split) -> list[Array]:
        outputs = stored_outputs(self.stages, trial, split, self.sets)
        shape = len(split.rows), len(self.protocol.labels)
        return [final_scores(method, *outputs, shape) for method in methods]

    def _record(self, trial: Trial) -> MethodRecord:
        method, entry = trial.method, self.entries[trial.method.name + trial.method.changes()]
        earlier, inputs = self.earlier.get(entry.name), dict(trial.inputs)
        if earlier and method.changes() and not entry.selection:  # typing a tuned value does not undo the tuning
            entry = replace(entry, selection=earlier.selection, contaminated=earlier.contaminated)
            entry = replace(entry, group_labels=earlier.group_labels == "validation")
        if (entry.selection or method.name in (BASELINE, CLEAN)) and (baseline := self.entries.get(BASELINE)):
            inputs["baseline"] = digest(baseline.recipe)  # a tuned method is compared only with the tuned baseline
        return MethodRecord(
            name=entry.name,
            title=method.title + method.changes(),
            settings=method.settings(),
            position=table_position(method.name),
            fingerprint=trial.fingerprint,
            last_run=self.protocol.last_run,
            caveat=method.caveat,
            planned_seeds=self.planned_seeds,
            selection=entry.selection,
            contaminated=list(entry.contaminated),
            reference=isinstance(method, BiasModel | Clean),
            group_labels=hooks.group_labels(method) or ("validation" if entry.group_labels else ""),
            recipe=dict(trial.recipe_changes),
            bias_head=_bias_head(trial),
            changes={name: method.describe([name]) for name in method.changed_settings()},
            inputs=inputs,
            trains_further=self.protocol.is_repair and any(map(_trains_the_model, trial.trainings)),
        )

    def _learn_truncation(self, baseline: Trial) -> None:
        shares = read_json(self.stages.folder(baseline.trainings[-1], self.sets) / "run.json").get("truncated", {})
        splits = {"train": self.data.train, **self.data.tests}
        truncated = {name: shares[split.text_digest] for name, split in splits.items() if split.text_digest in shares}
        self.protocol = replace(self.protocol, truncated=truncated)
        if self.scored:
            self.scores.save_protocol(self.protocol)

    def _save(self, trial: Trial, record: MethodRecord, scores: dict[str, Array]) -> None:
        if not self.scored:  # only now, so that a run which finishes nothing does not displace the last table
            self._save_protocol()
            self._save_unscored()
            self.scored = True
        scores = scores | {SCALE + key: np.array(scale_for(trial.method, values)) for key, values in scores.items()}
        if record.bias_head and (dev := self.data.tests.get(self.protocol.in_distribution or "")):
            heads = self.stages.outputs(trial.roles[record.bias_head["role"]], dev.text_digest, self.sets).logits
            scores[BIAS_HEAD + dev.digest] = heads[record.bias_head["head"]].astype(np.float16)
        trainings = {
            role: self.stages.folder(stage, self.sets if stage in trial.deciding_trainings else ()).name
            for role, stage in trial.roles.items()
        }
        self.scores.save_scores(self.protocol, record, trial.seed, scores, trainings)

    def _save_unscored(self) -> None:
        """Record what is known before any score: the skipped methods, and inputs that outdate earlier entries.

        So an edited method's earlier scores leave the table even if its training fails.
        """
        for method, reason in self.skipped:
            name, position = name_with_bias(method), table_position(method.name)
            record = MethodRecord(name, method.title, {}, position, "skipped", self.protocol.last_run, skipped=reason)
            self.scores.save_record(self.protocol, record)
        for record in map(self._record, self.first_trials):
            if record.outdated_inputs(self.newest):
                self.scores.save_record(self.protocol, record)

    def _save_protocol(self) -> None:
        save_sets(self.data, self.scores)
        self.protocol = with_earlier_neutral_sets(self.protocol, self.entries, self.scores)
        self.scores.save_protocol(self.protocol)


def _trains_the_model(stage: Stage) -> bool:
    return bool(stage.schedule and stage.schedule.epochs) and not isinstance(stage.work, BiasModel)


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


def _what_varies(method: Method, among: Sequence[Method]) -> str:
    varying = [name for name, value in method.settings().items() if any(o.settings()[name] != value for o in among)]
    return method.describe(varying)
