"""Which of a task's protocols `--protocol strongest` means."""

from collections.abc import Sequence
from statistics import fmean

from bench.judging.predictions import is_right
from bench.names import BASELINE
from bench.store.scores import Protocol, ScoreStore


def strongest_protocol(store: ScoreStore, protocols: Sequence[Protocol]) -> Protocol:
    """The strongest complete one on the data of the first, which is the one last run. If none is complete, the first.

    Complete means that it has every entry and seed that any of them planned. Strong means the baseline's accuracy in
    distribution, which no comparison of methods has a part in.
    """
    alike = [protocol for protocol in protocols if _has_same_data(protocol, protocols[0])]
    if len(alike) == 1:
        return protocols[0]
    finished: dict[str, dict[str, int]] = {}
    planned: dict[str, int] = {}
    for protocol in alike:
        for entry in (entry for entry in store.methods(protocol) if not entry.imported):
            seeds = finished.setdefault(protocol.id, {})[entry.name] = len(store.seed_files(protocol, entry))
            planned[entry.name] = max(planned.get(entry.name, 0), entry.planned_seeds, seeds)
    complete = [protocol for protocol in alike if finished.get(protocol.id) == planned]
    return max(complete, key=lambda protocol: _baseline_accuracy(store, protocol), default=protocols[0])


def _has_same_data(first: Protocol, other: Protocol) -> bool:
    """Samples of the same data count too. Results on an earlier version of a file must not displace today's."""

    def source(protocol: Protocol) -> tuple[object, ...]:
        names = [name for name, described in protocol.test_sets.items() if described["kind"] != "neutral"]
        return protocol.labels, protocol.train_origin, protocol.available_train_rows, names

    def whole_sets(protocol: Protocol) -> list[str]:
        sets = protocol.test_sets.values()
        return [described["digest"] for described in sets if described["kind"] not in ("hard", "neutral")]

    same_training = first.train_rows != other.train_rows or first.terms.get("train_digest") == other.terms.get(
        "train_digest"
    )
    same_tests = first.max_test != other.max_test or whole_sets(first) == whole_sets(other)
    return source(first) == source(other) and same_training and same_tests


def _baseline_accuracy(store: ScoreStore, protocol: Protocol) -> float:
    baseline = next((entry for entry in store.methods(protocol) if entry.name == BASELINE), None)
    if not (baseline and protocol.in_distribution):
        return 0
    gold = store.gold_set(protocol.test_sets[protocol.in_distribution]["digest"], protocol.coarse_rule)
    runs = store.scores_by_seed(protocol, baseline).values()
    return fmean([is_right(gold.pick(run), gold).mean() for run in runs if gold.is_scored_in(run)] or [0])
