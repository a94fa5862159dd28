"""A user's own methods. Their code is text (a file or an installed module) or objects (a notebook's class)."""

import importlib
import re
import sys
import traceback
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TypeVar

from methods import BiasModel, Method
from methods.bias.base import reference_name
from methods.plugins import objects
from methods.plugins.data_files import refuse_undeclared_files
from methods.plugins.loading import MAIN, Execution, executed, mark_origins
from methods.plugins.sources import PluginCode, read_code, read_source
from methods.registry import adopt, offer_class, registered, table_position, withdraw
from methods.settings import Configured
from tasks.errors import InputError, first_line

ENTRY_POINT_GROUP = "debias_bench.methods"
C = TypeVar("C", bound=Configured)
forget_digests = objects.hash_class.cache_clear  # a cell may since have changed a value that a class uses


def load_file(path: Path, *, exported: bool = False) -> list[str]:
    """Run a plug-in file, and return the names that it registers, or else those that its helpers do.

    An export's file cannot be edited, so it may read any file, and keeps its names whoever has them now.
    """
    known, source = registered(), replace(read_source(path), reads_any_file=exported)
    refuse_undeclared_files()
    try:
        methods = Execution(source).methods
    except (Exception, SystemExit) as error:
        raise InputError(f"{explain(error)}.") from None
    if not (own := [name for name, cls in methods.items() if cls.__module__.endswith(MAIN)] or list(methods)):
        raise InputError(f'{path} registers no method. Put @register("name") above a subclass of Method.')
    for name, cls in known.items():
        module, earlier = cls.__module__, executed.get(cls.__module__)
        # One plug-in may be another's helper, and a notebook's class may have moved into a file.
        gives_way = module == "__main__" or (module.startswith("_plugin_") and not module.endswith(MAIN))
        if earlier and earlier.file == source.file:
            withdraw(name)
        elif name in own and not (gives_way or exported):
            raise InputError(f"{path.name}: Two methods are registered as {name!r}. Give yours another name.")
    for name in own + list(methods.keys() - registered().keys()):
        adopt(methods[name], name)
    return sorted(own, key=lambda name: (table_position(name), name))


def load_class(cls: type[Method]) -> str:
    """Offer a class from a notebook, a script or an imported module, in place of an earlier one of its name.

    Returns that name. Without @register, `MyLoss` is called my-loss, and as a bias model my-loss-only.
    """
    if not (isinstance(cls, type) and issubclass(cls, Method)):
        raise InputError(f"{cls!r} is no subclass of Method.")
    if registered().get(cls.name) is not cls:
        name, title = cls.name, vars(cls).get("title", cls.__name__)
        if name == cls.__name__:
            name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|_", "-", name.strip("_")).lower()
        if issubclass(cls, BiasModel) and not name.endswith(reference_name("")):
            name = reference_name(name)
        try:
            offer_class(cls, name, title)
        except ValueError as error:
            raise InputError(f'{error} Put @register("another-name") above {cls.__name__}.') from None
    if not cls.__module__.startswith("methods."):
        objects.included.add(cls.__module__)
    forget_digests()
    return cls.name


def installed() -> dict[str, EntryPoint]:
    """What installed packages offer. Each is imported only when it is named."""
    return {entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP)}


def load_installed(entry: EntryPoint) -> None:
    registered()
    try:
        importlib.import_module(entry.module)
    except Exception as error:
        cause = explain(error, entry.module.partition(".")[0])
        raise InputError(f"The installed method {entry.name} cannot be loaded. {cause}.") from None
    if entry.name not in registered():
        raise InputError(f"The entry point {entry.name} = {entry.value} registers no method called {entry.name!r}.")
    module = sys.modules[registered()[entry.name].__module__]
    file = Path(str(module.__file__))
    executed[module.__name__] = PluginCode(str(file), read_code(file), {}, {}, module.__package__ or "", True)
    mark_origins(module, MAIN, registered())


def fresh(work: C) -> C:
    """Copy a method or generation. A plug-in's text is executed anew, so it has nothing from earlier stages."""
    if not type(work).__module__.startswith("methods."):
        refuse_undeclared_files()
    return deepcopy(work)


def source_digests(work: Configured) -> list[str]:
    """Digests of the user's code behind a stage. They are part of its key, so an edit runs it again."""
    sources, hashed = _code_of(type(work))
    return [*(digest for source in sources for digest in source.digests), *(digest for digest, _ in hashed)]


def mentioned(work: Configured, attributes: Sequence[str]) -> list[str]:
    """Select the attributes that the user's code behind a stage may read, as in `row.id`."""
    sources, hashed = _code_of(type(work))
    texts = "\n".join(text for source in sources for text in (source.text, *source.helpers.values()))
    return [name for name in attributes if re.search(rf"\.{name}\b", texts) or any(name in used for _, used in hashed)]


def _code_of(cls: type) -> tuple[list[PluginCode], list[tuple[str, set[str]]]]:
    """The user's texts behind a class, and its hash if it is among their objects."""
    modules = [base.__module__ for base in cls.__mro__]
    found = {executed[module].file: executed[module] for module in modules if module in executed}
    return list(found.values()), [objects.hash_class(cls)] if any(map(objects.is_included, modules)) else []


def source_of(work: Configured) -> PluginCode | None:
    return executed.get(type(work).__module__)


def explain(error: BaseException, package: str = "") -> str:
    """The cause in one line, after the last line of a plug-in (or of `package`) that the error passed through."""
    cause = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    if isinstance(error, SyntaxError) and error.filename:
        return f"{Path(error.filename).name}, line {error.lineno}: {cause}{error.msg}"
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        module = frame.f_globals.get("__name__", "?")
        if module in executed or objects.is_included(module) or module.partition(".")[0] == package:
            place = f"{Path(frame.f_code.co_filename).name}, line {line}: "
    return place + cause + first_line(error, 400)
