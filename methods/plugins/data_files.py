"""Stop a user's code from reading a file that its stage's key does not cover."""

import os
import sys
from functools import cache
from itertools import dropwhile
from pathlib import Path
from traceback import walk_stack
from typing import Any

from methods.plugins.loading import executed
from methods.plugins.objects import is_included
from methods.plugins.sources import LIBRARY_FOLDERS
from tasks.errors import InputError

# These open the file that their caller names. What another library opens, such as a model, belongs to that library.
_READERS = (
    *("pathlib", "codecs", "configparser", "fileinput", "gzip", "bz2", "lzma", "tarfile", "zipfile", "xml"),
    *("numpy", "pandas", "scipy", "joblib", "torch.serialization"),
)
_NO_DATA = (*LIBRARY_FOLDERS, "/dev", "/proc", "/sys")


@cache
def refuse_undeclared_files() -> None:
    sys.addaudithook(_check)


def _check(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or isinstance(arguments[0], int) or arguments[2] & (os.O_WRONLY | os.O_RDWR):
        return
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in walk_stack(sys._getframe().f_back))
    callers = dropwhile(lambda module: module.startswith(_READERS), modules)
    reader, path = next(callers, ""), Path(os.fsdecode(arguments[0]))
    if (source := executed.get(reader)) and not source.reads_any_file:
        declared = [source.folder / name for name in source.data]
        fix = "Put it beside the code, list it in DATA_FILES, and open it as Path(__file__).parent / NAME"
    elif is_included(reader) and any(module.startswith(("bench.", "methods.")) for module in callers):
        declared, fix = [], "Read it outside the class, into a value that the class names"
    else:
        return
    if path.resolve() not in map(Path.resolve, declared) and not any(map(path.is_relative_to, _NO_DATA)):
        raise InputError(f"The code reads {path.name}, and a change in that file would go unnoticed. {fix}")
