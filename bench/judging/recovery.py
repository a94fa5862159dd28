"""How much accuracy a planted cue costs the baseline, and the share of it that each method recovers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.judging.results import Options, Results
from bench.judging.stats import Difference, crossed_test, paired_test, unpaired_crossed_test
from bench.judging.summary import EntrySummary, Summary, summarise
from bench.names import BASELINE, CLEAN, PRIOR_SHIFT
from bench.store.scores import Protocol, newest_inputs
from tasks.planted import NEUTRAL, REVERSED

MISLEADING_SETS = (NEUTRAL, REVERSED)  # those on which following the cue costs accuracy
Correct = NDArray[Any]
"""Seeds by rows, of 1 and 0."""


@dataclass(frozen=True)
class Recovery:
    """(method - baseline) / (clean - baseline), in mean accuracy."""

    share: float
    interval: tuple[float, float] | None
    seeds: int


@dataclass(frozen=True)
class AtStrength:
    strength: float
    summary: Summary
    lost: dict[str, Difference]  # by test set: clean minus baseline
    recovered: dict[str, dict[str, Recovery]]  # by test set and method, where the loss is significant

    @property
    def entries(self) -> list[EntrySummary]:
        """The methods, and the control that only moves the threshold."""
        entries = (entry for entry in self.summary.entries if entry.name != BASELINE)
        return [entry for entry in entries if not entry.method.reference or entry.name == PRIOR_SHIFT]


def is_significant(lost: Difference) -> bool:
    return lost.interval[0] > 0 if lost.interval else lost.mean > 0


def loss(baseline: Correct, clean: Correct, clusters: NDArray[Any]) -> Difference:
    """Test clean minus baseline. With one seed, only the noise of the test rows can be seen."""
    lost = clean - baseline
    return crossed_test(lost, clusters) if len(lost) > 1 or lost.size < 2 else paired_test(lost[0])


def recovery(
    method: Correct, baseline: Correct, clean: Correct, clusters: NDArray[Any], *, paired: bool = True
) -> Recovery | None:
    """Return None if the loss may be 0, as a share of it could then be anything.

    The interval is Fieller's: the shares r for which the crossed test cannot tell the method from
    baseline + r (clean - baseline). So it counts the noise of the loss too.
    """
    if not is_significant(lost := loss(baseline, clean, clusters)):
        return None
    share = float(method.mean() - baseline.mean()) / lost.mean

    def excess(at: float) -> Difference:
        expected = baseline + at * (clean - baseline)
        return (
            crossed_test(method - expected, clusters) if paired else unpaired_crossed_test(method, expected, clusters)
        )

    def limits(at: float) -> tuple[float, float]:
        tested = excess(at)
        return tested.interval or (tested.mean, tested.mean)

    if not excess(share).interval:
        return Recovery(share, None, len(method))
    return Recovery(
        share, (_root(lambda at: limits(at)[0], share), _root(lambda at: limits(at)[1], share)), len(method)
    )


def _root(falling: Callable[[float], float], start: float) -> float:
    from scipy.optimize import brentq  # slow to import, and most reports do without

    step = np.copysign(0.1, falling(start))
    while falling(start + step) * step > 0:
        step *= 2
    return float(brentq(falling, start, start + step, xtol=1e-7))


@lru_cache(maxsize=1)  # the table, the conclusion and the curve all ask
def by_strength(stored: Results) -> list[AtStrength]:
    """Measure this protocol and the stored ones that differ from it in strength alone, the weakest first."""
    own = stored.protocol
    if not own.planted:
        return []
    # A method's code may have been edited since another strength ran, and one curve must not join two versions.
    inputs = newest_inputs(list(stored.methods.values()))
    code = {name: value for name, value in inputs.items() if name.startswith("code:")}
    series = (other for other in stored.store.protocols() if other.id != own.id and _series(other) == _series(own))
    others = [replace(other, inputs=other.inputs | code) for other in series]
    found = [_at_strength(results) for results in (stored, *(Results(stored.store, protocol) for protocol in others))]
    return sorted((at for at in found if at.lost), key=lambda at: at.strength)


def _series(protocol: Protocol) -> object:
    tests = {name: described["digest"] for name, described in protocol.test_sets.items()}
    return protocol.task, protocol.planted | {"strength": None}, protocol.terms | {"train_digest": None}, tests


def _at_strength(stored: Results) -> AtStrength:
    found = AtStrength(stored.protocol.planted["strength"], summarise(stored, Options()), {}, {})
    for name in MISLEADING_SETS:
        found.recovered[name] = {}
        if sides := _correct(stored, name, BASELINE, CLEAN):
            found.lost[name] = loss(sides[0], sides[1], stored.sets[name].clusters)
            for entry in found.entries if is_significant(found.lost[name]) else ():
                if recovered := _recovery_of(stored, entry.name, name):
                    found.recovered[name][entry.name] = recovered
    return found


def _recovery_of(stored: Results, method: str, test_set: str) -> Recovery | None:
    if paired := not stored.methods[method].imported:
        sides = _correct(stored, test_set, method, BASELINE, CLEAN)
    else:
        sides = _correct(stored, test_set, method) + _correct(stored, test_set, BASELINE, CLEAN)
    if len(sides) < 3:
        return None
    found = recovery(sides[0], sides[1], sides[2], stored.sets[test_set].clusters, paired=paired)
    return replace(found, interval=None) if found and stored.why_unfair(method, BASELINE, test_set) else found


def _correct(stored: Results, test_set: str, *methods: str) -> list[Correct]:
    """Stack each method's correctness on the seeds that all of them have. Empty if there are none."""
    runs = [stored.predictions(method, test_set) for method in methods]
    seeds = [seed for seed in runs[0] if all(seed in others for others in runs)]
    gold = stored.sets[test_set].gold
    return [1.0 * (np.stack([run[seed] for seed in seeds]) == gold) for run in runs] if seeds else []
