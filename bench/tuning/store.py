"""The settings that `tune` chose, filed by what determines a training. Test sets play no part in that."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from rich.console import Console

from bench.choices import Choice
from bench.plan import Experiment
from bench.store.formats import naming_damage, read_json, write_json
from methods import Method
from methods.plugins import source_digests
from tasks import InputError
from tasks.files import digest


@dataclass(frozen=True)
class Tuning:
    settings: dict[str, Any]
    rule: str
    sentence: str
    contaminated: list[str]
    budget: int
    seeds: int
    candidates: list[dict[str, Any]]  # each one's settings and score


def save_tuning(out: Path, experiment: Experiment, method: Method, tuning: Tuning) -> None:
    write_json(_path(out, experiment, method), asdict(tuning))


def with_tuned_settings(choices: Sequence[Choice], experiment: Experiment, out: Path, console: Console) -> list[Choice]:
    paths = {choice.method.name: _path(out, experiment, choice.method) for choice in choices}
    if not any(path.is_file() for path in paths.values()):
        raise InputError(
            f"--tuned finds no choice in {out} for these methods on {experiment.data.task.name}. "
            "Run tune first, with the same data, model and recipe."
        )
    untuned = [c.method.name for c in choices if c.method.search_space() and not paths[c.method.name].is_file()]
    if untuned:
        console.print(f"Note: not tuned for this data and recipe, and so left as they are: {', '.join(untuned)}.")
    return [_tuned(choice, path) if (path := paths[choice.method.name]).is_file() else choice for choice in choices]


def _tuned(choice: Choice, path: Path) -> Choice:
    with naming_damage(path):
        tuning = Tuning(**read_json(path))
        method = choice.method.with_stored(tuning.settings)
    for name in choice.fixed:
        if getattr(method, name) != getattr(choice.method, name):
            raise InputError(
                f"--set {method.name}.{name} differs from what tune chose ({method.describe([name])}). "
                "Give that --set to tune as well, or leave out --tuned."
            )
    return replace(choice, method=method, selection=tuning.sentence, contaminated=tuning.contaminated)


def _path(out: Path, experiment: Experiment, method: Method) -> Path:
    key = digest([experiment.training_terms, method.version, source_digests(method)])[:8]
    return out / "runs" / "tuning" / experiment.data.task.name / f"{method.name}-{key}.json"
