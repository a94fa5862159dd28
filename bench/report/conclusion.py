"""The findings in three to five plain sentences."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import median

from bench.judging.findings import Findings, gain, is_above_majority, is_clear, losers, winners
from bench.judging.stats import FEWEST_ROWS, FEWEST_SEEDS
from bench.judging.summary import Measure, Summary
from bench.names import BASELINE, CLEAN, PRIOR_SHIFT
from bench.report.captions import span
from bench.report.tables import percent, points
from bench.wording import listed

_NAMED = 3  # at most, in one list
_NO_FAIR_SET = "no test set here shows fairly whether a shortcut is gone: add a challenge set, or use --plant"
_PLAIN = ("accuracy", "worst_group")  # metrics that a sentence need not name
_SMALLEST_LOSS = 0.005  # that is worth a warning although it is not significant


def conclude(summary: Summary, name: Callable[[str], str] | None = None) -> list[str]:
    """`name` says what to call a method. By default, its title."""
    return list(filter(None, _Writer(Findings(summary), name or summary.title).sentences()))


class _Writer:
    def __init__(self, findings: Findings, name: Callable[[str], str]) -> None:
        self.findings, self.name = findings, name
        self.summary = summary = findings.summary
        self.baseline, against = name(self.summary.options.against), self.summary.options.against
        self.targets = [target.measure for target in findings.targets]
        self.methods = [entry.name for entry in summary.methods if not entry.method.oracle and entry.name != against]
        self.seeds_of = {name: {measure.compared_seeds(name) for measure in self.targets} for name in self.methods}
        self.seeds = {count for counts in self.seeds_of.values() for count in counts if count}
        self.metric = "accuracy" if self.summary.options.metric in _PLAIN else self.summary.metric_title
        basis = findings.cost.summary.options.against if findings.cost else against
        self._cost_place = findings.cost.test_set if findings.cost else ""
        self._cost_place += "" if basis == against else f" against {name(basis)}"

    def sentences(self) -> list[str]:
        if not self.seeds:
            return self._nothing_compared()
        if not self.findings.ranked:
            return [self._no_winner(), self._range(), self._cost(self.methods), self._limits()]
        return [self._advice(), self._gains(), self._controls(), self._cost(self.findings.ranked), self._limits()]

    def _nothing_compared(self) -> list[str]:
        against = self.summary.options.against
        results = {_place(measure): measure.results for measure in (self.findings.cost, *self.targets) if measure}
        if scores := [f"{percent(own[against].mean)} on {place}" for place, own in results.items() if against in own]:
            return [
                f"No method has results to compare with {self.baseline}, so none can be recommended.",
                f"In {self.metric}, {self.baseline} scores {listed(scores, most=_NAMED + 1)}.",
                "To compare some, add them to --methods.",
            ]
        return [
            f"The baseline, {self.baseline}, has no results yet.",
            "So no method is compared with it, and none can be recommended.",
            "Repeat the run command to finish it, or choose another baseline with report --against.",
        ]

    def _no_winner(self) -> str:
        if max(self.seeds) < FEWEST_SEEDS:
            return f"With {span(self.seeds, 'seed')}, no method can be shown to beat {self.baseline}."
        tested = [measure for measure in self.targets if measure.family]
        places = listed([_place(measure) for measure in tested or self.targets], "or", _NAMED + 1)
        if not tested:
            return f"No method could be tested on {places}, so none can be recommended."
        return f"No method is significantly better than {self.baseline} on {places}, so none is recommended."

    def _range(self) -> str:
        parts: list[str] = []
        for measure in self.targets:
            if gains := [found for method in self.methods if (found := gain(measure, method)) is not None]:
                ends = dict.fromkeys(map(points, (min(gains), max(gains))))
                parts.append(f"{' to '.join(ends)}{'' if parts else ' points'} on {_place(measure)}")
        return f"In {self.metric}, the differences from {self.baseline} are {listed(parts, most=_NAMED)}."

    def _advice(self) -> str:
        findings = self.findings
        if not findings.is_fair:
            return f"No method is recommended, as {_NO_FAIR_SET}."
        if not findings.confirmed:
            return f"No method is shown to do more than move the threshold of {self.baseline}, so none is recommended."
        leader, *others = findings.confirmed
        won = [target.measure for target in findings.targets if leader in target.confirmed]
        gains = [f"{percent(gain(measure, leader))} on {_place(measure)}" for measure in won]
        unit = "points" if self.summary.options.metric in _PLAIN else f"points of {self.metric}"
        gains[0] = gains[0].replace(" on ", f" {unit} over {self.baseline} on ", 1)
        losses = self._losses(leader)
        opening = f"If {_place(won[0])} matters most, use" if losses else "Use"
        sentence = f"{opening} {self.name(leader)}: it gains {listed(gains, most=_NAMED)}"
        sentence += f", but {listed(losses, most=_NAMED)}" if losses else self._without_loss(leader)
        parts = [sentence, *self._rivals(leader, others)]
        if low := [_place(measure) for measure in won if not is_above_majority(measure, leader)]:
            parts.append(f"on {listed(low, most=_NAMED)}, always giving the majority class still does as well")
        return f"{'; '.join(parts)}."

    def _losses(self, method: str) -> list[str]:
        lost, cost = [measure for measure in self.targets if method in losers(measure)], self.findings.cost
        losses = [f"loses {percent(-(gain(measure, method) or 0))} on {_place(measure)}" for measure in lost]
        if cost and (found := gain(cost, method)) and (method in losers(cost) or found < -_SMALLEST_LOSS):
            verb = "loses" if is_clear(cost, method) else "may lose"
            losses.insert(0, f"{verb} {percent(-found)} on {self._cost_place}")
        return losses

    def _without_loss(self, method: str) -> str:
        """How the advice goes on for a method that shows none."""
        if not (cost := self.findings.cost):
            return ""
        if method not in cost.family or (found := gain(cost, method)) is None:
            return f", but its cost on {cost.test_set} could not be tested"
        if not is_clear(cost, method):
            return f", at no clear cost on {self._cost_place} ({points(found)})"
        if cost.summary.options.against == CLEAN:
            return f", but it still uses the cue, as it gains {percent(found)} on {self._cost_place}"
        return f", and it also gains {percent(found)} on {self._cost_place}"

    def _rivals(self, leader: str, others: Sequence[str]) -> Iterator[str]:
        compared = self.findings.against(leader)
        if equals := [name for name in others if not any(name in losers(measure) for measure in compared)]:
            yield f"{self._names(equals)} may be as good, as no test puts {self.name(leader)} ahead"
        for measure in compared[: len(self.targets)]:
            if ahead := [name for name in winners(measure) if name in self.methods]:
                yield f"on {_place(measure)}, {self.name(leader)} is behind {self._names(ahead)}"
                return

    def _gains(self) -> str:
        parts: list[str] = []
        for target in (target for target in self.findings.targets if target.winners):
            count, place = len(target.winners), _place(target.measure)
            gains = [f"{self.name(name)} {points(gain(target.measure, name) or 0)}" for name in target.winners]
            named = f" ({listed(gains, most=_NAMED - 1)})" if len(parts) < _NAMED else ""
            verb = f" {'method is' if count == 1 else 'methods are'} significantly better than {self.baseline}"
            parts.append(f"{count}{'' if parts else verb} on {place}{named}")
        if without := [_place(measure) for measure in self.targets if measure.family and not winners(measure)]:
            parts.append(f"none on {listed(without, 'or', _NAMED)}")
        return f"{listed(parts)}."

    def _cost(self, methods: Sequence[str]) -> str:
        if not (cost := self.findings.cost):
            return "The cost in distribution is not known, as no test set is drawn like the training rows."
        gains = {name: found for name in methods if (found := gain(cost, name)) is not None}
        if not gains or cost in self.targets:
            return ""
        worst_first = sorted(gains, key=gains.__getitem__)
        clear = [name for name in worst_first if name in losers(cost)]
        possible = [name for name in worst_first if name not in clear and gains[name] < -_SMALLEST_LOSS]
        seen = [name for name in gains if name not in possible and cost.results[name].has_seen]
        free = [name for name in gains if name not in clear + possible + seen]
        kinds = {"a clear loss": clear, "a possible loss": possible, "no clear loss": free, "no fair figure": seen}
        parts = [f"{kind} for {self._with_gains(cost, names)}" for kind, names in kinds.items() if names]
        aside = ", which is like the training data" if self._cost_place == cost.test_set else ""
        return f"On {self._cost_place}{aside}, there is {'; '.join(parts)}."

    def _controls(self) -> str:
        findings = self.findings
        kinds = {
            PRIOR_SHIFT: f"against prior-shift ({self.name(BASELINE)} with a moved threshold)",
            "auroc": "in AUROC",
        }
        parts: list[str] = []
        for kind, words in kinds.items():
            if kept := [passed for target in findings.targets for passed in target.controls.get(kind, {}).values()]:
                verb = "" if parts else "remains " if sum(kept) == 1 else "remain "
                parts.append(f"{sum(kept)} of {len(kept)} {verb}{words}")
        if not parts:
            if self.summary.options.metric == "auroc":
                return "AUROC does not depend on the threshold, so moving one cannot explain these gains."
            return "These results do not allow a check of whether only the threshold has moved."
        sentence, confirmed = f"Of these gains, {', and '.join(parts)}", findings.confirmed
        others = [name for name in findings.ranked if name not in confirmed]
        if confirmed:
            sentence += f"; {self._names(confirmed)} {'passes' if len(confirmed) == 1 else 'pass'} these controls"
        if doubtful := [name for name in others if any(name in target.failed for target in findings.targets)]:
            sentence += f"{', while' if confirmed else ';'} {self._names(doubtful)} may only have moved the threshold"
        if unchecked := [name for name in others if name not in doubtful]:
            needs = f"scores, and {FEWEST_ROWS} test rows of two labels or more"
            sentence += f"; {self._names(unchecked)} could not be tested in AUROC, which takes {needs}"
        return f"{sentence}."

    def _limits(self) -> str:
        findings, stored = self.findings, self.summary.stored
        parts = [self._power()]
        few = [name for name, counts in self.seeds_of.items() if max(counts) < FEWEST_SEEDS and any(counts)]
        if few and max(self.seeds) >= FEWEST_SEEDS:
            parts.append(f"{self._names(few)} cannot be judged with fewer than {FEWEST_SEEDS} seeds")
        untested = [_place(measure) for measure in self.targets if not measure.family]
        if 0 < len(untested) < len(self.targets):
            parts.append(f"nothing could be tested on {listed(untested, 'or', _NAMED)}")
        if stored.collapses(self.summary.options.against):
            parts.append(f"{self.baseline} itself collapsed to one label, so a gain over it says little")
        if collapsed := [name for name in self.methods if stored.collapses(name)]:
            parts.append(f"{self._names(collapsed)} collapsed to one label and cannot win")
        if idle := [name for name in self.methods if stored.has_idle_head(name)]:
            parts.append(f"the bias head of {self._names(idle)} has learned nothing")
        if findings.hard_sets:
            parts.append(f"hard sets favour some methods{' and are not counted' if findings.is_fair else ''}")
        if not (findings.is_fair or findings.ranked):  # or else the advice has said so
            parts.append(_NO_FAIR_SET)
        return f"{'; '.join(parts)}."

    def _power(self) -> str:
        """What so many seeds cannot tell."""
        if max(self.seeds) < FEWEST_SEEDS:
            return f"Chance alone could give such differences: a verdict takes {FEWEST_SEEDS} seeds, and 5 are better"
        entries = (
            " and these test rows" if self.summary.options.test == "crossed" else ", and taking the test rows as fixed"
        )
        for measure in self.targets:
            differences = filter(None, (measure.results[name].difference for name in measure.family))
            if sizes := [size for difference in differences if (size := difference.detectable)]:
                return (
                    f"With {span(self.seeds, 'seed')}{entries}, a true gain under {percent(median(sizes))} points on "
                    f"{_place(measure)} would often be missed"
                )
        return "The notes below the table say what is not tested"

    def _names(self, methods: Iterable[str]) -> str:
        return listed(list(map(self.name, methods)), most=_NAMED)

    def _with_gains(self, measure: Measure, methods: Sequence[str]) -> str:
        return listed([f"{self.name(name)} ({points(gain(measure, name) or 0)})" for name in methods], most=_NAMED - 1)


def _place(measure: Measure) -> str:
    return f"the worst group of {measure.test_set}" if measure.metric == "worst_group" else measure.test_set
