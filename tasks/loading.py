"""From what --task spells to a task."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tasks.added_sets import with_test_sets
from tasks.errors import InputError, unknown
from tasks.own_data import file_task, hub_task
from tasks.spec import HUB_PREFIX, STORE_FOLDERS, Columns, Task, builtin_names, names_data
from tasks.task_files import builtin_task, users_task


def load_task(
    name_or_path: str, columns: Columns | None = None, also_test: Sequence[str] = (), preset: str | None = None
) -> Task:
    """A built-in task by its name, or a user's from a TOML file, a data file or hf:OWNER/NAME.

    `also_test` has built-in test sets and data files to add. `columns` are those of whichever data files are named.
    A `preset` may have its own source of training rows.
    """
    columns, path = columns or Columns(), Path(name_or_path).expanduser()
    if columns.text and (columns.claim or columns.evidence):
        raise InputError("--text is for single texts, and --claim and --evidence for pairs. Give one or the other.")
    if name_or_path.startswith(HUB_PREFIX):
        return with_test_sets(hub_task(name_or_path, columns), also_test, Columns())
    if names_data(name_or_path):
        return with_test_sets(file_task(path, columns), also_test, Columns())
    if name_or_path not in builtin_names() and path.suffix.lower() != ".toml":
        if os.path.isdir(path):  # noqa: PTH112 - pathlib raises on a long name
            raise InputError(f"{path} is a folder, and save_to_disk did not write it. Name a data file in it.")
        others = [
            "the path of a .toml file",
            "a data file (.csv, .tsv, .jsonl, .json, .parquet, .xlsx)",
            "hf:OWNER/NAME",
        ]
        raise unknown("task", name_or_path, [*builtin_names(), *others])
    for role, column in columns._asdict().items():
        if column and role != "attribute" and not any(map(names_data, also_test)):
            raise InputError(
                f'--{role} is for a bare data file. A task file names it for each set: {role} = "{column}".'
            )
    if path.stem.lower() in STORE_FOLDERS or path.stem.startswith("."):
        raise InputError(f"{path}: a task cannot be called {path.stem!r}. Rename the file.")
    task = builtin_task(name_or_path) if name_or_path in builtin_names() else users_task(path)
    sources = task.train.sources
    of_preset, usual = (tuple(source for source in sources if source.preset == name) for name in (preset, None))
    train = replace(task.train, sources=of_preset or usual or sources)
    return with_test_sets(replace(task, train=train).with_attribute(columns.attribute), also_test, columns)
