"""The settings that `tune` chose, filed by what determines a training. Test sets play no part in that."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from rich.console import Console

from bench.names import BASELINE
from bench.planning.entries import Entry
from bench.planning.kept_head import trains_encoder
from bench.planning.stages import Experiment
from bench.request import Request, flag
from bench.store.formats import naming_damage, read_json, write_json
from methods.baselines import FineTuned
from methods.bias.base import BiasModel, bias_of, name_with_bias
from methods.plugins import source_digests
from tasks import InputError
from tasks.data import tuned_on
from tasks.files import digest
from tasks.splits import TaskData


@dataclass(frozen=True)
class Tuning:
    settings: dict[str, Any]
    rule: str
    sentence: str
    contaminated: list[str]
    budget: int
    seeds: int
    candidates: list[dict[str, Any]]  # each one's settings, recipe and score
    recipe: dict[str, Any] = field(default_factory=dict)  # the chosen rates and epochs, where they changed
    group_labels: bool = False  # whether the rule read them


def save_tuning(out: Path, experiment: Experiment, entry: Entry, tuning: Tuning, *, only_search: bool) -> None:
    """The method's only search also serves a run that does not repeat its --set."""
    paths = _paths(out, experiment, entry)
    for path in paths if only_search else paths[:1]:
        write_json(path, asdict(tuning))


def with_tuned_settings(
    entries: Sequence[Entry], experiment: Experiment, out: Path, console: Console, request: Request
) -> list[Entry]:
    found = [(entry, next(filter(Path.is_file, _paths(out, experiment, entry)), None)) for entry in entries]
    if not any(path for _, path in found):
        raise InputError(
            f"--tuned finds no choice in {out} for these methods on {experiment.data.task.name}. "
            "Run tune first, with the same data, model, recipe and --set."
        )
    task, baseline = experiment.data.task, FineTuned.name if experiment.encoder.kept_outputs else BASELINE
    lacking = [entry.method for entry, path in found if not path]
    lacking = [method for method in lacking if method.search_space() or trains_encoder(method, task)]
    tuned = [_tuned(entry, path, experiment.data, request) if path else entry for entry, path in found]
    if any(method.name == baseline for method in lacking) and any(entry.recipe for entry in tuned):
        raise InputError(f"A tuned method needs the tuned baseline, and {baseline} is not tuned. Run tune to its end.")
    if untuned := [method.name + method.changes() for method in lacking if not isinstance(method, BiasModel)]:
        console.print(f"Note: not tuned for this data and recipe, and so left as they are: {', '.join(untuned)}.")
    return tuned


def _tuned(entry: Entry, path: Path, data: TaskData, request: Request) -> Entry:
    with naming_damage(path):
        tuning = Tuning(**read_json(path))
        method = entry.method.with_stored(tuning.settings)
    for name in entry.fixed:
        if getattr(method, name) != getattr(entry.method, name):
            raise InputError(
                f"--set {method.name}.{name} differs from what tune chose ({method.describe([name])}). "
                "Give that --set to tune as well, or leave out --tuned."
            )
    if name := next((name for name in request.recipe if name in tuning.recipe), ""):
        raise InputError(
            f"{flag(name)} differs from what tune chose for {method.name} ({tuning.recipe[name]:g}). "
            "Give that flag to tune as well, or leave it out here."
        )
    seen = tuning.contaminated
    if tuning.rule in data.task.tuning:  # a test set may have come since
        seen = list(dict.fromkeys([*seen, *tuned_on(data, tuning.rule, request.data_dir)]))
    return Entry(method, entry.required, entry.fixed, tuning.sentence, seen, tuning.recipe, tuning.group_labels)


def _paths(out: Path, experiment: Experiment, entry: Entry) -> list[Path]:
    """The file for the values that --set fixes, if it fixes any, and then the method's own."""
    method = entry.method
    terms = [experiment.training_terms, method.version, source_digests(method)]
    if (model := bias_of(method)) and name_with_bias(method) != method.name:
        terms += [name_with_bias(method), source_digests(model)]
    if method.group_labels:
        terms.append(experiment.keys.attributes)
    if related := experiment.keys.related_rows():  # they decide which rows are held out
        terms.append(related)
    key = digest(terms)[:8]
    endings = [f"-{digest(entry.fixed_settings)[:8]}", ""] if entry.fixed else [""]
    return [out / "runs" / "tuning" / experiment.data.task.name / f"{method.name}-{key}{end}.json" for end in endings]
