"""A method's hyper-parameters: declaring them, and changing them from the command line."""

import dataclasses
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform, get_type_hints

from tasks.errors import InputError, unknown
from tasks.schema import convert

T = TypeVar("T")


def tunable(
    default: T,
    search: Sequence[T] = (),
    *,
    retrains: bool = True,
    minimum: float = -math.inf,
    maximum: float = math.inf,
    added_later: bool = False,
) -> T:
    """Declare a setting with the values worth searching. `retrains=False` is for one that only `decide` reads.

    `added_later` is for one that a released method did not have, and whose default does what the method did then.
    """
    metadata = {"search": tuple(search), "retrains": retrains, "minimum": minimum, "maximum": maximum}
    # By keyword only, so that the settings of subclasses keep their positions.
    return dataclasses.field(default=default, metadata=metadata | {"added_later": added_later}, kw_only=added_later)


@dataclass_transform(frozen_default=True)
@dataclasses.dataclass(frozen=True)
class Configured:
    """Makes each subclass a frozen dataclass whose fields are its settings."""

    name: ClassVar[str]
    version: ClassVar[int] = 1  # raise it when a change of code makes stored results stale

    def __init_subclass__(cls, name: str | None = None) -> None:
        cls.name = name or cls.__name__  # never inherited: stored stages are filed under it
        dataclasses.dataclass(frozen=True)(cls)

    def settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def training_settings(self) -> dict[str, Any]:
        fields = dataclasses.fields(self)
        return {field.name: getattr(self, field.name) for field in fields if field.metadata.get("retrains", True)}

    def hashed_settings(self, *, training_only: bool = False) -> dict[str, Any]:
        """The settings that name what is stored. One that was added later counts only when it is changed."""
        values = self.training_settings() if training_only else self.settings()
        later = {field.name: field.default for field in dataclasses.fields(self) if field.metadata.get("added_later")}
        return {name: value for name, value in values.items() if name not in later or value != later[name]}

    def search_space(self) -> dict[str, list[Any]]:
        """The declared values of each setting that has some, as --set would give them."""
        declared = {field.name: field.metadata.get("search") for field in dataclasses.fields(self)}
        floats = [name for name, hint in get_type_hints(type(self)).items() if hint in (float, float | None)]
        return {
            name: [float(value) if name in floats and value is not None else value for value in values]
            for name, values in declared.items()
            if values
        }

    def changes(self, *, training_only: bool = False) -> str:
        """Changed settings as an entry's name shows them: `[alpha=0.5]`, or nothing."""
        changed = [name for name in self.changed_settings() if name in self.training_settings() or not training_only]
        return f"[{self.describe(changed)}]" if changed else ""

    def changed_settings(self) -> list[str]:
        return [field.name for field in dataclasses.fields(self) if getattr(self, field.name) != field.default]

    def describe(self, names: Iterable[str]) -> str:
        return ",".join(f"{name}={_shown(getattr(self, name))}" for name in names)

    def with_stored(self, settings: Mapping[str, Any]) -> Self:
        """A copy with settings that came back from JSON, which has no tuples."""
        lists = {name: tuple(value) for name, value in settings.items() if isinstance(value, list)}
        return dataclasses.replace(self, **{**settings, **lists})

    def with_settings(self, typed: Mapping[str, str]) -> Self:
        """A copy with settings as a user typed them."""
        fields = {field.name: field for field in dataclasses.fields(self)}
        hints = get_type_hints(type(self))
        values = {}
        for name, text in typed.items():
            key = f"{self.name}.{name}"
            if name not in fields:
                raise unknown("setting", key, (f"{self.name}.{known}" for known in fields))
            values[name] = convert(hints[name], text if hints[name] is str else _literal(text), key)
            if isinstance(values[name], int | float):
                _require_range(key, values[name], fields[name].metadata)
        return dataclasses.replace(self, **values)


def _literal(text: str) -> object:
    for parse in (int, float, json.loads):
        try:
            return parse(text.lower())
        except ValueError:
            continue
    return text


def _require_range(key: str, value: float, limits: Mapping[str, Any]) -> None:
    low, high = limits.get("minimum", -math.inf), limits.get("maximum", math.inf)
    if not abs(value) < math.inf:
        raise InputError(f"{key} must be a finite number, not {value}.")
    if not low <= value <= high:
        bound = f"at least {low:g}" if value < low else f"at most {high:g}"
        raise InputError(f"{key} must be {bound}, not {value}.")


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
