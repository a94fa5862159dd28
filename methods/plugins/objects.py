"""Code as Python objects, such as a class from a notebook's cell: hash it, and pickle it."""

import copyreg
import dis
import hashlib
import io
import pickle
import sys
from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from contextlib import ExitStack
from functools import cache, cached_property, lru_cache
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import cloudpickle
import safetensors.torch
from torch import Tensor

from methods.plugins.loading import executed
from methods.plugins.sources import is_installed, read_source
from tasks.errors import InputError, first_line

included = {"__main__"}  # the modules whose objects count in the keys of stages, and travel to workers
_FIX = "Make that value inside the hook that needs it."


def is_included(module: str) -> bool:
    return module in included and module not in executed


@cache
def hash_class(cls: type) -> tuple[str, set[str]]:
    """Hash a class, with the user's functions, classes and values that it names, and list the names in their code."""
    try:
        return (hasher := _Hasher()).digest(cls)[:16], hasher.names
    except Exception as error:
        raise InputError(
            f"{cls.__name__} uses a value that cannot be hashed ({first_line(error)}), so a change in it would go "
            f"unnoticed. {_FIX}"
        ) from error


def pickled(value: object) -> bytes:
    """Pickle for a process that lacks the user's modules."""
    with ExitStack() as stack:
        for module in filter(None, map(sys.modules.get, included - cloudpickle.list_registry_pickle_by_value())):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            _Pickler(file := io.BytesIO()).dump((included, value))
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(f"A method's value cannot be sent to a worker ({first_line(error)}). {_FIX}") from error
    return file.getvalue()


def unpickled(content: bytes) -> Any:
    modules, value = pickle.loads(content)
    included.update(modules)
    return value


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """cloudpickle sends a cached function by its name, and refuses a cached property."""
        if isinstance(value, type(hash_class)) and is_included(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, cached_property):
            return cached_property, (value.func,), {"attrname": value.attrname}
        return super().reducer_override(value)


def _cached(function: Any, options: Mapping[str, Any]) -> object:
    return lru_cache(**options)(function)


def _is_users(module: str) -> bool:
    """Whether it is included. A module beside the notebook or script is, from now on."""
    package = str(module).partition(".")[0]
    places = [folder / package for folder in (Path.cwd(), Path(sys.path[0]).absolute())]
    if any(place.is_dir() or Path(f"{place}.py").is_file() for place in places) and not is_installed(package):
        file = getattr(sys.modules.get(module) or import_module(module), "__file__", None)
        if file is None or any(map(Path(file).with_suffix("").is_relative_to, places)):
            included.add(module)
    return is_included(module)


class _Hasher:
    """Hashes what a pickle holds, without addresses, line numbers and the order of sets, which differ by kernel."""

    def __init__(self) -> None:
        self.seen: dict[int, tuple[object, str]] = {}  # holding an object keeps its id from being used again
        self.names: set[str] = set()

    def digest(self, value: object) -> str:
        if value is None or type(value) in (bool, int, float, complex, str):
            return repr(value)
        if id(value) not in self.seen:
            self.seen[id(value)] = value, "itself"
            content = value if isinstance(value, bytes) else ",".join(map(self.digest, self._parts(value))).encode()
            self.seen[id(value)] = value, hashlib.sha256(content).hexdigest()
        return self.seen[id(value)][1]

    def _parts(self, value: Any) -> list[object]:
        match value:
            case ModuleType():
                return [_members(value) if _is_users(value.__name__) else value.__name__]
            case type() | FunctionType() if value.__module__ in executed:
                return [value.__qualname__, executed[value.__module__].digests]
            case type() if _is_users(value.__module__) or any(is_included(base.__module__) for base in value.__mro__):
                return [value.__bases__, _members(value)]
            case FunctionType() if _is_users(value.__module__) or "<locals>" in value.__qualname__:
                used = dict(_named(value.__code__, value.__globals__)) | _members(value)
                cells = [cell.cell_contents for cell in value.__closure__ or () if cell != type(cell)()]
                return [value.__code__, value.__defaults__, value.__kwdefaults__, cells, used]
            case type() | FunctionType():
                return [value.__module__, value.__qualname__]
            case CodeType():
                self.names.update(value.co_names)
                return [value.co_code, value.co_exceptiontable, value.co_consts, value.co_names, value.co_varnames]
            case property():
                return [value.fget]
            case cached_property():
                return [value.func]
            case staticmethod() | classmethod():
                return [value.__func__]
            case Tensor():
                return [safetensors.torch.save({"": value.detach().cpu().contiguous()})]
            case set() | frozenset():
                return [*sorted(map(self.digest, value))]
            case _ if type(value) in (dict, MappingProxyType):
                return [*value.items()]
            case KeysView() | ValuesView() | ItemsView():
                return [*value]
            case list() | tuple() if type(value) in (list, tuple):
                return [type(value), *value]
        reduce = copyreg.dispatch_table.get(type(value))
        reduced: Any = reduce(value) if reduce else value.__reduce_ex__(4)
        if isinstance(reduced, str):  # a global, by its name
            return [value.__wrapped__] if hasattr(value, "__wrapped__") else [getattr(value, "__module__", ""), reduced]
        return [[*part] if index > 2 and part is not None else part for index, part in enumerate(reduced[:5])]


def _members(owner: object) -> dict[str, object]:
    """Members, except Python's own `__x__` attributes."""
    members, skipped = vars(owner).items(), ("__", "_abc_")
    return {name: value for name, value in members if isinstance(value, FunctionType) or not name.startswith(skipped)}


def _named(code: CodeType, names: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    """The globals that the code reads, and the user's modules that it imports."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for index, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield step.argval, names.get(step.argval)
        elif step.opname == "IMPORT_NAME":
            name = resolve_name("." * steps[index - 2].argval + step.argval, names.get("__package__"))
            if _is_users(name):  # this process has the module, and a worker reads its files
                module = sys.modules[name]
                files = sorted(file for path in getattr(module, "__path__", ()) for file in Path(path).rglob("*.py"))
                yield name, [module, *(read_source(file).digests for file in files or [Path(str(module.__file__))])]
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _named(inner, names)
