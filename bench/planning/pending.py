"""Which stages of a plan must still run, given what is stored."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from bench.planning.stages import Experiment, Stage, Trial
from bench.wording import counted


@dataclass(frozen=True)
class PendingStages:
    todo: list[Stage]  # each after the stages it needs
    stored: list[Stage]
    sets: Mapping[str, set[str]]  # by a stage's key, the text digests of the sets on which its logits are wanted
    keep_weights: set[str] = field(default_factory=set)  # keys of the trainings whose weights are wanted
    only_scored: set[str] = field(default_factory=set)  # keys of those that lack logits, but have their weights

    @property
    def from_the_start(self) -> list[Stage]:
        """The pending stages that cannot reuse kept weights."""
        return [stage for stage in self.todo if stage.key not in self.only_scored]

    def count(self) -> str:
        """What is to do, in words."""
        others = self.from_the_start
        if not (scorings := len(self.todo) - len(others)):
            return count_stages(others)
        scored = f"{counted(scorings, 'scoring')} from kept weights"
        return f"{count_stages(others)}, and {scored}" if others else scored


def pending(
    experiment: Experiment,
    trials: Sequence[Trial],
    is_stored: Callable[[Stage, Collection[str]], bool],
    has_weights: Callable[[Stage], bool] = lambda stage: False,
    weights_of: Collection[str] = (),
    *,
    only_rows: bool = False,
) -> PendingStages:
    """What must still run. `is_stored` is asked about a stage and the text digests of the sets wanted from it.

    `weights_of` holds the keys of the trainings whose weights are wanted. With `only_rows`, it lists just what the
    trials' own trainings make their rows from.
    """
    tests = {name: split.text_digest for name, split in experiment.data.tests.items()}
    todo: dict[str, Stage] = {}
    stored: dict[str, Stage] = {}
    sets: dict[str, set[str]] = {}
    keep_weights, only_scored = set(weights_of), set[str]()

    def want(stage: Stage, digests: Collection[str]) -> None:
        sets.setdefault(stage.key, set()).update(digests)
        if stage.key in todo:
            return
        if is_stored(stage, sets[stage.key]) and (stage.key not in keep_weights or has_weights(stage)):
            stored[stage.key] = stage
            return
        if has_weights(stage):
            only_scored.add(stage.key)
        else:
            keep_weights.update([stage.start.key] if stage.start else [])
            want_needs(stage)
        stored.pop(stage.key, None)
        todo[stage.key] = stage

    def want_needs(stage: Stage) -> None:
        own = experiment.for_work(stage.work)
        for need in stage.needs.values():
            want(need, [split.text_digest for split in (own.train, own.validation) if split])

    if experiment.hard_set_filter and not only_rows:
        parents = (split.missed_by_encoder for split in experiment.data.task.test.values())
        want(experiment.hard_set_filter, [tests[parent] for parent in parents if parent])
    for trial in trials:
        if only_rows and trial.own:
            want_needs(trial.own)
            continue
        deciding = {stage.key for stage in trial.deciding_trainings}
        for stage in trial.trainings:
            want(stage, tests.values() if stage.key in deciding else ())
    return PendingStages(list(todo.values()), list(stored.values()), sets, keep_weights, only_scored)


def count_stages(stages: Sequence[Stage]) -> str:
    trainings = sum(stage.trains for stage in stages)
    counts = {"training": trainings, "generation": len(stages) - trainings}
    return " and ".join(counted(count, noun) for noun, count in counts.items() if count) or "nothing"
