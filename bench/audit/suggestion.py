"""Choose the `run` command that suits this machine, and estimate its time. Nothing is fetched."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bench.audit import Examined
from bench.execution.forecast import Forecast, Hardware, local_hardware
from bench.judging.stats import FEWEST_SEEDS
from bench.models.cost import BERT_BASE
from bench.planning.biases import with_biases, with_references
from bench.planning.entries import choose_methods
from bench.planning.pending import pending
from bench.planning.presets import LAPTOP, laptop_flags
from bench.planning.stages import Experiment, plan_trials
from bench.request import SEEDS, Machine, flag
from methods.pretrained.checkpoints import Checkpoint, checkpoint_at_hand
from tasks.neutral import FEWEST_ROWS, neutral_positions
from tasks.rows import sample
from tasks.splits import Split, TaskData

_PATIENCE = 3600  # seconds
_ROWS_SEEN = 10_000  # in a training of the laptop's encoder, as in the preset for SNLI
_MOST_EPOCHS = 10
_UNREAD_ROWS = 3000  # assumed of a test set that is not on this machine
_LONGEST_ROW = 512  # where --max-length follows the rows
# The sizes of encoders that may not be fetched yet. Any other is taken to be as large as BERT-base.
_SIZES: dict[str | None, dict[str, Any]] = {
    LAPTOP.model: {"hidden_size": 384, "num_hidden_layers": 6},
    "google/bert_uncased_L-2_H-128_A-2": {"hidden_size": 128, "num_hidden_layers": 2},
}
Flags = dict[str, Any]  # by the names of a request's fields


@dataclass(frozen=True)
class Suggestion:
    flags: list[str]
    seconds: float
    time: str  # in words
    warning: str  # why the run may end without a verdict


def suggest(examined: Examined, methods: Sequence[str], bias: Sequence[str]) -> Suggestion:
    """Take the fullest run that ends within an hour, or else the quickest."""
    hardware, tried = local_hardware(Machine()), []
    for flags in _choices(examined, hardware):
        forecast = _forecast(examined, methods, bias, flags)
        words = [part for name, value in flags.items() for part in (flag(name), str(value))]
        seconds = forecast.total_seconds(hardware)
        tried.append(Suggestion(words, seconds, forecast.in_words(hardware), _warning(examined, flags)))
        if seconds <= _PATIENCE:
            break
    return min(tried, key=lambda suggestion: suggestion.seconds)


def _choices(examined: Examined, hardware: Hardware) -> Iterator[Flags]:
    yield {"seeds": SEEDS}
    task, rows, smaller = examined.task, len(examined.train), Flags()
    if hardware.kind == "cpu":
        smaller = {"preset": "laptop"}
        if not task.is_builtin(task.train) and laptop_flags(task) == vars(LAPTOP):
            # The preset's one epoch on few rows would teach the encoder too little for a verdict.
            more: Flags = {"max_train": _ROWS_SEEN} if rows > laptop_flags(task)["max_train"] else {}
            if (epochs := min(_MOST_EPOCHS, round(_ROWS_SEEN / rows))) > 1:
                more["epochs"] = epochs
            yield smaller | more | {"seeds": SEEDS}
        yield smaller | {"seeds": SEEDS}
    yield smaller | {"seeds": FEWEST_SEEDS}


def _settled(examined: Examined, flags: Flags) -> Flags:
    return (laptop_flags(examined.task) if "preset" in flags else {}) | flags


def _forecast(examined: Examined, methods: Sequence[str], bias: Sequence[str], flags: Flags) -> Forecast:
    """Plan the run as `run` would, but with nothing stored."""
    task, flags = examined.task, _settled(examined, flags)
    changes = {name: value for name, value in flags.items() if name in vars(task.recipe)}
    length = task.recipe.max_length if task.states_length else _LONGEST_ROW
    recipe = replace(task.recipe, **changes, max_length=length, select="last-epoch")  # which needs no validation rows
    encoder = checkpoint_at_hand(recipe.model) or Checkpoint(recipe.model, "", "", _SIZES.get(recipe.model, BERT_BASE))
    unread = sample(examined.train, _UNREAD_ROWS)
    tests = {
        name: Split(sample(examined.tests.get(name, unread), flags.get("max_test")), name, "")
        for name, spec in task.test.items()
        if not spec.parent
    }
    train = Split(sample(examined.train, flags.get("max_train")), "train", "")
    experiment = Experiment(
        TaskData(task, train, examined.train, tests, {}, []), recipe, encoder, flags.get("preset", "")
    )
    bias = bias or [examined.simplest_bias]  # the task's own may be a user's code, or need a download
    entries = with_references(with_biases(choose_methods(methods, task), bias, task), bias, task)
    trials = plan_trials(experiment, [entry.method for entry in entries], flags["seeds"])
    return Forecast(experiment, pending(experiment, trials, is_stored=lambda stage, sets: False), Machine())


def _warning(examined: Examined, flags: Flags) -> str:
    """The share of the examined rows that a neutral set would keep tells how many test rows it will."""
    task = examined.task
    if task.attribute or {"challenge", "neutral"} & set(map(task.kind_of, task.test)):
        return ""
    logits = examined.logits.get(examined.simplest_bias)
    if logits is None or (tested_on := examined.tests.get(task.in_distribution or "")) is None:
        return ""
    share = len(neutral_positions(logits, [examined.rows[row].label for row in examined.probed])) / len(logits)
    rows = round(share * min(len(tested_on), _settled(examined, flags).get("max_test", math.inf)))
    if rows >= FEWEST_ROWS:
        return ""
    return (
        f"That run may give no verdict: its neutral set would have about {rows} rows, and needs {FEWEST_ROWS}. "
        "Add rows, or a challenge set with --also-test."
    )
