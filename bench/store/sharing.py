"""Copy what a report reads to another folder. Only the fields that are listed here go along."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bench.store.formats import read_json, write_arrays, write_json
from bench.store.paths import last_part, paths_in, renamed
from bench.store.scores import MethodRecord, Protocol, ScoreStore, StoredTraining
from tasks.errors import InputError

FIELDS = {
    "protocol": """
        id task title synthetic labels majority_label train_origin train_rows available_train_rows encoder terms
        test_sets last_run train_label_counts truncated max_test preset caption coarse_rule in_distribution planted
        single_text inputs
    """,
    "method": """
        name title settings position fingerprint last_run caveat planned_seeds oracle chosen selection contaminated
        imported reference group_labels recipe bias_head changes inputs skipped trains_further
    """,
    # Not its notes, which may quote an error, and so a row.
    "training": """
        key name version settings seed needs encoder terms rows steps selection software device processor threads path
        precision products packed cuda_graphs truncated seconds worker_peak_memory_mb loss_curve
    """,
    "tuning": "settings rule sentence contaminated budget seeds candidates recipe group_labels",
    "set": "labels ids gold clusters text_digest of_training_label parent positions breakdowns",
}
_PLAIN_ID = re.compile(r"[\w.:#+-]{1,64}", re.ASCII)
_SHARED_ARRAYS = "reliability_"  # the others were fitted by a method, and may hold words of the data


def copy_protocol(protocol: Protocol, out: Path, to: Path) -> list[str]:
    """Copy a table's results, and return notes on what was changed."""
    source, target = ScoreStore(out), ScoreStore(to)
    target.save_protocol(Protocol(**_allowed("protocol", asdict(protocol))))
    shown = source.methods(protocol)
    if len({_shared_entry(entry).name for entry in shown}) < len(shown):
        raise InputError(
            f"Two methods of {protocol.task} differ only in a folder's path, which a bundle leaves out. "
            "Give the two files different names, and run those methods again."
        )
    for entry in source.records(protocol):
        target.save_record(protocol, _shared_entry(entry))
    for entry in shown:
        for seed, scores in source.scores_by_seed(protocol, entry).items():
            trainings = source.trainings(protocol, entry, seed)
            names = {role: _copy_training(training, target) for role, training in trainings.items()}
            target.save_scores(protocol, _shared_entry(entry), seed, scores, names)
    for path in (out / "runs" / "tuning" / protocol.tuned_task).glob("*.json"):
        if (tuning := read_json(path)).get("sentence") in {entry.selection for entry in shown}:
            tried = [candidate["settings"] for candidate in (tuning, *tuning["candidates"])]
            write_json(to / path.relative_to(out), _allowed("tuning", tuning, tried))
    return [
        note
        for name, described in protocol.test_sets.items()
        for key in ("digest", "slices", "groups")
        if key in described
        for note in _copy_set(f"{protocol.task}, {name}", described[key], source, target)
    ]


def _allowed(kind: str, content: Mapping[str, Any], settings: Iterable[object] = ()) -> dict[str, Any]:
    """Select the listed fields. A setting that is a path loses its folders, also where a name or a title repeats it."""
    return renamed({name: content[name] for name in FIELDS[kind].split() if name in content}, paths_in([*settings]))


def _shared_entry(entry: MethodRecord) -> MethodRecord:
    content, described = asdict(entry), [*entry.chosen.values()]
    if entry.skipped:  # it has no settings but those in its name
        described.append(entry.name.partition("[")[2].removesuffix("]"))
        content["skipped"] = "The reason names a file, and is left out." if "/" in entry.skipped else entry.skipped
    values = [re.split(r"(?:^|,)\w+=", text) for text in described]
    return MethodRecord(**_allowed("method", content, [entry.settings, values]))


def _copy_set(name: str, digest: str, source: ScoreStore, target: ScoreStore) -> Iterator[str]:
    content = _allowed("set", read_json(source.sets / f"{digest}.json"))
    if not all(map(_PLAIN_ID.fullmatch, ids := content.get("ids", []))):
        content["ids"] = [f"row{number}" for number in range(1, len(ids) + 1)]
        yield f"{name}: the rows are numbered, since their own ids may be texts or paths."
    for values in (values for breakdown in content.get("breakdowns", []) for values in breakdown["slices"]):
        values[:] = [last_part(value) if value.startswith(("/", "~")) else value for value in values]
    if "parent" in content:
        yield from _copy_set(name, content["parent"], source, target)
    target.save_set(digest, content)


def _copy_training(training: StoredTraining, target: ScoreStore) -> str:
    """Copy its record, and the arrays that the figures need."""
    if not (folder := target.stages / training.folder.name).is_dir():
        record = training.record
        write_json(folder / "run.json", _allowed("training", record, [record.get("settings")]))
        arrays = {name: array for name, array in training.arrays.items() if name.startswith(_SHARED_ARRAYS)}
        write_arrays(folder / "arrays.npz", arrays)
    return folder.name
