"""Match another system's predictions to the stored test sets, and store them as a line of the table."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rich.console import Console

from bench.judging.answers import AnswerReader, Unusable
from bench.judging.prediction_files import PredictionRow
from bench.judging.predictions import predicted_labels
from bench.judging.protocols import describe_data, save_sets
from bench.judging.results import Results
from bench.judging.stored import one_protocol
from bench.store.formats import Arrays
from bench.store.scales import SCALE, with_scales
from bench.store.scores import GoldSet, MethodRecord, Protocol, ScoreStore
from bench.store.spreadsheets import as_text
from bench.wording import counted, listed
from tasks.errors import InputError, unknown
from tasks.files import digest
from tasks.loading import load_task
from tasks.own_data import task_name
from tasks.spec import Columns
from tasks.untrained import load_test_data
from tasks.words import name_key


class Run(NamedTuple):
    """One seed's answers on one test set, in the set's order."""

    scores: NDArray[Any]  # rows by labels
    usable: NDArray[np.bool_]  # the other rows have a wrong answer
    first_fault: str


Matched = dict[tuple[str, int], Run]  # by test set and seed

LONGEST_NAME = 60
_LAST_POSITION = 10_000
_EXAMPLES = 3


def table_for(
    out: Path, task: str | None, choice: str | None, columns: Columns, data_dir: Path | None, console: Console
) -> Protocol:
    """The stored protocol to add to. If no run has made one, the task's test sets give one, not yet stored."""
    store = ScoreStore(out)
    stored = [protocol for protocol in store.protocols() if task and protocol.task in (task, task_name(task))]
    is_stored = any(protocol.encoder for protocol in stored) or (stored and task == stored[0].task and not data_dir)
    if task is None or choice or is_stored:
        return one_protocol(out, task, choice)
    data = load_test_data(load_task(task, columns), data_dir and data_dir.expanduser())
    for note in data.notes:
        console.print(f"Note: {note}")
    save_sets(data, store)
    return describe_data(data)


def find_set(name: str, sets: Collection[str]) -> str:
    spellings = {name_key(spelling): known for known in sets for spelling in (known, as_text(known))}
    if name_key(name) not in spellings:
        raise unknown("test set", name, sets)
    return name if name in sets else spellings[name_key(name)]


def match(
    files: Iterable[Iterable[PredictionRow]],
    readers: Mapping[str, AnswerReader],
    test_set: str | None,
    seed: int | None,
) -> Matched:
    """`readers` are by test set. `test_set` and `seed` stand in for columns that the file lacks."""
    sets = {name: reader.gold for name, reader in readers.items()}
    groups: dict[tuple[str, str, int], list[PredictionRow]] = defaultdict(list)
    for file, predictions in enumerate(files):
        for prediction in predictions:
            groups[prediction.test_set, prediction.seed, file].append(prediction)
    if not groups:
        raise InputError("The file holds no predictions.")
    test_set = test_set and find_set(test_set, sets)
    merged: dict[tuple[str, int], list[PredictionRow]] = defaultdict(list)
    for (own_set, own_seed, file), rows in groups.items():
        for column, own, others in (("test_set", own_set, 0), ("seed", own_seed, 1)):
            if not own and any(key[others] for key in groups if key[2] == file):
                raise InputError(f"{rows[0].record.where}: the {column} is blank, where other rows have one.")
        name = find_set(own_set, sets) if own_set else test_set or _recognise(rows, sets)
        number = _seed(own_seed, rows[0].record.where) if own_seed else 1 if seed is None else seed
        if test_set not in (None, name) or seed not in (None, number):
            flag = "--test-set" if test_set not in (None, name) else "--seed"
            raise InputError(
                f"{rows[0].record.where}: this row is for {name}, seed {number}, against {flag}. Leave it out."
            )
        merged[name, number] += rows
    return {(name, number): _in_order(rows, readers[name], name, number) for (name, number), rows in merged.items()}


def _seed(given: str, where: str) -> int:
    if not (whole := given.removesuffix(".0")).isdecimal() or len(whole) > 20:
        raise InputError(f"{where}: the seed {given[:40]!r} is not a whole number from 0 up.")
    return int(whole)


def _recognise(rows: list[PredictionRow], sets: Mapping[str, GoldSet]) -> str:
    """The test set whose ids are most like the rows'."""
    ids, likeness = {row.id for row in rows}, {}
    for name, gold in sets.items():
        likeness[name] = len(ids.intersection(gold.ids)) / len(ids.union(gold.ids))
    best = [name for name in sets if likeness[name] == max(likeness.values())]
    if len(best) > 1:
        raise InputError(
            f"The ids ({_some(row.id for row in rows)}) do not tell which test set this is. "
            f"Give it in a test_set column, or with --test-set: {', '.join(best)}."
        )
    return best[0]


def _in_order(rows: list[PredictionRow], reader: AnswerReader, test_set: str, seed: int) -> Run:
    gold, scores, first_fault = reader.gold, {}, ""
    for place, row in enumerate(rows):
        try:
            scores[place] = reader.scores(row.record)
        except Unusable as error:
            first_fault = first_fault or str(error)
    if not scores:
        raise InputError(first_fault)
    spellings = {spell(row_id): row_id for spell in (as_text, str) for row_id in gold.ids}
    given = [spellings.get(row.id, row.id) for row in rows]
    counts = Counter(given)
    faults = {
        "missing": [row_id for row_id in gold.ids if row_id not in counts],
        "repeated": [row_id for row_id, count in counts.items() if count > 1],
        "unknown": [row_id for row_id in counts if row_id not in spellings],
    }
    if found := [f"{len(ids):,} {fault} ({_some(ids)})" for fault, ids in faults.items() if ids]:
        hint = " Several runs or test sets in one file need a seed or test_set column." if faults["repeated"] else ""
        raise InputError(
            f"The ids do not match the {len(gold.ids):,} of {test_set} (seed {seed}): {'; '.join(found)}. "
            f"Nothing was imported.{hint}"
        )
    positions = {row_id: position for position, row_id in enumerate(gold.ids)}
    usable = {positions[given[place]]: values for place, values in scores.items()}
    ordered = reader.only_answers(usable) if first_fault else [usable[position] for position in sorted(usable)]
    return Run(np.array(ordered), np.isin(range(len(rows)), list(usable)), first_fault)


def refuse_unusable(matched: Matched) -> None:
    usable = np.concatenate([run.usable for run in matched.values()])
    if fault := next((run.first_fault for run in matched.values() if run.first_fault), None):
        raise InputError(
            f"{fault} In all, {(~usable).sum():,} of the {len(usable):,} answers are unusable. "
            "Correct them, or count them as wrong with --unusable-as-wrong."
        )


def _some(ids: Iterable[str]) -> str:
    shown = list(ids)
    return ", ".join([repr(row_id[:40]) for row_id in shown[:_EXAMPLES]] + (["..."] if len(shown) > _EXAMPLES else []))


def check_name(name: str, stored: Results, built_in: Collection[str]) -> None:
    if not (name and name.isprintable() and len(name) <= LONGEST_NAME):
        raise InputError(f"--as takes a name of 1 to {LONGEST_NAME} printable characters.")
    trained = [
        text for method in stored.methods.values() if not method.imported for text in (method.name, method.title)
    ]
    if name.casefold() in map(str.casefold, [*built_in, *trained]):
        raise InputError(f"{name} is the name of a method here. Give the import another with --as.")


def save(stored: Results, name: str, matched: Matched, *, replace: bool) -> str:
    """Add to what the method holds already. Returns a description of what was added."""
    now = datetime.now(UTC).isoformat(timespec="microseconds")
    unusable = dict(stored.methods[name].settings.get("unusable", {})) if name in stored.methods else {}
    unusable |= {f"{test_set} (seed {seed})": int((~run.usable).sum()) for (test_set, seed), run in matched.items()}
    counts = [f"{count:,} on {where}" for where, count in unusable.items() if count]
    settings = {"unusable": unusable} if counts else {}
    caveat = f"Unusable answers count as wrong: {listed(counts)}." if counts else ""
    fingerprint = digest(["imported", name])[:8]
    record = MethodRecord(name, name, settings, _LAST_POSITION, fingerprint, now, caveat, imported=True)
    by_seed: dict[int, dict[str, NDArray[Any]]] = defaultdict(dict)
    for (test_set, seed), run in matched.items():
        by_seed[seed][stored.sets[test_set].digest] = run.scores
    if not replace:
        _refuse_overwriting(stored, name, by_seed)
    held = stored.store.scores_by_seed(stored.protocol, record)
    for seed, new in by_seed.items():
        outdated = {*new, *(gold.digest for gold in stored.sets.values() if gold.scored_as in new)}  # and subsets
        kept = {key: scores for key, scores in held.get(seed, {}).items() if key.removeprefix(SCALE) not in outdated}
        stored.store.save_scores(stored.protocol, record, seed, kept | new)
    seeds = Counter(test_set for test_set, _ in matched)
    return ", ".join(f"{test_set} ({counted(count, 'seed')})" for test_set, count in seeds.items())


def _refuse_overwriting(stored: Results, name: str, by_seed: Mapping[int, Arrays]) -> None:
    for test_set, gold in stored.sets.items():
        for seed, earlier in stored.predictions(name, test_set).items():
            new = with_scales(by_seed.get(seed, {}))
            if gold.is_scored_in(new) and (earlier != predicted_labels(gold.pick(new), gold, gold.scale_in(new))).any():
                raise InputError(
                    f"{name} has other predictions for {test_set}, seed {seed}. "
                    "Add these as a further run with --seed, or overwrite those with --replace."
                )
