"""Judge a paper's claims on our results, and say what differs between its experiment and ours."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

from bench.judging.results import Results
from bench.judging.stats import Difference
from bench.names import Test
from bench.report import captions
from bench.report.papers import Claim, PublishedExperiment
from bench.report.table import ORACLE_MARK
from bench.report.tables import points
from bench.store.scores import Protocol

_PAPERS_ENCODER = re.compile(r"(.*/)?bert-base(-(un)?cased)?", re.IGNORECASE)
_LEAST_SHARE_OF_ROWS = 0.5
_TERMS = {"epochs": "number of epochs", "lr": "learning rate", "batch_size": "batch size", "max_length": "token limit"}


class Verdict(StrEnum):
    HOLDS = "holds"
    FAILS = "does not hold"
    OPEN = "cannot be judged"


@dataclass(frozen=True)
class Judged:
    claim: str
    published: str
    ours: str
    verdict: Verdict
    reason: str
    leaning: Verdict  # what the verdict would be if this run had the paper's encoder, data and recipe


@dataclass(frozen=True)
class Review:
    heading: str
    judged: list[Judged]
    obstacles: list[str]  # why no claim can be judged
    differences: list[str]
    legend: str

    @property
    def counts(self) -> dict[Verdict, int]:
        counts = Counter(one.verdict for one in self.judged)
        return {verdict: counts[verdict] for verdict in Verdict}

    @property
    def tally(self) -> str:
        tally = "; ".join(f"{verdict}: {count}" for verdict, count in self.counts.items()).capitalize()
        return " ".join(filter(None, [f"{tally}.", self.obstacle, self.leanings]))

    @property
    def leanings(self) -> str:
        """What a run that cannot judge the claims shows in its own set-up."""
        counts = Counter(one.leaning for one in self.judged)
        if not self.obstacles or counts[Verdict.OPEN] == len(self.judged):
            return ""
        return (
            f"In its own set-up, it agrees with {counts[Verdict.HOLDS]} of the claims, "
            f"disagrees with {counts[Verdict.FAILS]}, and leaves {counts[Verdict.OPEN]} open."
        )

    @property
    def obstacle(self) -> str:
        return f"This run is not the paper's experiment: {'; '.join(self.obstacles)}." if self.obstacles else ""


def review(experiment: PublishedExperiment, stored: Results, test: Test) -> Review:
    obstacles = _obstacles(experiment, stored.protocol)
    legend = (
        f"Each claim is a gain in the tables of {experiment.paper.citation}, in points of accuracy. In brackets is our "
        f"95% interval from {captions.TESTS[test]}, not corrected for the number of claims. A claim holds if the "
        "interval lies above 0, and does not hold if it reaches 0 or below and stops short of the published gain."
    )
    if any(claim.published_as != claim.method for claim in experiment.claims):
        legend += f" {ORACLE_MARK} With a setting chosen on the test data."
    return Review(
        f"The {experiment.paper.title} paper's claims on {captions.heading(stored.protocol)}",
        [_judge(claim, experiment, stored, test, comparable=not obstacles) for claim in experiment.claims],
        obstacles,
        [*_size_differences(experiment, stored), *experiment.differences, *experiment.paper.differences],
        legend,
    )


def _judge(claim: Claim, experiment: PublishedExperiment, stored: Results, test: Test, *, comparable: bool) -> Judged:
    gain, ours = experiment.gain(claim), ""
    if absent := [name for name in (claim.method, claim.over) if name not in stored.methods]:
        leaning, reason = Verdict.OPEN, f"{' and '.join(absent)} did not run"
    elif claim.test_set not in stored.sets:
        leaning, reason = Verdict.OPEN, f"this run has no {claim.test_set} set"
    elif sides := stored.correct(claim.method, claim.over, claim.test_set, test):
        difference = stored.difference(claim.method, claim.over, claim.test_set, test)
        assert difference
        leaning, reason = _weigh(difference, gain, seeds=min(map(len, sides)))
        ours = points(difference.mean)
        if difference.interval:
            ours += " [{}, {}]".format(*map(points, difference.interval))
        if any(stored.has_seen(name, claim.test_set) for name in (claim.method, claim.over)):
            reason = "tuning saw this test set"
        if leaning is Verdict.HOLDS and stored.is_hard(claim.test_set):
            reason += ", on a circular set"
        if claim.published_as != claim.method and (
            oracle := stored.difference(claim.published_as, claim.over, claim.test_set, test)
        ):
            ours += f", oracle{ORACLE_MARK} {points(oracle.mean)}"
    else:
        leaning, reason = Verdict.OPEN, "the two have no seed in common"
    return Judged(
        claim=f"{claim.method} beats {claim.over} on {claim.test_set}",
        published=points(gain, 2) + (ORACLE_MARK if claim.published_as != claim.method else ""),
        ours=ours,
        verdict=leaning if comparable else Verdict.OPEN,
        reason=reason if comparable or leaning is Verdict.OPEN else f"another set-up, in which {reason}",
        leaning=leaning,
    )


def _weigh(difference: Difference, published_gain: float, seeds: int) -> tuple[Verdict, str]:
    if seeds < captions.FEWEST_SEEDS:
        return Verdict.OPEN, f"a verdict takes {captions.FEWEST_SEEDS} seeds"
    if not difference.interval:
        return Verdict.OPEN, "nothing varies, so there is no interval"
    low, high = difference.interval
    if low > 0:
        return Verdict.HOLDS, "it gains" + (", but less than published" if high < published_gain else "")
    if high < 0:
        return Verdict.FAILS, "it loses"
    if high < published_gain:
        return Verdict.FAILS, "no gain shows, and the published one is ruled out"
    return Verdict.OPEN, "the interval holds both 0 and the published gain"


def _obstacles(experiment: PublishedExperiment, protocol: Protocol) -> list[str]:
    found, terms = [], protocol.terms
    if protocol.synthetic:
        found.append("its data is synthetic")
    if not _PAPERS_ENCODER.fullmatch(protocol.encoder):
        found.append(f"its encoder is {protocol.encoder}, not BERT-base")
    if protocol.train_rows < _LEAST_SHARE_OF_ROWS * (whole := experiment.train_rows or protocol.available_train_rows):
        found.append(f"it trains on {protocol.train_rows:,} rows, not {whole:,}")
    for term, value in experiment.recipe.items():
        if terms[term] != value:
            found.append(f"its {_TERMS[term]} is {terms[term]:g}, not {value:g}")
    if experiment.recipe and terms["head_lr"] != terms["lr"]:
        found.append("its heads have a learning rate of their own")
    return found


def _size_differences(experiment: PublishedExperiment, stored: Results) -> list[str]:
    protocol, found = stored.protocol, []
    if experiment.train_rows not in (None, protocol.train_rows):
        found.append(f"{captions.training_rows(protocol)}. The paper's training set has {experiment.train_rows:,}.")
    for name, theirs in experiment.test_rows.items():
        if name in stored.sets and (ours := len(stored.sets[name].gold)) != theirs:
            found.append(f"{name} has {ours:,} rows here, and {theirs:,} in the paper.")
    return found
