"""Read a task file, with those that it extends."""

import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from tasks.errors import InputError, first_line, unknown
from tasks.recipe import LORA_RATE
from tasks.schema import from_table
from tasks.spec import BUILTIN_FOLDER, ROW_ORIGINS, SINGLE_TEXT_BIAS, Home, SplitSpec, Task, builtin_names

Table = dict[str, Any]
_LONGEST_CHAIN = 20
_KEYS_OF_A_SET = ("text", "claim", "evidence", "label", "group")


def builtin_task(name: str) -> Task:
    return _read(BUILTIN_FOLDER / f"{name}.toml", None, ())[0]


def users_task(path: Path) -> Task:
    return _read(path, path.parent, ())[0]


def read_toml(path: Path, kind: str = "task file") -> Table:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the {kind} {path}: {error.strerror}.") from None
    except RecursionError:
        raise InputError(f"{path}: its lists or tables are nested too deeply for a {kind}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid UTF-8 TOML: {first_line(error)}.") from None


def _read(path: Path, folder: Path | None, extended_by: tuple[Path, ...]) -> tuple[Task, Table]:
    """The task, and its table with all that it inherits. `folder` is None for a built-in task."""
    table = own = read_toml(path)
    with blaming(path):
        if misplaced := [key for key in _KEYS_OF_A_SET if isinstance(own.get(key), str)]:
            raise InputError(f"{misplaced[0]} names a column of one set. Put it under [train] or [test.NAME].")
        if isinstance(recipe := own.get("recipe"), dict) and recipe.get("lora"):
            recipe.setdefault("lr", LORA_RATE)
        parent, parent_files = None, tuple[Path, ...]()
        if "extends" in own:
            parent, inherited = _parent(own["extends"], path, (*extended_by, path.resolve()))
            table = _merged(inherited, own)
            parent_files = (parent.file, *parent.parent_files) if parent.file else ()
        file = path if folder else None
        task = from_table(Task, table, name=path.stem, folder=folder, file=file, parent_files=parent_files, notes=())
        task = replace(task, states_length="max_length" in table.get("recipe", {}))
        if task.named_in_distribution and not task.in_distribution:
            raise unknown("test set", task.named_in_distribution, task.test)
        if parent:
            task = _with_homes(task, parent, own)
        if task.single_text or task.train.text:
            task = _of_single_texts(replace(task, bias=table.get("bias", SINGLE_TEXT_BIAS)))
        elif any(split.text for split in (*task.test.values(), *task.tuning.values())):
            raise InputError("A test set has single texts, but [train] has pairs. Give text under [train] too.")
        return task, table


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parent(name: object, child: Path, chain: tuple[Path, ...]) -> tuple[Task, Table]:
    """The task that `child` extends, and what it inherits from it."""
    if name in builtin_names():
        parent, table = _read(BUILTIN_FOLDER / f"{name}.toml", None, chain)
    elif not (isinstance(name, str) and name.lower().endswith(".toml")):
        raise unknown("task to extend", str(name)[:200], [*builtin_names(), "the path of a .toml file"])
    elif (path := child.parent / Path(name).expanduser()).resolve() in chain:
        raise InputError(f"extends goes in a circle, back to {path}.")
    elif len(chain) >= _LONGEST_CHAIN:
        raise InputError(f"extends leads through more than the limit of {_LONGEST_CHAIN} files.")
    else:
        parent, table = _read(path, path.parent, chain)
    table.pop("title", None)  # a caption must not pass the child off as its parent
    if parent.folder and parent.bias.lower().endswith(".py"):
        table["bias"] = str((parent.folder / Path(parent.bias).expanduser()).absolute())
    return parent, table | {"subfolder": parent.subfolder or parent.name}


def _merged(inherited: Table, own: Table) -> Table:
    """Tables merge key by key, but for a set that says where its rows come from. `false` removes a key."""
    merged = dict(inherited)
    for key, value in own.items():
        if value is False and key in merged:
            del merged[key]
        elif isinstance(value, dict) and isinstance(merged.get(key), dict) and not _gives_rows(value):
            merged[key] = _merged(merged[key], value)
        else:
            merged[key] = value
    return merged


def _gives_rows(table: Table) -> bool:
    return any(not isinstance(table[key], dict) for key in ROW_ORIGINS if key in table)


def _with_homes(task: Task, parent: Task, own: Table) -> Task:
    """Each set's files are looked for as the file that names them would."""

    def placed(section: str, name: str, split: SplitSpec) -> SplitSpec:
        table = own.get(section) or {}
        if not split.sources or "sources" in (table.get(name, {}) if name else table):
            return replace(split, home=Home(task.folder, before_data_dir=True))
        inherited = getattr(parent, section)[name] if name else parent.train
        return replace(split, home=parent.home_of(inherited))

    return _with_sets(task, placed)


def _of_single_texts(task: Task) -> Task:
    """A set that names no column of texts has that of the training set."""

    def named(section: str, name: str, split: SplitSpec) -> SplitSpec:
        if split.claim or split.evidence:
            heading = f"{section}.{name}" if name else section
            raise InputError(f"[{heading}] names the columns of a pair, but the task has single texts. Use text.")
        if split.missed_by_encoder:
            raise InputError(f"[{section}.{name}]: missed_by_encoder needs pairs. Use missed_by_probe.")
        return replace(split, text=split.text or task.train.text or "text")

    return replace(_with_sets(task, named), first="text")


def _with_sets(task: Task, change: Callable[[str, str, SplitSpec], SplitSpec]) -> Task:
    return replace(
        task,
        train=change("train", "", task.train),
        test={name: change("test", name, split) for name, split in task.test.items()},
        tuning={name: change("tuning", name, split) for name, split in task.tuning.items()},
    )
