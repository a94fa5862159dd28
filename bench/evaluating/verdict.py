"""Say in plain words whether a model shows signs of a shortcut, and which of two models is ahead."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bench.evaluating.measures import Evaluated, Part, Tested
from bench.judging.stats import FEWEST_ROWS, LEVEL, Difference, holm
from bench.report.tables import percent, points
from bench.wording import listed
from tasks import Task
from tasks.linear import Array
from tasks.spec import LABEL_COLUMN
from tasks.words import name_key

_SMALLEST_GAP = 0.02  # that counts as a sign, however many rows make it significant
# In percent. Unrelated evidence supports no claim. Where no label says "supports", many answers stay by chance.
_MOST_KEPT_SUPPORT, _MOST_KEPT = 50, 90
_MANY_UNMATCHED = 0.05


class Check(NamedTuple):
    """A test of whether the model does worse where a shortcut fails."""

    kind: str  # of a group, a slice, or the fall to a set of that kind
    gap: float
    p: float
    sentence: str
    tested: Tested
    rows: Array  # where it does worse


class Comparison(NamedTuple):
    model: str
    test_set: str
    difference: Difference  # from the first model
    p_holm: float


def signs(model: Evaluated, task: Task) -> list[Check] | None:
    """The checks that it fails after Holm's correction: the widest gap of each kind. None if there is no check."""
    checks = [check for tested in model.sets.values() for check in _checks(model, tested, task)]
    failed = [check for check, p in zip(checks, holm([check.p for check in checks]), strict=True) if p < LEVEL]
    widest = {check.kind: check for check in sorted(failed, key=lambda check: check.gap)}
    found = sorted((check for check in widest.values() if check.gap >= _SMALLEST_GAP), key=lambda check: -check.gap)
    return found if checks else None


def judge(model: Evaluated, task: Task) -> list[str]:
    found, (swapped, ignores_evidence) = signs(model, task), _swap(model, task)
    name = model.name.rpartition("/")[2]
    if found or ignores_evidence:
        opening = f"{name} shows signs of a shortcut."
    elif found is None:
        opening = (
            f"These rows alone cannot show whether {name} leans on a shortcut. Name a suspect with --words or "
            "--attribute, or score a challenge set together with the in-distribution one."
        )
    else:
        opening = f"{name} shows no clear sign of a shortcut in these checks. It may lean on one that they miss."
    first = model.usual or next(iter(model.sets.values()))
    low, high = first.right.interval
    accuracy = f"Its accuracy on {first.name} is {percent(first.right.mean)} ({low:.1f} to {high:.1f})."
    if np.ptp(first.gold) and high < 100 / len(np.unique(first.gold)):
        accuracy += " That is worse than guessing, so check --labels and --first."
    if (unmatched := np.mean(first.answers == len(first.labels) - 1)) >= _MANY_UNMATCHED:
        accuracy += f" {unmatched:.0%} of its answers there match no label, and count as wrong."
    sentences = [opening, *(check.sentence for check in found or ()), *swapped, accuracy]
    grouped = [tested for tested in model.sets.values() if tested.groups]
    if grouped and not any(check for tested in grouped for check in _group_checks(tested)):
        reason = f"no label has {FEWEST_ROWS} rows in each of two groups"
        sentences.append(f"The attribute {task.attribute_name} is not checked, as {reason}.")
    return sentences


def _checks(model: Evaluated, tested: Tested, task: Task) -> Iterator[Check]:
    every_row = np.ones(len(tested.rows), bool)
    # The words of a single text should decide its label, so a fall on its neutral set is no sign.
    if (usual := model.usual) and (fall := model.fall(tested)) and not (task.single_text and tested.kind == "neutral"):
        balanced = usual.balanced.minus(tested.balanced)  # other shares of the labels must not explain the fall
        where = "where the claim alone is of no use" if tested.kind == "neutral" else "a challenge set"
        sentence = (
            f"Its accuracy falls from {percent(usual.right.mean)} on {usual.name} "
            f"to {percent(tested.right.mean)} on {tested.name}, {where}."
        )
        gap, p = min(fall.mean, balanced.mean), max(_p(fall), _p(balanced))
        yield Check(tested.kind, gap, p, sentence, tested, every_row)
    if tested.is_subset:
        return
    yield from _group_checks(tested)
    for breakdown in tested.slices if tested.kind == "challenge" else ():  # a hard genre is no shortcut
        for part in tested.parts(breakdown):
            yield from _against("slice", part, every_row, tested)


def _group_checks(tested: Tested) -> Iterator[Check]:
    for group in tested.parts(tested.groups):
        yield from _against("group", group, tested.gold == tested.gold[group.rows][0], tested)


def _against(kind: str, part: Part, among: Array, tested: Tested) -> Iterator[Check]:
    """Compare a part with the other rows `among` which it lies, if both have enough."""
    others, wrong = among & ~part.rows, tested.answers[part.rows & ~tested.right.terms]
    if min(part.right.size, others.sum()) < FEWEST_ROWS:
        return
    values = [f"{column} is {value}" for column, value in part.values.items() if name_key(column) != LABEL_COLUMN]
    where = f"rows of {tested.name}" + (f" in which {listed(values)}" if values else "")
    if len(wrong) and not np.ptp(gold := tested.gold[part.rows]):
        answer, label = int(np.bincount(wrong).argmax()), tested.labels[gold[0]]
        here, elsewhere = (np.mean(tested.answers[rows] == answer) for rows in (part.rows, others))
        sentence = f"It answers {tested.labels[answer]} to {here:.0%} of the {label} {where}"
        sentence += "." if np.ptp(tested.gold[among]) else f", against {elsewhere:.0%} of the other {label} rows."
    else:
        sentence = f"It is right on {part.right.mean:.0%} of the {where}, against {tested.right.mean:.0%} of all."
    gap = tested.right.where(others).minus(part.right)
    yield Check(kind, gap.mean, _p(gap), sentence, tested, part.rows)


def _swap(model: Evaluated, task: Task) -> tuple[list[str], bool]:
    """What the swap shows, and whether that is a sign."""
    if not (swap := model.swap):
        return [], False
    sentence = (
        f"With another row's evidence, its answer stays the same on {swap.same.mean:.0%} of {swap.same.size} rows of "
        f"{swap.test_set}"
    )
    is_sign = swap.same.interval[0] > _MOST_KEPT
    if swap.supported.size >= FEWEST_ROWS:
        sentence += f", and on {swap.supported.mean:.0%} of those that it had called {task.supports}"
        is_sign = swap.supported.interval[0] > _MOST_KEPT_SUPPORT
    return [f"{sentence}.{' So it often ignores the evidence.' * is_sign}"], is_sign


def compare(models: Sequence[Evaluated]) -> list[Comparison]:
    """Test each further model against the first, on the same rows."""
    pairs = [(model.name, tested) for model in models[1:] for tested in model.sets.values()]
    differences = [tested.right.minus(models[0].sets[tested.name].right) for _, tested in pairs]
    tests = zip(pairs, differences, holm(difference.p for difference in differences), strict=True)
    return [Comparison(name, tested.name, difference, p) for (name, tested), difference, p in tests]


def judge_pairs(models: Sequence[Evaluated]) -> Iterator[str]:
    comparisons = compare(models)
    for model in models[1:]:
        clear = (found for found in comparisons if found.model == model.name and found.p_holm < LEVEL)
        gaps = listed([f"{points(found.difference.mean)} on {found.test_set}" for found in clear])
        outcome = f"differs significantly in accuracy: {gaps}" if gaps else "shows no clear difference in accuracy"
        yield f"Against {models[0].name}, {model.name} {outcome}."
    yield (
        "This paired test speaks of these checkpoints, and not of their methods. Two seeds of one method often "
        "differ significantly too. To compare methods, use run."
    )


def _p(difference: Difference) -> float:
    return 1.0 if difference.p is None else difference.p
