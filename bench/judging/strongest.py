"""Which of a task's protocols `--protocol strongest` means."""

from collections.abc import Sequence
from statistics import fmean

from bench.judging.predictions import is_right
from bench.names import BASELINE
from bench.store.scores import Protocol, ScoreStore


def strongest_protocol(store: ScoreStore, protocols: Sequence[Protocol]) -> Protocol:
    """The strongest complete one on the data of the first, which is the one last run. If none is complete, the first.

    Complete means that it has every row and seed that any of them planned. Strong means the baseline's accuracy in
    distribution, which no comparison of methods has a part in.
    """
    alike = [one for one in protocols if _has_same_data(one, protocols[0])]
    if len(alike) == 1:
        return protocols[0]
    finished: dict[str, dict[str, int]] = {}
    planned: dict[str, int] = {}
    for protocol in alike:
        for row in (row for row in store.methods(protocol) if not row.imported):
            seeds = finished.setdefault(protocol.id, {})[row.name] = len(store.seed_files(protocol, row))
            planned[row.name] = max(planned.get(row.name, 0), row.planned_seeds, seeds)
    complete = [one for one in alike if finished.get(one.id) == planned]
    return max(complete, key=lambda one: _baseline_accuracy(store, one), default=protocols[0])


def _has_same_data(one: Protocol, other: Protocol) -> bool:
    """Or samples of the same. Results on an earlier version of a user's file must not displace those on today's."""

    def source(protocol: Protocol) -> tuple[object, ...]:
        return protocol.labels, protocol.train_origin, protocol.available_train_rows, [*protocol.test_sets]

    def whole_sets(protocol: Protocol) -> list[str]:
        return [one["digest"] for one in protocol.test_sets.values() if one["kind"] != "hard"]

    same_training = one.train_rows != other.train_rows or one.terms.get("train_digest") == other.terms.get(
        "train_digest"
    )
    same_tests = one.max_test != other.max_test or whole_sets(one) == whole_sets(other)
    return source(one) == source(other) and same_training and same_tests


def _baseline_accuracy(store: ScoreStore, protocol: Protocol) -> float:
    baseline = next((row for row in store.methods(protocol) if row.name == BASELINE), None)
    if not (baseline and protocol.in_distribution):
        return 0
    gold = store.gold_set(protocol.test_sets[protocol.in_distribution]["digest"], protocol.coarse_rule)
    runs = store.scores_by_seed(protocol, baseline).values()
    return fmean([is_right(gold.pick(one), gold).mean() for one in runs if gold.is_scored_in(one)] or [0])
