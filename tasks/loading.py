"""From what --task spells to a task."""

import tomllib
from pathlib import Path

from tasks.errors import InputError, first_line, unknown
from tasks.own_data import file_task, hub_task
from tasks.schema import from_table
from tasks.spec import BUILTIN_FOLDER, DATA_FILE, HUB_PREFIX, STORE_FOLDERS, Columns, Task, builtin_names


def load_task(name_or_path: str, columns: Columns | None = None) -> Task:
    """A built-in task by its name, or a user's from a TOML file, a data file or hf:OWNER/NAME."""
    columns, path = columns or Columns(), Path(name_or_path).expanduser()
    if name_or_path.startswith(HUB_PREFIX):
        return hub_task(name_or_path, columns)
    if DATA_FILE.fullmatch(name_or_path):
        return file_task(path, columns)
    if name_or_path not in builtin_names() and path.suffix.lower() != ".toml":
        others = [
            "the path of a .toml file",
            "a data file (.csv, .tsv, .jsonl, .json, .parquet, .xlsx)",
            "hf:OWNER/NAME",
        ]
        raise unknown("task", name_or_path, [*builtin_names(), *others])
    for role, column in columns._asdict().items():
        if column:
            raise InputError(
                f'--{role} is for a bare data file. A task file names it for each set: {role} = "{column}".'
            )
    if name_or_path in builtin_names():
        return _read_task(BUILTIN_FOLDER / f"{name_or_path}.toml", folder=None, file=None)
    if path.stem.lower() in STORE_FOLDERS or path.stem.startswith("."):
        raise InputError(f"{path}: a task cannot be called {path.stem!r}. Rename the file.")
    return _read_task(path, folder=path.parent, file=path)


def _read_task(path: Path, folder: Path | None, file: Path | None) -> Task:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return from_table(Task, table, name=path.stem, folder=folder, file=file, notes=())
    except OSError as error:
        raise InputError(f"Cannot read the task file {path}: {error.strerror}.") from None
    except RecursionError:
        raise InputError(f"{path}: its lists or tables are nested too deeply for a task file.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid UTF-8 TOML: {first_line(error)}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
