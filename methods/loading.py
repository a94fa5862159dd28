"""Execute a plug-in's code from its text, with helper modules that no other execution shares."""

import builtins
import importlib
import linecache
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, fields
from pathlib import Path
from types import ModuleType
from typing import Any, SupportsIndex, TypeVar

from methods.base import Method
from methods.registry import OWN_REGISTRY
from methods.settings import Configured
from methods.sources import PluginCode, absolute_name, module_files

C = TypeVar("C", bound=Configured)
sources: dict[str, PluginCode] = {}  # by the name of each module that has been executed


@dataclass(frozen=True)
class _Origin:
    """How to find a class again in another execution of its plug-in."""

    source: PluginCode
    helper: str  # empty for the plug-in's own file
    name: str


class LoadedPlugin:
    def __init__(self, source: PluginCode) -> None:
        self.source = source
        self.methods: dict[str, type[Method]] = {}  # what it and its helpers register
        self.modules: dict[str, ModuleType] = {}  # by the name that it imports them by; its own is ""
        self._classes: dict[tuple[str, str], type[Configured]] = {}
        self._execute("", Path(source.file).name, source.text)

    def make(self, origin: _Origin, settings: Mapping[str, Any]) -> Any:
        self._module(origin.helper)
        return self._classes[origin.helper, origin.name](**settings)

    def _module(self, name: str) -> ModuleType:
        parent, _, child = name.rpartition(".")
        if parent:
            self._module(parent)
        if name not in self.modules:
            if not self._has(name):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            files = module_files(name)
            file = next(filter(self.source.helpers.__contains__, files), files[0])
            text = self.source.helpers.get(file, "")  # a folder needs no __init__.py
            if text == self.source.text:  # a helper imports the plug-in
                return self.modules[""]
            self._execute(name, file, text)
            if parent:
                setattr(self.modules[parent], child, self.modules[name])
        return self.modules[name]

    def _has(self, name: str) -> bool:
        stem = name.replace(".", "/")
        return any(file == f"{stem}.py" or file.startswith(f"{stem}/") for file in self.source.helpers)

    def _execute(self, name: str, file: str, text: str) -> None:
        module = ModuleType(f"{self.source.module}:{name}" if name else self.source.module)
        module.__file__, module.__package__ = str(Path(self.source.file).parent / file), ""
        if not name:
            module.__package__ = self.source.module.rpartition(".")[0]
            earlier = vars(sys.modules.get(module.__name__, module))  # of an installed package
            vars(module).update(
                {key: earlier[key] for key in ("__package__", "__path__", "__spec__") if key in earlier}
            )
        vars(module)[OWN_REGISTRY] = self.methods
        if self.source.helpers:
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._importer(file)}
        self.modules[name] = sys.modules[module.__name__] = module
        sources[module.__name__] = self.source
        # A worker's traceback shows the lines too, although the file is not there.
        linecache.cache[module.__file__] = len(text), None, text.splitlines(keepends=True), module.__file__
        try:
            exec(compile(text, module.__file__, "exec"), vars(module))
        except BaseException:
            del self.modules[name]
            raise
        self._classes |= mark_origins(self.source, name, module, self.methods)

    def _importer(self, file: str) -> Any:
        def import_(
            name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] | None = (), level: int = 0
        ) -> ModuleType:
            if not (level or self._has(name.partition(".")[0])):
                return builtins.__import__(name, globals, locals, fromlist or (), level)
            name = absolute_name(file, name, level)
            module = self._module(name) if name else ModuleType(".")
            for child in fromlist or ():
                if not hasattr(module, child) and self._has(inner := f"{name}.{child}".lstrip(".")):
                    setattr(module, child, self._module(inner))
            return module if fromlist else self._module(name.partition(".")[0])

        return import_


def mark_origins(
    source: PluginCode, helper: str, module: ModuleType, methods: Mapping[str, type[Method]]
) -> dict[tuple[str, str], Any]:
    """Let `fresh`, and a worker that lacks the plug-in, find the module's methods and generations. Returns them."""
    named = vars(module) | {f"registered as {name}": cls for name, cls in methods.items()}
    classes: dict[tuple[str, str], Any] = {
        (helper, name): cls
        for name, cls in named.items()
        if isinstance(cls, type) and issubclass(cls, Configured) and sources.get(cls.__module__) is source
    }
    for place, cls in classes.items():
        if "_origin" not in vars(cls):
            cls._origin, cls.__reduce_ex__ = _Origin(source, *place), _reduce
    return classes


def fresh(work: C) -> C:
    """The same method or generation from newly executed code, so without what its modules and classes have gathered."""
    origin = vars(type(work)).get("_origin")
    return _restore(origin, deepcopy(_given_settings(work))) if origin else deepcopy(work)


def _given_settings(work: Configured) -> dict[str, Any]:
    """A default may be an object of the old execution."""
    values = work.settings()
    return {one.name: values[one.name] for one in fields(work) if one.init and values[one.name] is not one.default}


def _reduce(work: Configured, protocol: SupportsIndex) -> Any:
    origin = vars(type(work)).get("_origin")
    return (_restore, (origin, _given_settings(work))) if origin else object.__reduce_ex__(work, protocol)


def _restore(origin: _Origin, settings: Mapping[str, Any]) -> Any:
    with suppress(ImportError):  # where it is installed, its package must be set up before its own imports run
        importlib.import_module(origin.source.module)
    return LoadedPlugin(origin.source).make(origin, settings)
