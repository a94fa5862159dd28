"""The settings that `tune` chose, filed by what determines a training. Test sets play no part in that."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from rich.console import Console

from bench.planning.choices import Choice
from bench.planning.plan import Experiment
from bench.store.formats import naming_damage, read_json, write_json
from methods.bias.base import bias_of, name_with_bias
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


def save_tuning(out: Path, experiment: Experiment, choice: Choice, tuning: Tuning, *, only_search: bool) -> None:
    """The method's only search also serves a run that does not repeat its --set."""
    paths = _paths(out, experiment, choice)
    for path in paths if only_search else paths[:1]:
        write_json(path, asdict(tuning))


def with_tuned_settings(choices: Sequence[Choice], experiment: Experiment, out: Path, console: Console) -> list[Choice]:
    found = [(choice, next(filter(Path.is_file, _paths(out, experiment, choice)), None)) for choice in choices]
    if not any(path for _, path in found):
        raise InputError(
            f"--tuned finds no choice in {out} for these methods on {experiment.data.task.name}. "
            "Run tune first, with the same data, model, recipe and --set."
        )
    if untuned := [c.method.name + c.method.changes() for c, path in found if c.method.search_space() and not path]:
        console.print(f"Note: not tuned for this data and recipe, and so left as they are: {', '.join(untuned)}.")
    return [_tuned(choice, path) if path else choice for choice, path in found]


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


def _paths(out: Path, experiment: Experiment, choice: Choice) -> list[Path]:
    """The file for the values that --set fixes, if it fixes any, and then the method's own."""
    method = choice.method
    terms = [experiment.training_terms, method.version, source_digests(method)]
    if (model := bias_of(method)) and name_with_bias(method) != method.name:
        terms += [name_with_bias(method), source_digests(model)]
    key = digest(terms)[:8]
    endings = [f"-{digest(choice.fixed_settings)[:8]}", ""] if choice.fixed else [""]
    return [out / "runs" / "tuning" / experiment.data.task.name / f"{method.name}-{key}{end}.json" for end in endings]
