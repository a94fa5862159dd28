"""From what --task spells to a task."""

import tomllib
from dataclasses import replace
from pathlib import Path

from tasks.errors import InputError, first_line, unknown
from tasks.own_data import file_task, hub_task
from tasks.schema import from_table
from tasks.spec import (
    BUILTIN_FOLDER,
    DATA_FILE,
    HUB_PREFIX,
    SINGLE_TEXT_BIAS,
    STORE_FOLDERS,
    Columns,
    SplitSpec,
    Task,
    builtin_names,
)


def load_task(name_or_path: str, columns: Columns | None = None) -> Task:
    """A built-in task by its name, or a user's from a TOML file, a data file or hf:OWNER/NAME."""
    columns, path = columns or Columns(), Path(name_or_path).expanduser()
    if columns.text and (columns.claim or columns.evidence):
        raise InputError("--text is for single texts, and --claim and --evidence for pairs. Give one or the other.")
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
        if column and role != "attribute":
            raise InputError(
                f'--{role} is for a bare data file. A task file names it for each set: {role} = "{column}".'
            )
    if name_or_path in builtin_names():
        task = _read_task(BUILTIN_FOLDER / f"{name_or_path}.toml", folder=None, file=None)
    elif path.stem.lower() in STORE_FOLDERS or path.stem.startswith("."):
        raise InputError(f"{path}: a task cannot be called {path.stem!r}. Rename the file.")
    else:
        task = _read_task(path, folder=path.parent, file=path)
    return replace(task, attribute=columns.attribute) if columns.attribute else task


def _of_single_texts(task: Task) -> Task:
    """A set that names no column of texts has that of the training set."""

    def named(split: SplitSpec) -> SplitSpec:
        return replace(split, text=split.text or task.train.text or "text")

    test, tuning = ({name: named(split) for name, split in sets.items()} for sets in (task.test, task.tuning))
    return replace(task, first="text", train=named(task.train), test=test, tuning=tuning)


def _read_task(path: Path, folder: Path | None, file: Path | None) -> Task:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        task = from_table(Task, table, name=path.stem, folder=folder, file=file, notes=())
        if task.named_in_distribution and not task.in_distribution:
            raise unknown("test set", task.named_in_distribution, task.test)
        if task.single_text or task.train.text:
            return _of_single_texts(replace(task, bias=table.get("bias", SINGLE_TEXT_BIAS)))
        return task
    except OSError as error:
        raise InputError(f"Cannot read the task file {path}: {error.strerror}.") from None
    except RecursionError:
        raise InputError(f"{path}: its lists or tables are nested too deeply for a task file.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid UTF-8 TOML: {first_line(error)}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
