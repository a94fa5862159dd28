"""Judge a paper's claims on our results, and say what differs between its experiment and ours."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from bench.judging.leads import Leads
from bench.judging.metrics import TITLES
from bench.judging.results import Options, Results
from bench.judging.stats import FEWEST_SEEDS
from bench.names import Metric, Test
from bench.report import captions
from bench.report.papers.published import Claim, PublishedExperiment
from bench.report.table import Mark
from bench.report.tables import interval, points

_LEAST_SHARE_OF_ROWS = 0.5
_TERMS = {"epochs": "number of epochs", "lr": "learning rate", "batch_size": "batch size", "max_length": "token limit"}
_TERMS |= {"warmup": "warm-up", "weight_decay": "weight decay"}
_STAND_INS = {"crossaug": "crossaug-rules"}  # another method, so its figure is shown and not judged
_VERDICT_RULE = (
    "A claim holds if the interval lies above 0, and does not hold if it reaches 0 or below and stops short of the "
    "published gain."
)
_DIRECTION_RULE = (
    "A claim holds in direction if the interval lies above 0, and goes the other way if it lies below. "
    "Neither reproduces or refutes the paper."
)


class Verdict(StrEnum):
    """A judgement in the paper's own set-up. A member's name is its style on the page."""

    HOLDS = "holds"
    FAILS = "does not hold"
    OPEN = "cannot be judged"


class Direction(StrEnum):
    """A judgement in another set-up, where only the sign of a gain can be compared."""

    HOLDS = "holds in direction"
    FAILS = "goes the other way"
    OPEN = "no clear direction"
    NONE = "not tested"


@dataclass(frozen=True)
class Judged:
    of: Claim
    published: str
    ours: str
    verdict: Verdict | Direction
    reason: str

    @property
    def claim(self) -> str:
        return f"{self.of.method} beats {self.of.over} on {self.of.test_set}"

    @property
    def sentence(self) -> str:
        figures = f"published {self.published}, here {self.ours}"
        return f"The claim that {self.claim} ({figures}): {self.verdict}; {self.reason}."


@dataclass(frozen=True)
class Review:
    heading: str
    judged: list[Judged]
    obstacles: list[str]  # why this is not the paper's experiment
    differences: list[str]
    legend: str

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(judged.verdict for judged in self.judged)
        return {verdict: counts[verdict] for verdict in (Direction if self.obstacles else Verdict)}

    @property
    def tally(self) -> str:
        tally = "; ".join(f"{verdict}: {count}" for verdict, count in self.counts.items()).capitalize()
        settled = [Direction.HOLDS, Direction.FAILS] if self.obstacles else [Verdict.HOLDS, Verdict.FAILS]
        return " ".join(filter(None, [self.obstacle, self.leanings, f"{tally}.", *map(self._named, settled)]))

    @property
    def leanings(self) -> str:
        return "It shows only whether a gain has the same direction in this set-up." if self.obstacles else ""

    @property
    def obstacle(self) -> str:
        return f"This run is not the paper's experiment: {'; '.join(self.obstacles)}." if self.obstacles else ""

    def _named(self, verdict: str) -> str:
        sets: dict[str, list[str]] = {}
        for claim in (judged.of for judged in self.judged if judged.verdict == verdict):
            sets.setdefault(f"{claim.method} over {claim.over}", []).append(claim.test_set)
        named = "; ".join(f"{pair} on {', '.join(names)}" for pair, names in sets.items())
        return named and f"What {verdict}: {named}."


def review(experiment: PublishedExperiment, stored: Results, test: Test) -> Review:
    obstacles = obstacles_to(experiment, stored)
    legend = (
        f"Each claim is a gain in the tables of {experiment.paper.citation}, in points of {TITLES[experiment.metric]}. "
        f"In brackets is our 95% interval from {captions.TESTS[test]}, not corrected for the number of claims. "
        + (_DIRECTION_RULE if obstacles else _VERDICT_RULE)
    )
    if any(claim.published_as != claim.method for claim in experiment.claims):
        legend += f" {Mark.ORACLE} With a setting chosen on the test data."
    return Review(
        f"The {experiment.paper.title} paper's claims on {captions.heading(stored.protocol)}",
        [_judge(claim, experiment, stored, test, comparable=not obstacles) for claim in experiment.claims],
        obstacles,
        [*_size_differences(experiment, stored), *experiment.differences, *experiment.paper.differences],
        legend,
    )


def _judge(claim: Claim, experiment: PublishedExperiment, stored: Results, test: Test, *, comparable: bool) -> Judged:
    gain, metric, on = experiment.gain(claim), experiment.metric, claim.test_set
    ours, theirs = (name if name in stored.methods else _STAND_INS.get(name, name) for name in claim.methods)
    difference = None
    if on in stored.sets and {ours, theirs} <= stored.methods.keys():
        difference = stored.difference(ours, theirs, on, test, metric)
    figure = f"{points(difference.mean)} {interval(difference)}".strip() if difference else ""
    if figure and (ours, theirs) != claim.methods:
        figure += f", with {' and '.join(name for name in (ours, theirs) if name not in claim.methods)}"
    if figure and claim.published_as != claim.method and claim.published_as in stored.methods:
        oracle = stored.difference(claim.published_as, theirs, on, test, metric)
        figure += f", oracle{Mark.ORACLE} {points(oracle.mean)}" if oracle else ""

    verdict: Verdict | Direction = Verdict.OPEN if comparable else Direction.NONE
    if not (reason := _why_untested(claim, stored, test, metric)):
        assert difference and difference.interval
        verdict, reason = _weigh(*difference.interval, gain) if comparable else _direction(*difference.interval)
        if verdict in (Verdict.HOLDS, Direction.HOLDS):
            reason = ", ".join([reason, *_doubts(claim, stored, test, metric)])
    published = points(gain, 2) + (Mark.ORACLE if claim.published_as != claim.method else "")
    return Judged(claim, published, figure, verdict, reason)


def _why_untested(claim: Claim, stored: Results, test: Test, metric: Metric) -> str:
    """Give the reason, or nothing if the difference has an interval that can be trusted."""
    if absent := [name for name in claim.methods if name not in stored.methods]:
        return f"{' and '.join(absent)} did not run"
    if claim.test_set not in stored.sets:
        return f"this run has no {claim.test_set} set"
    if stored.protocol.synthetic:
        return "the data is synthetic"
    if not (sides := stored.sides(*claim.methods, claim.test_set, test, metric)):
        return "the two have no seed in common"
    if unfair := stored.why_unfair(*claim.methods, claim.test_set):
        return unfair
    if idle := [name for name in claim.methods if stored.has_idle_head(name)]:
        return f"the bias head of {' and of '.join(idle)} has learned nothing"
    if min(map(len, sides)) < FEWEST_SEEDS:
        return f"a verdict takes {FEWEST_SEEDS} seeds"
    if stored.has_too_few_rows(claim.test_set, test, metric):
        return "a group has too few rows"
    difference = stored.difference(*claim.methods, claim.test_set, test, metric)
    return "" if difference and difference.interval else "nothing varies, so there is no interval"


def _weigh(low: float, high: float, published_gain: float) -> tuple[Verdict, str]:
    if low > 0:
        return Verdict.HOLDS, "it gains" + (", but less than published" if high < published_gain else "")
    if high < 0:
        return Verdict.FAILS, "it loses"
    if high < published_gain:
        return Verdict.FAILS, "no gain shows, and the published one is ruled out"
    return Verdict.OPEN, "the interval includes both 0 and the published gain"


def _direction(low: float, high: float) -> tuple[Direction, str]:
    """The published gain's size says nothing about another set-up."""
    if low > 0:
        return Direction.HOLDS, "it gains in this set-up"
    if high < 0:
        return Direction.FAILS, "it loses in this set-up"
    return Direction.OPEN, "the interval includes 0"


def _doubts(claim: Claim, stored: Results, test: Test, metric: Metric) -> Iterator[str]:
    """What a gain may owe to other things than the method's debiasing."""
    if stored.kind(claim.test_set) == "hard":
        yield "on a hard set"
    if collapsed := [name for name in claim.methods if stored.collapses(name)]:
        yield f"with a collapsed run of {' and '.join(collapsed)}"
    lead = Leads(stored, claim.test_set, Options(claim.over, test, metric=metric)).of(claim.method)
    if lead and lead.interval and lead.interval[0] <= 0:
        yield f"but not significantly more than a moved threshold (lead {points(lead.mean)})"


def obstacles_to(experiment: PublishedExperiment, stored: Results) -> list[str]:
    protocol, found, terms = stored.protocol, list(experiment.obstacles), stored.protocol.terms
    if protocol.synthetic:
        found.append("its data is synthetic")
    if not protocol.is_bert_base:
        found.append(f"its encoder is {protocol.encoder}, not BERT-base")
    if protocol.train_rows < _LEAST_SHARE_OF_ROWS * (whole := experiment.train_rows or protocol.available_train_rows):
        found.append(f"it trains on {protocol.train_rows:,} rows, not {whole:,}")
    if terms["lora"]:
        found.append("it trains LoRA adapters, not the whole encoder")
    if terms["bias_head"] == "tokens":
        found.append("its bias heads read token states, not the pooled vector")
    if not experiment.recipe:
        return found
    for term, value in ({"warmup": 0, "weight_decay": 0} | experiment.recipe).items():
        if terms[term] != value:
            found.append(f"its {_TERMS[term]} is {terms[term]:g}, not {value:g}")
    if terms["head_lr"] != terms["lr"]:
        found.append("its heads have a learning rate of their own")
    if terms["select"] == "best-epoch":
        found.append("it keeps the best epoch, not the last")
    compared = {method for method, _ in experiment.figures} | {claim.method for claim in experiment.claims}
    if tuned := [name for name, entry in stored.methods.items() if name in compared and entry.recipe]:
        found.append(f"it has a tuned rate or number of epochs for {', '.join(tuned)}")
    return found


def _size_differences(experiment: PublishedExperiment, stored: Results) -> list[str]:
    protocol, found = stored.protocol, []
    if experiment.train_rows not in (None, protocol.train_rows):
        found.append(f"{captions.training_rows(protocol)}. The paper's training set has {experiment.train_rows:,}.")
    for name, theirs in experiment.test_rows.items():
        if name in stored.sets and (ours := len(stored.sets[name].gold)) != theirs:
            found.append(f"{name} has {ours:,} rows here, and {theirs:,} in the paper.")
    return found
