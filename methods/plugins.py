"""Methods from a user's own file, or from an installed package's entry point."""

import copyreg
import importlib
import linecache
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from methods.registry import forget_module, registered
from methods.settings import Configured
from tasks.errors import InputError, first_line
from tasks.files import digest

ENTRY_POINT_GROUP = "debias_bench.methods"


@dataclass(frozen=True)
class _Source:
    module: str
    file: str
    text: str


_sources: dict[str, _Source] = {}  # by module


def load_file(path: Path) -> list[str]:
    """Run a plug-in file, and return the names that it registers."""
    registered()  # first, so that it is the plug-in that is blamed for a name taken twice
    file = str(path.expanduser().absolute())
    try:
        source = _Source(f"_plugin_{digest(file)}", file, decode_source(Path(file).read_bytes()))
    except OSError as error:
        raise InputError(f"Cannot read the method file {path}: {error.strerror}.") from None
    except (SyntaxError, UnicodeError):
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if _sources.get(source.module) != source or not _names(source.module):
        try:
            _execute(source)
        except (Exception, SystemExit) as error:
            forget_module(source.module)
            raise InputError(f"{explain(error)}.") from None
    if not _names(source.module):
        raise InputError(f'{path} registers no method. Put @register("name") above a subclass of Method.')
    return _names(source.module)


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
    _sources[module.__name__] = _Source(module.__name__, file, decode_source(Path(file).read_bytes()))
    _travel_with_source(module)


def source_digests(work: Configured) -> list[str]:
    """Of the plug-ins that a stage's code comes from. They are part of its name, so an edit runs it again."""
    modules = dict.fromkeys(cls.__module__ for cls in type(work).__mro__)
    return [digest(_sources[module].text) for module in modules if module in _sources]


def source_text(work: Configured) -> str | None:
    source = _sources.get(type(work).__module__)
    return source.text if source else None


def explain(error: BaseException, package: str = "") -> str:
    """The cause in one line, after the last line of a plug-in (or of `package`) that the error passed through."""
    cause = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    if isinstance(error, SyntaxError) and error.filename:
        return f"{Path(error.filename).name}, line {error.lineno}: {cause}{error.msg}"
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        module = frame.f_globals.get("__name__", "?")
        if module in _sources or module.partition(".")[0] == package:
            place = f"{Path(frame.f_code.co_filename).name}, line {line}: "
    return place + cause + first_line(error, 400)


def _names(module: str) -> list[str]:
    return [name for name, method in registered().items() if method.__module__ == module]


def _execute(source: _Source) -> None:
    forget_module(source.module)
    _sources[source.module] = source
    module = sys.modules[source.module] = ModuleType(source.module)
    module.__file__, module.__package__ = source.file, source.module.rpartition(".")[0]
    # A worker's traceback shows the lines too, although the file is not there.
    linecache.cache[source.file] = len(source.text), None, source.text.splitlines(keepends=True), source.file
    exec(compile(source.text, source.file, "exec"), vars(module))
    _travel_with_source(module)


def _travel_with_source(module: ModuleType) -> None:
    """Make the module's methods and generations reach a worker that has neither the file nor the package."""
    for name, value in vars(module).items():
        if isinstance(value, type) and issubclass(value, Configured) and value.__module__ == module.__name__:
            copyreg.pickle(value, partial(_reduce, _sources[module.__name__], name))


def _reduce(source: _Source, name: str, work: Configured) -> tuple[Any, ...]:
    return _restore, (source, name, work.settings())


def _restore(source: _Source, name: str, settings: dict[str, Any]) -> Configured:
    if _sources.get(source.module) != source:
        with suppress(ImportError):  # where it is installed, its package must be set up before its own imports run
            importlib.import_module(source.module)
        _execute(source)
    return getattr(sys.modules[source.module], name)(**settings)
