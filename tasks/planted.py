"""Plant a shortcut in a task's rows: each label has a cue word, and every row starts with one of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tasks.errors import InputError
from tasks.files import digest
from tasks.rows import Row, shuffled, training_digest
from tasks.spec import MOST_SLICES, Place, SplitSpec, Task
from tasks.splits import Split, TaskData

TEST_SETS = ALIGNED, NEUTRAL, REVERSED = "aligned", "neutral", "reversed"


@dataclass(frozen=True)
class Planted:
    strength: float  # the share of the training rows whose cue is that of their label
    place: Place
    cues: tuple[str, ...]  # one for each label
    clean: Split  # the training rows with no cue

    @property
    def description(self) -> dict[str, Any]:
        """As a protocol stores it."""
        return {"strength": self.strength, "place": self.place, "cues": [*self.cues], "clean": self.clean.digest}


def plant(data: TaskData, planted: Planted) -> TaskData:
    """A task of its own, whose test sets are the in-distribution set with three kinds of cue."""
    name, base = in_distribution_set(data)
    labels = range(len(planted.cues))
    task = _planted_task(data.task, name, planted)
    cues = _training_cues(data.train.rows, len(labels), planted.strength)
    as_attribute = bool(task.attribute)
    rows = _with_cues(data.train.rows, cues, planted, as_attribute=as_attribute)
    train = replace(data.train, rows=rows, digest=training_digest(rows))

    own = {label: base.coarse.members(label) if base.coarse else [label] for label in set(base.gold)}
    kinds = {
        ALIGNED: ("each with its label's cue", own),
        NEUTRAL: ("with cues that are independent of the label", {label: [*labels] for label in own}),
        REVERSED: ("each with another label's cue", {label: sorted({*labels} - {*own[label]}) for label in own}),
    }
    tests = {}
    for kind, (described, allowed) in kinds.items():
        rows = _with_cues(base.rows, _in_turn(base.rows, allowed), planted, as_attribute=as_attribute)
        content = digest([base.digest, [(row.claim, row.evidence) for row in rows]])
        tests[kind] = replace(base, rows=rows, digest=content, origin=f"{name} rows, {described}")
    # The three sets already divide the rows by cue and label, so groups would add nothing.
    return replace(
        data, task=task, train=train, tests=tests, subsets={}, notes=[], validation=None, scores_groups=False
    )


def planted_name(task: str, place: Place) -> str:
    """So that its tables never take the place of the task's own."""
    return f"{task}-planted" if place == "claim" else f"{task}-planted-{place}"


def unplanted_name(name: str, place: Place) -> str:
    return name.removesuffix(planted_name("", place))


def in_distribution_set(data: TaskData) -> tuple[str, Split]:
    task, sets = data.task, data.tests | data.subsets
    if not (name := task.in_distribution) or name not in sets:
        raise InputError(
            f"--plant needs a test set that is drawn like the training rows, and {task.name} has none. "
            "Name one as in_distribution in a task file, or add one with held_out."
        )
    whole = data.tests[task.test[name].parent or name]
    return name, replace(whole, rows=data.rows_of(name), digest=sets[name].digest)


def _planted_task(task: Task, tested_on: str, planted: Planted) -> Task:
    whole = task.whole_set(task.test[tested_on])
    spec = SplitSpec(whole.sources or task.train.sources, coarse_labels=whole.coarse_labels)
    cues = ", ".join(f"“{cue}” for {label}" for cue, label in zip(planted.cues[:5], task.labels, strict=False))
    return replace(
        task,
        name=planted_name(task.name, planted.place),
        title=f"{task.title or task.name} with a cue planted at {planted.strength:g}",
        caption=f"Every {'text' if task.single_text else planted.place} starts with a cue word "
        f"({cues}{', and so on' if len(planted.cues) > 5 else ''}), "
        f"which agrees with the label in {100 * planted.strength:g}% of the training rows.",
        test={ALIGNED: spec, NEUTRAL: replace(spec, kind="neutral"), REVERSED: replace(spec, kind="challenge")},
        named_in_distribution=ALIGNED,
        tuning={},
        validation=None,  # its rows have no cue
        attribute="cue" if len(task.labels) ** 2 <= MOST_SLICES else None,  # for the methods that read groups
    )


def _by_label(rows: Sequence[Row]) -> Iterator[tuple[int, list[int]]]:
    """Each label's positions, in a random order that is the same on every machine."""
    positions = defaultdict(list)
    for position in shuffled(len(rows), 0, 0, 1).tolist():  # a seed that no sample, fold or epoch has
        positions[rows[position].label].append(position)
    yield from sorted(positions.items())


def _in_turn(rows: Sequence[Row], allowed: dict[int, list[int]]) -> list[int]:
    """Each row's cue, such that a label's rows have each of its allowed cues equally often."""
    cues = [0] * len(rows)
    order = (position for _, positions in _by_label(rows) for position in positions)
    for turn, position in enumerate(order):
        choices = allowed[rows[position].label]
        cues[position] = choices[turn % len(choices)]
    return cues


def _training_cues(rows: Sequence[Row], labels: int, strength: float) -> list[int]:
    """The share holds within each label, to a row. A row that agrees at one strength does at every higher one."""
    cues = _in_turn(rows, {label: [other for other in range(labels) if other != label] for label in range(labels)})
    for label, positions in _by_label(rows):
        rounding = (label + 0.5) / labels  # up for some labels and down for others, so that rare ones keep the share
        for position in positions[: int(strength * len(positions) + rounding)]:
            cues[position] = label
    return cues


def _with_cues(rows: Sequence[Row], cues: Sequence[int], planted: Planted, *, as_attribute: bool) -> list[Row]:
    """At the start, because truncation cuts the end of a text and the last sentences."""
    cued = []
    for row, word in zip(rows, map(planted.cues.__getitem__, cues), strict=True):
        if planted.place == "claim":
            changed = row._replace(claim=f"{word} {row.claim}")
        else:
            changed = row._replace(evidence=(" ".join([word, *row.evidence[:1]]), *row.evidence[1:]))
        cued.append(changed._replace(attribute=word.lower() if as_attribute else ""))
    return cued
