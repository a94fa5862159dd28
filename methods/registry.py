"""Methods by name."""

import importlib
import pkgutil
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, get_args

from methods.base import Method, Source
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
OWN_REGISTRY = "__registered__"  # in a plug-in's modules, which are executed many times
M = TypeVar("M", bound=type[Method])
_registered: dict[str, type[Method]] = {}


def register(name: str, *, title: str | None = None) -> Callable[[M], M]:
    """Offer a method to `--methods` under `name`. Tables show its `title`."""

    if not isinstance(name, str):
        raise TypeError('@register needs a name, as in @register("mine").')

    def add(cls: M) -> M:
        if not (isinstance(cls, type) and issubclass(cls, Method)):
            raise TypeError(f"@register({name!r}) must stand above a subclass of Method.")
        registry = getattr(sys.modules.get(cls.__module__), OWN_REGISTRY, _registered)
        earlier = registry.get(name, cls)
        # A notebook's cell may run again, and a module may be reloaded.
        again = cls.__module__ == "__main__" or (registry is _registered and _place(earlier) == _place(cls))
        _enter(registry, cls, name, title or name, may_replace=earlier is cls or again)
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


def adopt(cls: type[Method], name: str = "") -> None:
    """Let a class that came from a plug-in or with a job be found by its name."""
    _registered[name or cls.name] = cls


def withdraw(name: str) -> None:
    del _registered[name]


def table_position(name: str) -> int:
    while name and name not in ALL:
        name = name.rpartition("-")[0]
    return ALL.index(name) if name else len(ALL)


def find_method(name: str) -> Method:
    methods = registered()
    if name not in methods:
        raise unknown("method", name, [*GROUPS, *methods])
    return methods[name]()


def offer_class(cls: type[Method], name: str, title: str) -> None:
    """Take a user's class in place of their earlier method of that name."""
    _enter(_registered, cls, name, title, may_replace=True)


def _enter(registry: dict[str, type[Method]], cls: type[Method], name: str, title: str, *, may_replace: bool) -> None:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_+-]*", name) or name in _RESERVED:
        raise ValueError(f"A method cannot be called {name!r}. Use lower-case letters, digits and hyphens.")
    if name in registry and (registry[name].__module__.startswith("methods.") or not may_replace):
        raise ValueError(f"Two methods are registered as {name!r}.")
    if cls.source and cls.source in get_args(Source) and not cls.__module__.startswith("methods."):
        cls.source = ""  # a user's subclass has a formula of its own
    cls.name, cls.title, registry[name] = name, title, cls


def _place(cls: type[Method]) -> tuple[str, str]:
    return cls.__module__, cls.__qualname__
