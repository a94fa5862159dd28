"""Copy what a report reads to another folder, without the data's texts and this machine's paths."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from bench.store.formats import read_json, write_arrays, write_json
from bench.store.local_paths import own_name, without_folders, without_folders_in
from bench.store.scores import MethodRecord, Protocol, ScoreStore, StoredTraining
from tasks.errors import InputError

_PLAIN_ID = re.compile(r"[\w.:#+-]{1,64}", re.ASCII)
_SHARED_ARRAYS = "reliability_"  # the others were fitted by a method, and may hold words of the data


def copy_protocol(protocol: Protocol, out: Path, to: Path) -> list[str]:
    """Returns notes on what was changed."""
    source, target = ScoreStore(out), ScoreStore(to)
    cleaned = Protocol(**without_folders_in(asdict(protocol)))
    target.save_protocol(replace(cleaned, labels=protocol.labels))
    shown = source.methods(protocol)
    if len({_shareable_row(row).name for row in shown}) < len(shown):
        raise InputError(
            f"Two rows of {protocol.task} differ only in a folder's path, which a bundle leaves out. "
            "Give the two files different names, and run those rows again."
        )
    for row in source.records(protocol):
        target.save_record(protocol, _shareable_row(row))
    for row in shown:
        for seed, scores in source.scores_by_seed(protocol, row).items():
            trainings = source.trainings(protocol, row, seed)
            names = {role: _copy_training(one, target) for role, one in trainings.items()}
            target.save_scores(protocol, _shareable_row(row), seed, scores, names)
    for path in (out / "runs" / "tuning" / protocol.tuned_task).glob("*.json"):
        if (tuning := read_json(path)).get("sentence") in {row.selection for row in shown}:
            write_json(to / path.relative_to(out), _shareable(tuning))
    return [
        note
        for name, described in protocol.test_sets.items()
        for key, digest in described.items()
        if key not in ("origin", "kind")
        for note in _copy_set(f"{protocol.task}, {name}", digest, source, target)
    ]


def _copy_set(name: str, digest: str, source: ScoreStore, target: ScoreStore) -> Iterator[str]:
    content = read_json(source.sets / f"{digest}.json")
    if not all(map(_PLAIN_ID.fullmatch, ids := content.get("ids", []))):
        content["ids"] = [f"row{number}" for number in range(1, len(ids) + 1)]
        yield f"{name}: the rows are numbered, since their own ids may be texts or paths."
    if "breakdowns" in content:
        content = without_folders_in(content)
    if "parent" in content:
        yield from _copy_set(name, content["parent"], source, target)
    target.save_set(digest, content)


def _copy_training(training: StoredTraining, target: ScoreStore) -> str:
    """Its record, and what the figures need. A note may quote an error, and so a row."""
    if not (folder := target.stages / training.folder.name).is_dir():
        write_json(folder / "run.json", _shareable(training.record | {"notes": []}))
        arrays = {name: array for name, array in training.arrays.items() if name.startswith(_SHARED_ARRAYS)}
        write_arrays(folder / "arrays.npz", arrays)
    return folder.name


def _shareable_row(row: MethodRecord) -> MethodRecord:
    return MethodRecord(**_shareable(asdict(row)))


def _shareable(record: Mapping[str, Any]) -> dict[str, Any]:
    """A setting that is a path also stands in the row's name and title, and may be of another machine."""
    values = (value for value in record.get("settings", {}).values() if isinstance(value, str) and "/" in value)
    paths = sorted(values, key=len, reverse=True)

    def cleaned(content: Any) -> Any:
        if isinstance(content, dict):
            return {key: cleaned(value) for key, value in content.items()}
        if isinstance(content, list):
            return list(map(cleaned, content))
        if not isinstance(content, str):
            return content
        for path in paths:
            content = content.replace(path, own_name(path))
        return without_folders(content)

    return {key: cleaned(value) for key, value in record.items()}
