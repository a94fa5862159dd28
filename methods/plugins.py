"""Methods from a user's own file, or from an installed package's entry point."""

import importlib
import sys
import traceback
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from methods.loading import LoadedPlugin, mark_origins, sources
from methods.registry import offer, registered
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
    return [digest for source in found.values() for digest in source.digests]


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
        if module in sources or module.partition(".")[0] == package:
            place = f"{Path(frame.f_code.co_filename).name}, line {line}: "
    return place + cause + first_line(error, 400)
