"""Import a plug-in from its text, as a package of its own, so that its helpers meet nobody else's."""

import builtins
import linecache
import sys
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import partial
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, SupportsIndex

from methods.base import Method
from methods.plugins.sources import PluginCode, module_files
from methods.registry import OWN_REGISTRY
from methods.settings import Configured
from tasks.files import digest, written_whole

MAIN = "__plugin__"  # the name of its own file in that package
executed: dict[str, PluginCode] = {}  # by the name of each module that has been executed


class Execution(Loader):
    """One run of a plug-in's top level. It takes the place of the earlier one in `sys.modules`."""

    def __init__(self, source: PluginCode) -> None:
        self.source, self.package = source, f"_plugin_{digest([source.file, source.digests])}"
        self.methods: dict[str, type[Method]] = {}  # what it and its helpers register
        for name, content in source.data.items():
            if not ((copy := source.folder / name).is_file() and copy.read_bytes() == content):
                with written_whole(copy) as temporary:
                    temporary.write_bytes(content)
        for name in [name for name in sys.modules if name.startswith(self.package)]:
            del sys.modules[name]
        sys.meta_path[:] = [self, *(hook for hook in sys.meta_path if getattr(hook, "package", "") != self.package)]
        import_module(f"{self.package}.{MAIN}")

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, name = fullname.partition(".")
        if package != self.package or not (name in ("", MAIN) or self._is_helper(name)):
            return None
        files = module_files(name)  # a folder needs no __init__.py
        file = MAIN if name == MAIN else next(filter(self.source.helpers.__contains__, files), files[0])
        return ModuleSpec(fullname, self, loader_state=file, is_package=file == files[0])

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        file, text = module.__spec__.loader_state, self.source.helpers.get(module.__spec__.loader_state, "")
        if file == MAIN:
            file, text = Path(self.source.file).name, self.source.text
        elif text and text == self.source.text:  # a helper imports the plug-in
            sys.modules[module.__name__] = sys.modules[f"{self.package}.{MAIN}"]
            return
        module.__file__ = path = str(self.source.folder / file)
        own_import = vars(builtins) | {"__import__": self._import}
        vars(module).update({OWN_REGISTRY: self.methods, "__builtins__": own_import})
        executed[module.__name__] = self.source
        # A worker's traceback shows the lines too, although the file is not there.
        linecache.cache[path] = len(text), None, text.splitlines(keepends=True), path
        exec(compile(text, path, "exec"), vars(module))
        mark_origins(module, module.__name__.partition(".")[2], self.methods)

    def _is_helper(self, name: str) -> bool:
        stem = name.replace(".", "/")
        return any(file == f"{stem}.py" or file.startswith(f"{stem}/") for file in self.source.helpers)

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> ModuleType:
        if self.source.package:
            globals = {"__package__": self.source.package}
        elif not level and self._is_helper(name.partition(".")[0]):
            globals, level = {"__package__": self.package}, 1
        return builtins.__import__(name, globals, locals, fromlist, level)


def mark_origins(module: ModuleType, helper: str, methods: Mapping[str, type[Method]]) -> None:
    """Make a copy or a pickle of the module's methods and generations come from a new execution of their text."""
    source = executed[module.__name__]
    named: dict[str, Any] = vars(module) | {f"@{name}": cls for name, cls in methods.items()}
    for name, cls in named.items():
        is_own = isinstance(cls, type) and issubclass(cls, Configured) and executed.get(cls.__module__) is source
        if is_own and "_remake" not in vars(cls):
            cls._remake, cls.__reduce_ex__ = partial(_remake, source, helper, name), _reduce


def _reduce(work: Configured, protocol: SupportsIndex) -> Any:
    if not (remake := vars(type(work)).get("_remake")):
        return object.__reduce_ex__(work, protocol)
    values = work.settings()  # a default may be an object of the old execution
    return remake, ({f.name: values[f.name] for f in fields(work) if f.init and values[f.name] is not f.default},)


def _remake(source: PluginCode, helper: str, name: str, settings: Mapping[str, Any]) -> Any:
    execution = Execution(source)
    module = import_module(f"{execution.package}.{helper}")
    return (execution.methods[name[1:]] if name.startswith("@") else getattr(module, name))(**settings)
