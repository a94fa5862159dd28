"""An evaluation as text, tables and records."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from rich.console import Console

from bench.evaluating.measures import Evaluated, Sample, Tested
from bench.evaluating.verdict import compare, judge, judge_pairs, signs
from bench.judging.slices import BETWEEN_VALUES
from bench.report.formats import markdown, terminal
from bench.report.table import Cell, Table, TableEntry
from bench.report.tables import interval, percent, points
from bench.store.spreadsheets import render_rows
from bench.wording import in_percent, shortened
from tasks import Task

_ERRORS, _SHOWN_CHARACTERS = 3, 150
_FEW_PARTS, _MANY_PARTS = 2, 6  # many for a challenge set's slices, and if there is just one set
_FIGURES = ["Rows", "Accuracy", "95% interval"]
_UNKNOWN_TRAINING = "We do not know what a model was trained on. If it has seen these rows, its figures are too high."


class _List(NamedTuple):
    heading: str
    sentences: list[str]


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `bench.evaluate` returns."""

    _task: Task
    _models: Sequence[Evaluated]

    @cached_property
    def verdict(self) -> list[str]:
        """The sentences that the command prints first."""
        return [sentence for part in self._verdicts for sentence in part.sentences]

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """What --json prints: each model on each test set, in percent."""
        return [_record(model, tested) for model in self._models for tested in model.sets.values()]

    def __repr__(self) -> str:
        return "\n".join(self.verdict)

    def show(self, console: Console) -> None:
        for part in (*self._verdicts, *self._details):
            if isinstance(part, Table):
                terminal.show(part, console)
            else:
                terminal.show_list(*part, console)

    def files(self) -> dict[str, str]:
        parts = (*self._verdicts, *self._details)
        text = (markdown.render(part) if isinstance(part, Table) else markdown.as_list(*part) for part in parts)
        answers = (
            (model.name, tested.name, row.id, tested.labels[row.label], tested.labels[answer])
            for model in self._models
            for tested in model.sets.values()
            for row, answer in zip(tested.rows, tested.answers, strict=True)
        )
        return {
            "evaluation.md": markdown.document(*text),
            "evaluation.json": json.dumps(self.records, indent=2) + "\n",
            "predictions.csv": render_rows(".csv", ("model", "test_set", "id", "gold", "prediction"), answers),
        }

    @cached_property
    def _verdicts(self) -> list[_List]:
        title = (self._task.title or self._task.name) + " (synthetic data)" * self._task.synthetic
        found = [_List(f"{model.name} on {title}", judge(model, self._task)) for model in self._models]
        if len(self._models) > 1:
            found.append(_List("Head to head", list(judge_pairs(self._models))))
        found[-1].sentences.append(_UNKNOWN_TRAINING)
        return found

    @cached_property
    def _details(self) -> list[Table | _List]:
        found: list[Table | _List] = []
        for model in self._models:
            found += [*_tables(model, self._task), *_errors(model, self._task)]
        lines = [
            [f"{own.model}: {own.test_set}", points(own.difference.mean), interval(own.difference), f"{own.p_holm:.2g}"]
            for own in compare(self._models)
        ]
        if lines:
            caption = "Points of accuracy, paired over clusters of rows. p has Holm's correction over all lines."
            found.append(_table(f"Against {self._models[0].name}", ["Model", "Δ", "95% interval", "p"], lines, caption))
        return found


def _record(model: Evaluated, tested: Tested) -> dict[str, Any]:
    fall, groups, auroc = model.fall(tested), tested.parts(tested.groups), tested.auroc
    swap = model.swap if model.swap and model.swap.test_set == tested.name else None
    parts = [*groups, *(part for breakdown in tested.slices for part in tested.parts(breakdown))]
    return {
        "model": model.name,
        "test_set": tested.name,
        "kind": tested.kind,
        **_accuracy(tested.right),
        "auroc": auroc and in_percent(auroc),
        "fall": fall and in_percent(fall.mean),
        "worst_group": in_percent(groups[0].right.mean) if groups else None,
        "same_after_swap": swap and in_percent(swap.same.mean),
        "slices": [{"values": part.values, **_accuracy(part.right)} for part in parts],
    }


def _accuracy(right: Sample) -> dict[str, float]:
    low, high = right.interval
    return {"n": right.size, "accuracy": in_percent(right.mean), "ci_low": low, "ci_high": high}


def _figures(right: Sample) -> list[str]:
    return [f"{right.size:,}", percent(right.mean), "[{:.1f}, {:.1f}]".format(*right.interval)]


def _tables(model: Evaluated, task: Task) -> Iterator[Table]:
    lines, parts, is_one_set = [], [], sum(not tested.is_subset for tested in model.sets.values()) == 1
    for name, tested in model.sets.items():
        fall = model.fall(tested)
        fallen = f"{points(fall.mean)} {interval(fall)}".replace("+", "") if fall else ""
        lines.append([name, *_figures(tested.right), percent(tested.auroc), fallen])
        for breakdown in () if tested.is_subset else (tested.groups, *tested.slices):
            has_room = is_one_set or (tested.kind == "challenge" and breakdown is not tested.groups)
            worst = tested.parts(breakdown)[: _MANY_PARTS if has_room else _FEW_PARTS]
            parts += [[f"{name}: {BETWEEN_VALUES.join(own.values.values())}", *_figures(own.right)] for own in worst]
    caption = ["In percent, with intervals over clusters of related rows."]
    if model.usual and any(line[-1] for line in lines):
        caption.append(f"Fall: the points below {model.usual.name}. A set may also be harder for other reasons.")
    for tested in (tested for tested in model.sets.values() if tested.kind == "neutral" and tested.is_subset):
        aside = " A text's words should decide its label, so that fall is no sign of a shortcut." * task.single_text
        caption.append(f"On {tested.name}, a {task.probe_name} probe scores chance.{aside}")
    yield _table(model.name, ["Test set", *_FIGURES, "AUROC", "Fall"], lines, " ".join(caption + model.notes))
    if parts:
        kinds = (own for tested in model.sets.values() for own in (tested.groups, *tested.slices) if own)
        by = ", and by ".join(dict.fromkeys(BETWEEN_VALUES.join(breakdown.columns) for breakdown in kinds))
        warning = "A small part may be the worst by chance."
        yield _table("Its worst groups and slices", ["Part", *_FIGURES], parts, f"By {by}. {warning}")


def _table(heading: str, headers: Sequence[str], lines: Iterable[Sequence[str]], caption: str) -> Table:
    """Empty columns are left out."""
    (corner, *names), *columns = (column for column in zip(headers, *lines, strict=True) if any(column[1:]))
    entries = [
        TableEntry(name, name, {header: [Cell(cells[place])] for header, *cells in columns})
        for place, name in enumerate(names)
    ]
    return Table(heading, [column[0] for column in columns], [""], entries, caption, corner=corner, compact=True)


def _errors(model: Evaluated, task: Task) -> list[_List]:
    """Its surest errors, from where it does worst."""
    found = signs(model, task)
    tested = found[0].tested if found else model.usual or next(iter(model.sets.values()))
    wrong = np.flatnonzero(~tested.right.terms & (found[0].rows if found else True))
    if tested.margins is not None:
        wrong = wrong[np.argsort(tested.margins[wrong, tested.gold[wrong]], kind="stable")]
    _, firsts = np.unique(tested.right.clusters[wrong], return_index=True)  # related rows would repeat one error
    lines = []
    for position in wrong[np.sort(firsts)[:_ERRORS]]:
        row, answer = tested.rows[position], tested.labels[tested.answers[position]]
        claim, evidence = (f'"{shortened(text, _SHOWN_CHARACTERS)}"' for text in (row.claim, row.evidence_text))
        texts = claim if task.single_text else f"Claim: {claim} Evidence: {evidence}"
        lines.append(f"It answers {answer}, where the label of {row.id} is {tested.labels[row.label]}. {texts}")
    return [_List(f"Some of its errors on {tested.name}", lines)] if lines else []
