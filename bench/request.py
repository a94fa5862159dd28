"""What a user asks for. The command line and `bench.run` both build these two objects, from the same keywords."""

import math
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, get_origin, get_type_hints

from tasks.errors import InputError, unknown
from tasks.recipe import ArchitectureName, BiasHead, HeadOrigin, PresetName, Recipe, Selection
from tasks.schema import convert
from tasks.spec import Columns, Place, Task

SEEDS, MOST_SEEDS = 5, 1000
Precision = Literal["auto", "fp32", "bf16"]
First = Literal["claim", "evidence"]
PRECISION_VARIABLE = "DEBIAS_BENCH_PRECISION"
_RANGES = {"seeds": (1, MOST_SEEDS), "max_train": (2, math.inf), "max_test": (2, math.inf)}
_RANGES |= {"runs_per_gpu": (1, 64), "threads": (1, 1024)}


@dataclass(frozen=True, kw_only=True)
class Request:
    """All that decides the numbers. Each field is a flag, and None leaves the choice to the preset or the task."""

    task: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    bias: tuple[str, ...] = ()
    suite: str | None = None
    also_test: tuple[str, ...] = ()
    plant: tuple[str, ...] = ()
    plant_in: Place | None = None
    seeds: int | None = None
    set: tuple[str, ...] = ()
    tuned: bool = False
    model: str | None = None
    head: HeadOrigin | None = None
    labels: str | None = None
    first: First | None = None
    data_dir: Path | None = None
    claim: str | None = None
    evidence: str | None = None
    text: str | None = None
    label: str | None = None
    group: str | None = None
    attribute: str | None = None
    preset: PresetName | None = None
    max_train: int | None = None
    max_test: int | None = None
    epochs: int | None = None
    lr: float | None = None
    head_lr: float | None = None
    warmup: float | None = None
    weight_decay: float | None = None
    batch_size: int | None = None
    max_length: int | None = None
    lora: int | None = None
    select: Selection | None = None
    bias_head: BiasHead | None = None
    architecture: ArchitectureName | None = None

    def __post_init__(self) -> None:
        if self.plant_in and not self.plant:
            raise InputError("--plant-in says where --plant puts its cue. Give --plant too, such as --plant 0.9.")
        if self.plant and (self.suite or self.also_test):
            other = "--suite" if self.suite else "--also-test"
            raise InputError(f"--plant makes its own test sets, so it does not go with {other}.")

    @property
    def columns(self) -> Columns:
        return Columns(*(getattr(self, name) for name in Columns._fields))

    @property
    def recipe(self) -> dict[str, Any]:
        """The parts of the recipe that the user gave."""
        return {term.name: value for term in fields(Recipe) if (value := vars(self).get(term.name)) is not None}

    def check_first(self, task: Task) -> None:
        if self.first and task.single_text:
            raise InputError(f"--first is for pairs, and {task.name} has single texts.")

    @property
    def place(self) -> Place | None:
        """Where a cue is planted, if one is."""
        return (self.plant_in or "claim") if self.plant else None

    @property
    def source_preset(self) -> PresetName | None:
        """The preset whose own training rows are read. With --max-train, the user may want more than it has."""
        return None if self.max_train else self.preset


@dataclass(frozen=True, kw_only=True)
class Machine:
    """Where and how the stages run, and what is kept of them. None of it changes a table, except by rounding."""

    out: Path = Path("results")
    address: str | None = None
    executor: Literal["ray", "inline"] = "ray"
    precision: Precision = "auto"
    threads: int = 1
    plain: bool = False
    runs_per_gpu: int = 1
    keep_weights: bool = False
    time_limit: float | None = None
    log: Literal["tensorboard"] | None = None
    prepare_only: bool = False
    dry_run: bool = False
    started: float = field(default_factory=time.monotonic, init=False, compare=False)

    def __post_init__(self) -> None:
        if self.executor == "inline" and (self.address or self.runs_per_gpu > 1):
            other = "--address" if self.address else "--runs-per-gpu"
            raise InputError(f"{other} needs Ray, so it does not go with --executor inline.")
        if self.time_limit is not None and not self.time_limit > 0:
            raise InputError(f"--time-limit must be above 0 minutes, not {self.time_limit:g}.")

    @property
    def deadline(self) -> float:
        """When the last stage may start, on the monotonic clock."""
        return self.started + 60 * (self.time_limit or math.inf)

    def require_here(self) -> None:
        """Refuse what this machine cannot do, before anything is read."""
        if not (nearest := next(filter(Path.exists, [self.out, *self.out.absolute().parents]))).is_dir():
            raise InputError(f"--out {self.out} cannot be a folder, because {nearest} is a file.")
        if self.log and not find_spec("tensorboard"):
            raise InputError("--log tensorboard needs TensorBoard: pip install tensorboard")


KEYWORDS = {name: hint for cls in (Request, Machine) for name, hint in get_type_hints(cls).items() if name != "started"}
EVALUATE_KEYWORDS = {"task", "also_test", "data_dir", *Columns._fields, "max_test", "max_length", "out", "precision"}
EVALUATE_KEYWORDS |= {"labels", "first"}


def read_keywords(keywords: Mapping[str, Any]) -> tuple[Request, Machine]:
    """Check the values as a user gives them, and bring them to their fields' form. None means not given."""
    given = {"precision": os.environ.get(PRECISION_VARIABLE) or "auto"}
    given |= {name: value for name, value in keywords.items() if value is not None}
    values = {name: _checked(name, value) for name, value in given.items()}
    of_request = {slot.name: values.pop(slot.name) for slot in fields(Request) if slot.name in values}
    return Request(**of_request), Machine(**values)


def given_flags(*parts: Request | Machine) -> dict[str, Any]:
    """The fields that differ from their defaults."""
    values = ((slot, getattr(part, slot.name)) for part in parts for slot in fields(part) if slot.init)
    return {slot.name: value for slot, value in values if value != slot.default}


def spelled(flags: Mapping[str, Any]) -> Iterator[str]:
    """The command line that gives those values."""
    for name, values in flags.items():
        yield from (flag(name) if value is True else f"{flag(name)}={value}" for value in several(values))


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def listed(typed: Sequence[str]) -> list[str]:
    return [name.strip() for text in typed for name in text.split(",") if name.strip()]


def _checked(name: str, value: Any) -> Any:
    if name not in KEYWORDS:
        raise unknown("keyword", name, KEYWORDS)
    if get_origin(KEYWORDS[name]) is tuple:
        return _texts(name, value)
    if name == "labels":
        value = [f"{theirs}={ours}" for theirs, ours in value.items()] if isinstance(value, Mapping) else value
        return ",".join(map(str, several(value)))
    if isinstance(value, list | tuple | range):
        raise InputError(f"{name} takes one value, not {value!r}.")
    if KEYWORDS[name] is bool and not isinstance(value, bool):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    value = str(value) if isinstance(value, Path) else getattr(value, "item", lambda: value)()  # NumPy's numbers
    if name in ("out", "data_dir"):
        return Path(convert(str, value, flag(name))).expanduser()
    value, (low, high) = convert(KEYWORDS[name], value, flag(name)), _RANGES.get(name, (0, 0))
    if name in _RANGES and not low <= value <= high:
        bound = f"at least {low}" if value < low else f"at most {high}"
        raise InputError(f"{flag(name)} must be {bound}, not {value}.")
    return value


def _texts(name: str, value: Any) -> tuple[str, ...]:
    """The values of a flag that takes several. Commas separate them, except in a file's name or a setting."""
    if isinstance(value, Mapping) and name == "set":
        value = [f"{key}={choice}" for key, values in value.items() for choice in several(values)]
    texts = list(map(str, several(value)))
    if name != "set":
        texts = [part for text in texts for part in ([text] if _is_file(text) else listed([text]))]
        if not texts and (name not in ("also_test", "bias") or value):
            raise InputError(f"{flag(name)} is empty. Give one or more values, separated by commas.")
    return tuple(dict.fromkeys(texts))


def task_bias(task: Task) -> str:
    """A file that a task file names as its bias model lies beside it."""
    return str(task.folder / Path(task.bias).expanduser()) if task.folder and is_plugin_file(task.bias) else task.bias


def is_plugin_file(name: str) -> bool:
    return name.lower().endswith(".py")


def several(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _is_file(text: str) -> bool:
    return os.path.isfile(os.path.expanduser(text))  # noqa: PTH111, PTH113 - pathlib raises on a long list of names
