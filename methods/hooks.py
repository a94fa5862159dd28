"""Call a method's code: each hook is handed copies, and what it returns is checked."""

import random
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from numbers import Integral
from typing import TypeVar

import numpy as np
import torch

from methods import BiasModel, FeatureBias, MethodWithBias, Unavailable
from methods.base import Array, Generated, Generation, Method, Needed, Outputs, ScoreKind, Trained, TrainingSet
from methods.heads import AGAIN, views_of
from methods.plugins import fresh, source_digests
from tasks import Row, Task

T = TypeVar("T")
_RESERVED_ARRAY_NAMES = ("file", "allow_pickle")  # the arguments of numpy.savez


def check(method: Method, task: Task, rows: Sequence[Row]) -> None:
    if task.single_text and _needs_pair(method):
        raise Unavailable("It needs a pair of texts, and this task has single texts.")
    if group_labels(method) and task.attribute is None and not isinstance(method, BiasModel):
        raise Unavailable("It needs each row's group. Name the attribute's column with --attribute.")
    method.check(deepcopy(task), visible(method, rows) if isinstance(method, FeatureBias) else list(rows))
    if isinstance(method, MethodWithBias):
        method.check_bias()


def group_labels(method: Method) -> str:
    """Whose attribute it reads, itself or through a training that it needs. Training rows count for more."""
    read = {method.group_labels, *map(group_labels, _needed_methods(method))}
    return next((rows for rows in ("training", "validation") if rows in read), method.group_labels)


def readable(work: Method | Generation, kept: Sequence[str] = ()) -> tuple[list[str], bool]:
    """The columns that its rows hold, and whether they hold the attribute. Its key covers just these.

    `kept` are the task's `keep_columns`, which a user's code may read without naming them.
    """
    columns = list(work.columns) if isinstance(work, BiasModel) else []
    if kept and source_digests(work) and not isinstance(work, FeatureBias):
        columns += [name for name in kept if name not in columns]
    return columns, bool(getattr(work, "group_labels", ""))


class _WithoutAttribute(Row):
    __slots__ = ()

    @property
    def attribute(self) -> str:
        raise ValueError('To read row.attribute, the class must declare group_labels = "training"')


def visible(work: Method | Generation, rows: Sequence[Row], kept: Sequence[str] = ()) -> list[Row]:
    """The rows with only what the work may read."""
    columns, attribute = readable(work, kept)

    def restricted(row: Row) -> Row:
        own = row._replace(kept=tuple(pair for pair in row.kept if pair[0] in columns))
        return own if attribute or not row.attribute else _WithoutAttribute(*own._replace(attribute=""))

    return [restricted(row) if row.attribute or row.kept else row for row in rows]


def _needs_pair(method: Method) -> bool:
    reads_a_part = any(view.text in ("claim", "evidence") for view in views_of(method.network()))
    return method.needs_pair or reads_a_part or any(map(_needs_pair, _needed_methods(method)))


def _needed_methods(method: Method) -> list[Method]:
    return [need for need in method.needs().values() if isinstance(need, Method)]


def generate(generation: Generation, rows: Sequence[Row], task: Task, seed: int) -> Generated:
    _seed_libraries(seed)
    seen = visible(generation, rows, task.keep_columns)
    made = _require(Generated, generation.generate(seen, deepcopy(task), seed), "generate() must return")
    note = _require(str, made.note or "", "The note of generate() must be")
    return Generated(_rows("generate()", made.rows, len(task.labels)), _arrays("generate()", made.arrays), note)


def prepare(method: Method, rows: Sequence[Row], needed: Needed, seed: int, kept: Sequence[str] = ()) -> TrainingSet:
    """`rows` are the task's training rows, which hold every label."""
    _seed_libraries(seed)
    seen = visible(method, rows, kept)
    made = _require(TrainingSet, method.prepare(seen, _copied(needed), seed), "prepare() must return")
    chosen = _rows("prepare()", made.rows, classes := 1 + max(row.label for row in rows))
    if not chosen:
        raise ValueError("prepare() gave no rows to train on")
    weights = None if made.weights is None else _weights("weights", made.weights, len(chosen))
    sampling = None if made.sampling is None else _weights("sampling weights", made.sampling, len(chosen))
    named = _require(Mapping, made.columns, "The columns of prepare() must be")  # type: ignore[type-abstract]
    columns = {name: _per_row(f"the column {name!r}", values, len(chosen)) for name, values in named.items()}
    given = _require(Mapping, made.variants, "The variants of prepare() must be")  # type: ignore[type-abstract]
    variants = {name: _rows("prepare()", others, classes) for name, others in given.items()}
    if (read := {view.variant for view in views_of(method.network())} - {"", AGAIN}) != variants.keys():
        raise ValueError(f"prepare() gave the variants {sorted(variants)}, but the heads read {sorted(read)}")
    for name, others in variants.items():
        if len(others) != len(chosen):
            raise ValueError(f"prepare() gave {len(chosen)} rows, but {len(others)} in the variant {name!r}")
    return TrainingSet(chosen, weights, columns, _arrays("prepare()", made.arrays), sampling, variants)


def initial_state(method: Method, prepared: TrainingSet, epochs: int) -> dict[str, Array]:
    return _arrays("initial_state()", method.initial_state(prepared, epochs))


def finish(method: Method, trained: Trained, prepared: TrainingSet) -> dict[str, Array]:
    """All that the stage stores for `decide`. It shares no memory with the heads, which the next seed overwrites."""
    handed = replace(trained, training_logits=lambda: deepcopy(trained.training_logits()), rows=list(trained.rows))
    return {**prepared.arrays, **_arrays("finish()", method.finish(handed))}


def decide(method: Method, own: Outputs, needed: Needed, shape: tuple[int, int]) -> Array:
    """From fresh code, so that no seed or test set depends on those before it."""
    with np.errstate(over="ignore"):
        scores = np.array(np.asarray(fresh(method).decide(deepcopy(own), _copied(needed))), dtype=np.float32)
    if scores.shape != shape or np.isnan(scores).any():
        raise ValueError(f"the scores must be numbers in the shape {shape}")
    # Minus infinity rules a label out, which is an answer as long as another label is left.
    if infinite := np.count_nonzero(np.isinf(scores.max(axis=1))):
        raise ValueError(f"the largest score is infinite in {infinite:,} of {len(scores):,} rows")
    return scores


def score_kind(method: Method) -> ScoreKind:
    """What is declared for one `decide` says nothing of another, so an override that declares nothing is "other"."""
    nearest = next(vars(cls) for cls in type(method).__mro__ if vars(cls).keys() & {"decide", "score_kind"})
    return nearest.get("score_kind", "other")


def _seed_libraries(seed: int) -> None:
    """For a hook that draws from a global generator."""
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def _copied(needed: Needed) -> Needed:
    generated = {  # a row cannot be changed, and there are too many to copy each
        name: Generated(list(made.rows), deepcopy(made.arrays), made.note) for name, made in needed.generated.items()
    }
    return Needed(deepcopy(needed.outputs), generated)


def _require(kind: type[T], value: object, demand: str) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"{demand} a {kind.__name__}, not {type(value).__name__}")
    return value


def _rows(hook: str, rows: object, classes: int) -> list[Row]:
    if not isinstance(rows, Iterable):
        raise TypeError(f"The rows of {hook} must be a list, not {type(rows).__name__}")
    checked: list[Row] = []
    for given in rows:
        row = _require(Row, given, f"Each row of {hook} must be")
        if not (isinstance(row.evidence, tuple | list) and all(isinstance(t, str) for t in (row.claim, *row.evidence))):
            raise TypeError(f"{hook} gave a row whose claim is not a text, or whose evidence is not a tuple of texts")
        if not (isinstance(row.label, Integral) and 0 <= row.label < classes):
            raise ValueError(f"{hook} gave a row with the label {row.label!r}, and labels run from 0 to {classes - 1}")
        is_plain = type(row.label) is int and type(row.evidence) is tuple
        checked.append(row if is_plain else row._replace(evidence=tuple(row.evidence), label=int(row.label)))
    return checked


def _weights(name: str, given: object, rows: int) -> Array:
    with np.errstate(over="ignore"):
        weights = _per_row(name, given, rows).astype(np.float32)  # as the loop holds them
    if weights.ndim != 1:
        raise ValueError(f"prepare() must give one weight for each row, not the shape {weights.shape}")
    for fault, found in (("not finite", ~np.isfinite(weights)), ("negative", weights < 0)):
        if found.any():
            raise ValueError(f"prepare() gave {name} that are {fault}, for {found.sum():,} of {rows:,} rows")
    if not weights.any():
        raise ValueError(f"prepare() gave {name} that are all zero, so nothing would be learned")
    return weights


def _per_row(name: str, given: object, rows: int) -> Array:
    values = _array("prepare()", name, given)
    if values.dtype.kind not in "biuf" or not values.ndim:
        raise TypeError(f"prepare() must give numbers for each row in {name}")
    if len(values) != rows:
        raise ValueError(f"prepare() gave {rows} rows, but {len(values)} entries in {name}")
    return values


def _arrays(hook: str, given: object) -> dict[str, Array]:
    if not isinstance(given, Mapping):
        raise TypeError(f"{hook} must give its arrays in a dictionary, not {type(given).__name__}")
    for name in given:
        if not isinstance(name, str) or name in _RESERVED_ARRAY_NAMES:
            raise ValueError(f"{hook} cannot call an array {name!r}. Give it another name")
    return {name: _array(hook, repr(name), values) for name, values in given.items()}


def _array(hook: str, name: str, given: object) -> Array:
    try:
        values = np.asarray(given).copy()
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"{hook} must give an array as {name}: {error}") from None
    if values.dtype.hasobject:
        raise TypeError(f"{hook} must give an array of numbers as {name}, not this {type(given).__name__}")
    return values
