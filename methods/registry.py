"""Methods by name."""

import importlib
import pkgutil
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from methods.base import Method
from tasks.errors import unknown

ALL = (
    *("bert", "eda", "crossaug", "rew"),
    *("poe", "poe-temps", "poe-dirichlet", "dfl", "rubi"),
    *("clever", "cicr-fc", "cicr-sum"),
)
_FOR_GROUPS = ("jtt", "lff", "afr", "dfr", "group-balance", "group-dro", "adversarial")
EXTRA = ("poe-staged", "reweight", "self-debias", "learned-mixin", "learned-mixin-h", "conf-reg", *_FOR_GROUPS)
GROUPS = {"all": ALL, "extra": EXTRA}
_RESERVED = (*GROUPS, "majority")
# Plug-ins may have had these names before they were built in, and keep them.
_ADDED_LATER = (
    *("reweight", "evidence-only", "words-only", "overlap-only"),
    *("weak-only", "shallow-only", "attribute-only"),
    *_FOR_GROUPS,
)
OWN_REGISTRY = "__registered__"  # in a plug-in's modules, which are executed many times
M = TypeVar("M", bound=type[Method])
_registered: dict[str, type[Method]] = {}


def register(name: str, *, title: str | None = None) -> Callable[[M], M]:
    """Offer a method to `--methods` under `name`. Tables show its `title`."""

    if not isinstance(name, str):
        raise TypeError('@register needs a name, as in @register("mine").')

    def add(cls: M) -> M:
        _check_name(name)
        if not (isinstance(cls, type) and issubclass(cls, Method)):
            raise TypeError(f"@register({name!r}) must stand above a subclass of Method.")
        registry = getattr(sys.modules.get(cls.__module__), OWN_REGISTRY, _registered)
        earlier = registry.get(name, cls)
        # A notebook's cell may run again, and a module may be reloaded.
        again = cls.__module__ == "__main__" or (registry is _registered and _place(earlier) == _place(cls))
        if (_is_built_in(name) or not (earlier is cls or again)) and not gives_way(name):
            raise _taken(name)
        cls.name, cls.title = name, title or name
        registry[name] = cls
        return cls

    return add


def registered() -> dict[str, type[Method]]:
    """Every method, in the order of the tables: a variant follows the method that it is named after."""
    for package, folder in (("methods", Path(__file__).parent), ("methods.bias", Path(__file__).parent / "bias")):
        for module in pkgutil.iter_modules([str(folder)]):
            importlib.import_module(f"{package}.{module.name}")
    return dict(sorted(_registered.items(), key=lambda item: (table_position(item[0]), item[0])))


def method_class(name: str) -> type[Method] | None:
    return _registered.get(name) or registered().get(name)


def adopt(cls: type[Method]) -> None:
    """Let a worker find by its name a class that came with a job."""
    _registered[cls.name] = cls


def table_position(name: str) -> int:
    while name and name not in ALL:
        name = name.rpartition("-")[0]
    return ALL.index(name) if name else len(ALL)


def find_method(name: str) -> Method:
    methods = registered()
    if name not in methods:
        raise unknown("method", name, [*GROUPS, *methods])
    return methods[name]()


def offer(module: str, methods: Mapping[str, type[Method]]) -> list[str]:
    """Take a plug-in's methods in place of its earlier ones. Returns those of its own file, or else of its helpers."""
    for name in [name for name, method in _registered.items() if method.__module__.partition(":")[0] == module]:
        del _registered[name]
    own = [name for name, method in methods.items() if method.__module__ == module] or list(methods)
    for name in own:
        # One plug-in may be another's helper, and a notebook's class may have moved into a file.
        earlier = _registered[name].__module__ if name in _registered else None
        if earlier and ":" not in earlier and earlier != "__main__" and not gives_way(name):
            raise _taken(name)
    _registered.update({name: method for name, method in methods.items() if name in own or name not in _registered})
    return sorted(own, key=lambda name: (table_position(name), name))


def offer_class(cls: type[Method], name: str, title: str) -> None:
    """Take a user's class in place of their earlier method of that name."""
    _check_name(name)
    if _is_built_in(name) and not gives_way(name):
        raise _taken(name)
    cls.name, cls.title = name, title
    _registered[name] = cls


def gives_way(name: str) -> bool:
    """Whether a plug-in may take this name from the built-in method that has it."""
    return name in _ADDED_LATER and _is_built_in(name)


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_+-]*", name) or name in _RESERVED:
        raise ValueError(f"A method cannot be called {name!r}. Use lower-case letters, digits and hyphens.")


def _place(cls: type[Method]) -> tuple[str, str]:
    return cls.__module__, cls.__qualname__


def _is_built_in(name: str) -> bool:
    return name in _registered and _registered[name].__module__.startswith("methods.")


def _taken(name: str) -> ValueError:
    return ValueError(f"Two methods are registered as {name!r}.")
