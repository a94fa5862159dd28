"""An evaluation as text, tables and records."""

import json
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from rich.console import Console

from bench.evaluating.measures import Evaluated, Sample, Tested
from bench.evaluating.verdict import compare, judge, judge_pairs, signs
from bench.judging.slices import BETWEEN_VALUES
from bench.report.formats import markdown, terminal
from bench.report.table import Cell, Table, TableEntry
from bench.report.tables import interval, percent, points
from bench.store.spreadsheets import as_text, render
from bench.wording import in_percent
from tasks import Task

_PARTS, _CHALLENGE_PARTS, _ERRORS, _SHOWN_CHARACTERS = 4, 6, 3, 150
_FIGURES = ["Rows", "Accuracy", "95% interval"]
_UNKNOWN_TRAINING = "We do not know what a model was trained on. If it has seen these rows, its figures are too high."


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `bench.evaluate` returns."""

    _task: Task
    _models: Sequence[Evaluated]

    @cached_property
    def verdict(self) -> list[str]:
        """The sentences that the command prints first."""
        return [sentence for sentences in self._verdicts.values() for sentence in sentences]

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """What --json prints: each model on each test set, in percent."""
        return [_record(model, tested) for model in self._models for tested in model.sets.values()]

    def __repr__(self) -> str:
        return "\n".join(self.verdict)

    def show(self, console: Console) -> None:
        for heading, sentences in self._verdicts.items():
            terminal.show_list(heading, sentences, console)
        for heading, content in self._details:
            terminal.show(content, console) if isinstance(content, Table) else terminal.show_list(
                heading, content, console
            )

    def files(self) -> dict[str, str]:
        parts = [*self._verdicts.items(), *self._details]
        text = (
            markdown.render(part) if isinstance(part, Table) else markdown.as_list(name, part) for name, part in parts
        )
        answers = (
            map(as_text, (model.name, tested.name, row.id, tested.labels[row.label], tested.labels[answer]))
            for model in self._models
            for tested in model.sets.values()
            if not tested.is_subset
            for row, answer in zip(tested.rows, tested.answers, strict=True)
        )
        return {
            "evaluation.md": markdown.document(*text),
            "evaluation.json": json.dumps(self.records, indent=2) + "\n",
            "predictions.csv": render(("model", "test_set", "id", "gold", "prediction"), map(list, answers)),
        }

    @cached_property
    def _verdicts(self) -> dict[str, list[str]]:
        title = (self._task.title or self._task.name) + " (synthetic data)" * self._task.synthetic
        found = {f"{model.name} on {title}": judge(model, self._task) for model in self._models}
        if len(self._models) > 1:
            found["Head to head"] = list(judge_pairs(self._models))
        found[next(reversed(found))].append(_UNKNOWN_TRAINING)
        return found

    @cached_property
    def _details(self) -> list[tuple[str, Table | list[str]]]:
        found: list[tuple[str, Table | list[str]]] = []
        for model in self._models:
            found += [("", table) for table in _tables(model, self._task)]
            found += [(heading, errors) for heading, errors in [_errors(model, self._task)] if errors]
        for model in self._models[1:]:
            lines = (
                [own.test_set, points(own.difference.mean), interval(own.difference), f"{own.p_holm:.2g}"]
                for own in compare(self._models)
                if own.model == model.name
            )
            caption = "Accuracy, paired over clusters of rows. p has Holm's correction over all sets and models."
            heading = f"{model.name} minus {self._models[0].name}"
            found.append(("", _table(heading, ["Test set", "Points", "95% interval", "p"], lines, caption)))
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
    lines, parts = [], []
    for name, tested in model.sets.items():
        fall = (
            f"{in_percent(found.mean):z.1f} {interval(found).replace('+', '')}" if (found := model.fall(tested)) else ""
        )
        lines.append([name, *_figures(tested.right), percent(tested.auroc), fall])
        for breakdown in () if tested.is_subset else (tested.groups, *tested.slices):
            worst = tested.parts(breakdown)[: _CHALLENGE_PARTS if tested.kind == "challenge" else _PARTS]
            parts += [[f"{name}: {BETWEEN_VALUES.join(own.values.values())}", *_figures(own.right)] for own in worst]
    caption = ["In percent, with intervals over clusters of related rows."]
    if model.usual and any(line[-1] for line in lines):
        caption.append(f"Fall: the points below {model.usual.name}. A set may also be harder for other reasons.")
    for tested in (tested for tested in model.sets.values() if tested.kind == "neutral" and tested.is_subset):
        caption.append(f"On {tested.name}, a {task.probe_name} probe scores chance.")
    yield _table(model.name, ["Test set", *_FIGURES, "AUROC", "Fall"], lines, " ".join(caption + model.notes))
    if parts:
        kinds = (own for tested in model.sets.values() for own in (tested.groups, *tested.slices) if own)
        by = ", and by ".join(dict.fromkeys(BETWEEN_VALUES.join(breakdown.columns) for breakdown in kinds))
        caption = [f"By {by}. A small part may be the worst by chance."]
        yield _table("Its worst groups and slices", ["Part", *_FIGURES], parts, *caption)


def _table(heading: str, headers: Sequence[str], lines: Iterable[Sequence[str]], caption: str) -> Table:
    """Empty columns are left out."""
    (corner, *names), *columns = (column for column in zip(headers, *lines, strict=True) if any(column[1:]))
    entries = [
        TableEntry(name, name, {header: [Cell(cells[place])] for header, *cells in columns})
        for place, name in enumerate(names)
    ]
    return Table(heading, [column[0] for column in columns], [""], entries, caption, corner=corner, compact=True)


def _errors(model: Evaluated, task: Task) -> tuple[str, list[str]]:
    """Its surest errors, from where it does worst."""
    found = signs(model, task)
    tested = found[0].tested if found else model.usual or next(iter(model.sets.values()))
    wrong = np.flatnonzero(~tested.right.terms & (found[0].rows if found else True))
    if tested.margins is not None:
        wrong = wrong[np.argsort(tested.margins[wrong, tested.gold[wrong]], kind="stable")]
    _, firsts = np.unique(tested.right.clusters[wrong], return_index=True)  # related rows would repeat one error
    lines = []
    for position in wrong[np.sort(firsts)[:_ERRORS]]:
        row = tested.rows[position]
        claim, evidence = (textwrap.shorten(text, _SHOWN_CHARACTERS) for text in (row.claim, row.evidence_text))
        texts = claim if task.single_text else f"Claim: {claim} Evidence: {evidence}"
        lines.append(
            f"{tested.labels[tested.answers[position]]}, not {tested.labels[row.label]} (id {row.id}). {texts}"
        )
    return f"Some of its errors on {tested.name}", lines
