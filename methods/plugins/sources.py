"""Code as text: a plug-in's file, with the helper files that it imports and the data files that it declares."""

import ast
import hashlib
import site
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.machinery import PathFinder
from importlib.util import decode_source
from pathlib import Path

from tasks.errors import InputError
from tasks.files import cache_folder, digest

LIBRARY_FOLDERS = [*site.getsitepackages(), site.getusersitepackages()]


@dataclass(frozen=True)
class PluginCode:
    file: str
    text: str
    helpers: Mapping[str, str] = field(default_factory=dict)  # each one's text, by its path from the file's folder
    data: Mapping[str, bytes] = field(default_factory=dict)  # likewise
    package: str = ""  # the installed one that its relative imports mean
    reads_any_file: bool = False  # true of an installed package and of an export

    @cached_property
    def digests(self) -> list[str]:
        data = {name: hashlib.sha256(content).hexdigest() for name, content in self.data.items()}
        return [digest(self.text), *(digest(part) for part in (self.helpers, data) if part)]

    @property
    def folder(self) -> Path:
        """Where `__file__` points. Data files are read from a copy, which is as it was hashed on every machine."""
        return cache_folder() / "code" / digest(self.digests) if self.data else Path(self.file).parent


def read_source(path: Path) -> PluginCode:
    """Read a plug-in. Imports are found in the text, so one inside a function counts before it has run."""
    file, text = path.expanduser().absolute(), read_code(path)
    helpers: dict[str, str] = {}
    data: dict[str, bytes] = {}
    unread = [(file.name, text)]
    for reader, code in unread:
        try:
            tree = ast.parse(code)
        except (SyntaxError, ValueError):  # running the file reports it, with its line
            continue
        declared = _data(file.parent / reader, tree)
        data |= {listed.relative_to(file.parent).as_posix(): listed.read_bytes() for listed in declared}
        for name in _imported_names(reader, tree):
            found = next((helper for helper in module_files(name) if (file.parent / helper).is_file()), None)
            if found and found not in helpers and not is_installed(name.partition(".")[0]):
                helpers[found] = read_code(file.parent / found)
                unread.append((found, helpers[found]))
    return PluginCode(str(file), text, helpers, data)


def read_code(path: Path) -> str:
    try:
        return decode_source(path.expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read the method file {path}: {error.strerror}.") from None
    except (SyntaxError, UnicodeError):
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def module_files(name: str) -> tuple[str, str]:
    """The files that may hold the module with that dotted name, in Python's order."""
    stem = name.replace(".", "/")
    return f"{stem}/__init__.py", f"{stem}.py"


def is_installed(name: str) -> bool:
    """Whether a library has that name. It then wins over a `random.py` or `tasks.py` beside the user's code."""
    if name in ("bench", "methods", "tasks", *sys.stdlib_module_names):
        return True
    return bool((spec := PathFinder.find_spec(name, LIBRARY_FOLDERS)) and spec.origin)


def _imported_names(file: str, tree: ast.Module) -> Iterator[str]:
    """Each dotted name that may be a module, and its parents."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            base = [*file.split("/")[: -node.level], node.module] if isinstance(node, ast.ImportFrom) else []
            for alias in node.names:
                parts = ".".join(filter(None, [*base, alias.name])).split(".")
                yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))


def _data(file: Path, tree: ast.Module) -> Iterator[Path]:
    """The files that its DATA_FILES names."""
    for node in tree.body:
        match node:
            case ast.Assign([ast.Name("DATA_FILES")], value) | ast.AnnAssign(ast.Name("DATA_FILES"), value=value):
                for entry in getattr(value, "elts", [value]):
                    name = entry.value if isinstance(entry, ast.Constant) and isinstance(entry.value, str) else ".."
                    if name.startswith("/") or ".." in Path(name).parts or not (file.parent / name).is_file():
                        raise InputError(
                            f"{file.name}, line {node.lineno}: DATA_FILES must list, in quotes, files in or below "
                            f"the folder of {file.name}, and {ast.unparse(entry)} is not one."
                        )
                    yield file.parent / name
