"""Turn a TOML table into a dataclass, naming the key that is wrong."""

import dataclasses
import types
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from tasks.errors import InputError, unknown

T = TypeVar("T")
_KINDS = {str: "a text", int: "a whole number", float: "a number", bool: "true or false", list: "a list"}


def from_table(cls: type[T], table: object, key: str = "", **given: object) -> T:
    """Build `cls` from `table`. The fields in `given` are the caller's and may not stand in the table."""
    hints = get_type_hints(cls)
    every = dataclasses.fields(cls)  # type: ignore[arg-type]
    fields = {field.metadata.get("key", field.name): field for field in every if field.name not in given}
    fields.pop(None, None)  # those that are no keys
    prefix = f"{key}." if key else ""
    values = {}
    for name, value in _expect(dict, table, key).items():
        if name not in fields:
            raise unknown("key", prefix + name, (prefix + known for known in fields))
        values[fields[name].name] = convert(hints[fields[name].name], value, prefix + name)
    for name, field in fields.items():
        if field.name not in values and field.default is field.default_factory is dataclasses.MISSING:
            raise InputError(f"The key {prefix + name!r} is missing.")
    try:
        return cls(**values, **given)
    except InputError as error:
        raise InputError(f"In [{key}]: {error}" if key else str(error)) from None


def convert(hint: Any, value: object, key: str) -> Any:
    """Check `value` against a type annotation and return it in that form."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, types.UnionType):  # `X | None`, where TOML has no null, or `X | tuple[X, ...]`
        takes_list = isinstance(value, list) and get_origin(arguments[1]) is tuple
        return convert(arguments[1] if takes_list else arguments[0], value, key)
    if origin is Literal:
        if value not in arguments:
            raise unknown(key, str(value), arguments)
        return value
    if origin is tuple:
        return tuple(convert(arguments[0], item, key) for item in _expect(list, value, key))
    if origin is dict:
        return {name: convert(arguments[1], item, f"{key}.{name}") for name, item in _expect(dict, value, key).items()}
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return from_table(hint, value, key)
    return _expect(hint, float(value) if hint is float and type(value) is int else value, key)


def _expect(kind: type, value: object, key: str) -> Any:
    if type(value) is not kind:
        raise InputError(f"{key} must be {_KINDS.get(kind, 'a table')}, not {repr(value)[:200]}.")
    return value
