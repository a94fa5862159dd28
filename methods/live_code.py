"""Code that is known only as Python objects, such as a class from a notebook's cell: hash it, and pickle it."""

import dis
import hashlib
import io
import sys
from collections.abc import Iterator, Mapping, Set
from contextlib import ExitStack
from functools import cache, cached_property, lru_cache
from pathlib import Path
from pickle import PicklingError
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle
import safetensors.torch
from torch import Tensor

from methods.loading import sources
from methods.sources import is_installed
from tasks.errors import InputError, first_line

_CACHED_FUNCTION = type(cache(len))
_modules = {"__main__"}  # whose code counts in the names of stages, and travels to workers
_digests: WeakKeyDictionary[type, str] = WeakKeyDictionary()


def include(module: str) -> None:
    _modules.add(module)


def forget_digests() -> None:
    """A cell may since have changed a function or a value that a class uses."""
    _digests.clear()


def class_digests(cls: type) -> list[str]:
    """Of the class, with the user's functions, classes and values that it names. Empty unless it is such code."""
    if cls not in _digests and any(is_included(base.__module__) for base in cls.__mro__):
        _digests[cls] = _Hasher().digest(cls)[:16]
    return [_digests[cls]] if cls in _digests else []


def pickled(value: object) -> bytes:
    """For a process that lacks the user's modules."""
    with ExitStack() as stack:
        for module in filter(None, map(sys.modules.get, _modules - cloudpickle.list_registry_pickle_by_value())):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            _Pickler(file := io.BytesIO()).dump(value)
        except (TypeError, PicklingError) as error:
            raise InputError(
                f"A method uses a value that cannot be sent to a worker ({first_line(error)}). "
                "Make that value inside the hook that needs it, or use --executor inline."
            ) from error
    return file.getvalue()


def is_included(module: str) -> bool:
    return module in _modules and module not in sources


def _is_users(module: str) -> bool:
    """Also a helper module that lies beside the notebook or script, which is included from then on."""
    package = str(module).partition(".")[0]
    if module not in _modules and (file := getattr(sys.modules.get(module), "__file__", None)):
        folders = {Path.cwd(), Path(sys.path[0]).absolute()}
        beside = any(Path(file).with_suffix("").is_relative_to(folder / package) for folder in folders)
        if beside and not is_installed(package):
            include(module)
    return is_included(module)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """cloudpickle sends a cached function by its name, and refuses a cached property."""
        if isinstance(value, _CACHED_FUNCTION) and is_included(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, cached_property):
            return cached_property, (value.func,), {"attrname": value.attrname}
        return super().reducer_override(value)


def _cached(function: Any, options: Mapping[str, Any]) -> object:
    return lru_cache(**options)(function)


class _Hasher:
    """Unlike a pickle, it sees no addresses, line numbers or orders of sets, which differ between two kernels."""

    def __init__(self) -> None:
        self.seen: dict[int, tuple[object, str]] = {}  # holding an object keeps its id from being used again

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
            case ModuleType() if _is_users(value.__name__):
                return [_own_members(value)]
            case ModuleType():
                return [value.__name__]
            case type() if _is_users(value.__module__) or any(is_included(base.__module__) for base in value.__mro__):
                return [value.__bases__, _own_members(value)]
            case FunctionType() if _is_users(value.__module__) or "<locals>" in value.__qualname__:
                used = {name: value.__globals__.get(name) for name in _global_names(value.__code__)}
                cells = [cell.cell_contents for cell in value.__closure__ or () if cell != type(cell)()]
                return [value.__code__, value.__defaults__, value.__kwdefaults__, cells, used]
            case type() | FunctionType():
                return [value.__module__, value.__qualname__]
            case CodeType():
                return [value.co_code, value.co_exceptiontable, value.co_consts, value.co_names, value.co_varnames]
            case property():
                return [value.fget]
            case Tensor():
                return [safetensors.torch.save({"": value.detach().cpu().contiguous()})]
            case Set():
                return [*sorted(map(self.digest, value))]
            case Mapping():
                return [*value.items()]
            case list() | tuple():
                return [type(value), *value]
            case _ if hasattr(value, "__wrapped__"):  # a static, class or cached method
                return [value.__wrapped__]
        try:
            reduced = value.__reduce_ex__(4)
        except Exception:  # a lock or an open file, which has no content to count
            return [type(value)]
        return [[*part] if isinstance(part, Iterator) else part for part in reduced]


def _own_members(owner: type | ModuleType) -> dict[str, object]:
    """Without what Python notes there, some of it only on first use."""
    return {name: one for name, one in vars(owner).items() if isinstance(one, FunctionType) or name[:2] != "__"}


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _global_names(inner)
