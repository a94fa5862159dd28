"""A plug-in's code as text: its file, and the helper files beside it that it imports."""

import ast
import site
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from importlib.util import decode_source
from pathlib import Path

from tasks.errors import InputError
from tasks.files import digest

_OUR_PACKAGES = ("bench", "methods", "tasks")


@dataclass(frozen=True)
class PluginCode:
    module: str
    file: str
    text: str
    helpers: Mapping[str, str] = field(default_factory=dict)  # each one's text, by its path from the file's folder

    @property
    def digests(self) -> list[str]:
        return [digest(self.text), digest(self.helpers)] if self.helpers else [digest(self.text)]


def read_source(path: Path) -> PluginCode:
    """Imports are found in the text, so one inside a function counts before it has run."""
    file = path.expanduser().absolute()
    text = read_code(path)
    helpers: dict[str, str] = {}
    unread = [(file.name, text)]
    while unread:
        for name in _imported_names(*unread.pop()):
            found = next((one for one in module_files(name) if (file.parent / one).is_file()), None)
            if found and found not in helpers and not is_installed(name.partition(".")[0]):
                helpers[found] = read_code(file.parent / found)
                unread.append((found, helpers[found]))
    return PluginCode(f"_plugin_{digest(str(file))}", str(file), text, helpers)


def read_code(path: Path) -> str:
    try:
        return decode_source(path.expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read the method file {path}: {error.strerror}.") from None
    except (SyntaxError, UnicodeError):
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def module_files(name: str) -> tuple[str, str]:
    """Where the module with that dotted name may lie, in Python's order."""
    stem = name.replace(".", "/")
    return f"{stem}/__init__.py", f"{stem}.py"


def absolute_name(file: str, name: str, level: int) -> str:
    """What `file` means by an import of `name` with `level` leading dots."""
    package = file.split("/")[:-level] if level else []
    return ".".join(filter(None, [*package, name]))


def _imported_names(file: str, text: str) -> Iterator[str]:
    """Each dotted name that may be a module, and its parents."""
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):  # running the file reports it, with its line
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            base = absolute_name(file, node.module or "", node.level) if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                parts = f"{base}.{alias.name}".lstrip(".").split(".")
                yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))


def is_installed(name: str) -> bool:
    """A user's `random.py` or `tasks.py` that happens to lie beside a plug-in is not what it means to import."""
    if name in _OUR_PACKAGES or name in sys.stdlib_module_names:
        return True
    spec = PathFinder.find_spec(name, [*site.getsitepackages(), site.getusersitepackages()])
    return bool(spec and spec.origin)
