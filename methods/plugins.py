"""Methods from a user's own file or class, or from an installed package's entry point."""

import importlib
import re
import sys
import traceback
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from methods import BiasModel, Method, live_code
from methods.bias.base import reference_name
from methods.loading import LoadedPlugin, mark_origins, sources
from methods.registry import offer, offer_class, registered
from methods.settings import Configured
from methods.sources import PluginCode, read_code, read_source
from tasks.errors import InputError, first_line

ENTRY_POINT_GROUP = "debias_bench.methods"


def load_file(path: Path) -> list[str]:
    """Run a plug-in file, and return the names that it registers."""
    registered()  # first, so that it is the plug-in that is blamed for a name taken twice
    source = read_source(path)
    try:
        names = offer(source.module, LoadedPlugin(source).methods)
    except (Exception, SystemExit) as error:
        raise InputError(f"{explain(error)}.") from None
    if not names:
        raise InputError(f'{path} registers no method. Put @register("name") above a subclass of Method.')
    return names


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
        live_code.include(cls.__module__)
    live_code.forget_digests()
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
    file = str(module.__file__)
    source = sources[module.__name__] = PluginCode(module.__name__, file, read_code(Path(file)))
    mark_origins(source, "", module, registered())


def source_digests(work: Configured) -> list[str]:
    """Of the plug-ins that a stage's code comes from. They are part of its name, so an edit runs it again."""
    found = {source.module: source for cls in type(work).__mro__ if (source := sources.get(cls.__module__))}
    return [digest for source in found.values() for digest in source.digests] + live_code.class_digests(type(work))


def source_of(work: Configured) -> PluginCode | None:
    return sources.get(type(work).__module__)


def explain(error: BaseException, package: str = "") -> str:
    """The cause in one line, after the last line of a plug-in (or of `package`) that the error passed through."""
    cause = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    if isinstance(error, SyntaxError) and error.filename:
        return f"{Path(error.filename).name}, line {error.lineno}: {cause}{error.msg}"
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        module = frame.f_globals.get("__name__", "?")
        if module in sources or live_code.is_included(module) or module.partition(".")[0] == package:
            place = f"{Path(frame.f_code.co_filename).name}, line {line}: "
    return place + cause + first_line(error, 400)
