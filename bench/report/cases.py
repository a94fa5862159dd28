"""Rows on which two methods disagree, with the scores behind each answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from bench.judging.results import Results
from bench.judging.summary import Summary
from bench.names import BASELINE, CLAIM_ONLY, OWN
from bench.report.captions import coarse_scoring
from bench.store.scores import Indices
from bench.store.texts import stored_texts

_MOST_SETS = 3
_MOST_LABELS = 4


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    start: float  # its ends, as shares of the chart's width
    end: float


@dataclass(frozen=True)
class Case:
    test_set: str
    id: str
    seed: int
    claim: str
    evidence: str
    gold: str
    answer: str
    baseline_answer: str
    charts: dict[str, list[Bar]]
    gold_members: list[str]  # the training labels that the gold label stands for
    scoring: str  # how the bars became the answer, if the test set has coarser labels


def flipped_rows(ours: NDArray[Any], theirs: NDArray[Any]) -> tuple[Indices, Indices]:
    """Find the rows gained and the rows lost, the steadiest first, in two seeds x rows matrices of correctness.

    A row has flipped if the shares of the seeds that get it right differ by more than a half.
    """
    change = (ours.mean(axis=0) - theirs.mean(axis=0)).round(9)
    order = np.argsort(-abs(change), kind="stable")
    return order[change[order] > 0.5], order[change[order] < -0.5]


def disagreements(summary: Summary) -> dict[str, list[Case]]:
    """Pick a row gained and a row lost for each method's title, on the first test sets whose texts are cached."""
    stored, against = summary.stored, summary.options.against
    found: dict[str, list[Case]] = {}
    for test_set in [name for name, gold in stored.sets.items() if not gold.is_subset][:_MOST_SETS]:
        if not (texts := stored_texts(stored.sets[test_set])):
            continue
        for entry in summary.methods:
            if sides := stored.sides(entry.name, against, test_set, "paired"):
                for position in (int(rows[0]) for rows in flipped_rows(*sides) if len(rows)):
                    if case := _case(stored, entry.name, against, test_set, position, texts[position]):
                        found.setdefault(entry.method.title, []).append(case)
    return found


def _case(
    stored: Results, method: str, against: str, test_set: str, position: int, text: tuple[str, str]
) -> Case | None:
    """Describe the row under the first seed that shows the flip."""
    gold_set, labels = stored.sets[test_set], stored.protocol.labels
    gold = gold_set.gold[position]
    ours, theirs = (
        {seed: predicted[position] for seed, predicted in stored.predictions(name, test_set).items()}
        for name in (method, against)
    )
    gained = np.mean([*ours.values()] == gold) > 0.5
    seeds = [seed for seed in ours if seed in theirs and (ours[seed] == gold, theirs[seed] != gold) == (gained, gained)]
    if not seeds:
        return None
    seed = seeds[0]
    answers = [gold, ours[seed], theirs[seed]]
    members = [gold_set.coarse.members(label) if gold_set.coarse else [label] for label in answers]
    shown = range(len(labels)) if len(labels) <= _MOST_LABELS else sorted(set().union(*members))
    charts = {
        title: _bars({labels[label]: float(values[label]) for label in shown})
        for title, values in _scores(stored, method, test_set, position, seed).items()
    }
    gold_name, answer, baseline_answer = (stored.labels(test_set)[label] for label in answers)
    gold_members, scoring = [labels[label] for label in members[0]], coarse_scoring(stored, [test_set])
    return Case(
        test_set, gold_set.ids[position], seed, *text, gold_name, answer, baseline_answer, charts, gold_members, scoring
    )


def _scores(stored: Results, method: str, test_set: str, position: int, seed: int) -> dict[str, NDArray[Any]]:
    """The method's own pair and bias heads where it has them, and else the baseline's and its bias model's scores."""
    own = stored.store.trainings(stored.protocol, stored.methods[method], seed).get(OWN)
    heads = own.logits(stored.sets[test_set]) if own else {}
    charts = {}
    main = "Main" if stored.protocol.single_text else "Pair"
    for head, title, stand_in in (("pair", main, BASELINE), _bias_side(stored, method)):
        if head in heads:
            charts[f"{title} head"] = softmax(heads[head][position].astype(float))
        elif (logits := stored.scores(stand_in, test_set).get(seed)) is not None:
            named = f" ({stored.title(stand_in)})" if head != "claim" else ""
            charts[f"{title} model{named}"] = softmax(logits[position])
    return charts | {"Final score": np.nan_to_num(stored.scores(method, test_set)[seed][position])}


def _bias_side(stored: Results, method: str) -> tuple[str, str, str]:
    """The head, its title, and the reference entry that shows the same bias model alone."""
    bias = stored.methods[method].settings.get("bias")
    if not isinstance(bias, str) or bias == "claim":
        return "claim", "Claim-only", CLAIM_ONLY
    name, _, argument = bias.partition(":")
    alone = (
        entry.name
        for entry in stored.methods.values()
        if entry.method == f"{name}-only" and (argument in map(str, entry.settings.values()) or not argument)
    )
    return "bias", "Bias", next(alone, "")


def _bars(values: dict[str, float]) -> list[Bar]:
    """Each runs from 0 to its value, on a scale at least 1 long."""
    low = min(0, *values.values())
    reach = max(max(0, *values.values()) - low, 1)
    ends = {label: sorted((end - low) / reach for end in (0, value)) for label, value in values.items()}
    return [Bar(label, value, *ends[label]) for label, value in values.items()]
