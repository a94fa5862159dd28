"""Find a split's files in the user's folder, or else in the cache of downloads."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tasks.errors import InputError
from tasks.reading.fields import expected_names
from tasks.reading.readers import Ids, read_records
from tasks.reading.records import DataFile, Record
from tasks.sources import demo
from tasks.sources.downloads import cached_paths, fetch, is_fetched
from tasks.spec import Source, SplitSpec, Task, is_saved_folder


class NotAtHand(InputError):
    """A set is neither in the folder nor in the cache."""


def split_folders(task: Task, split: SplitSpec, data_dir: Path | None) -> list[Path]:
    """Where to look for the set's files, in order: under --data-dir, or beside the file that names them."""
    home = task.home_of(split)
    folders = beside = [home.folder] if home.folder else []
    if data_dir:
        folders = _under(data_dir, home.subfolder or task.subfolder or task.name)
        if home.subfolder:
            folders.insert(1, data_dir.resolve().parent / home.subfolder)
    for choice in (beside, folders) if home.before_data_dir else (folders, beside):
        if any(_folder_of(source, choice) for source in split.sources):
            return choice
    return folders


def _under(data_dir: Path, subfolder: str) -> list[Path]:
    if not data_dir.is_dir():
        raise InputError(f"--data-dir {data_dir} is not a folder.")
    return [data_dir / subfolder, data_dir]


def open_split(
    name: str, split: SplitSpec, folders: Sequence[Path], notes: list[str] | None = None, *, download: bool = True
) -> tuple[Iterable[Record], str]:
    """The records of the first source at hand, and words for where they came from."""
    for source in split.sources:
        if source.generate:
            return (Record("the demo", fields) for fields in demo.generate(source.generate)), "generated"
        if folder := _folder_of(source, folders):
            paths = [_plain_or_gzipped(folder / file) for file in source.files]
            records = _read(paths, source, split)
            if source.snippets:
                records = _with_snippets(records, folder / source.snippets, Ids(split.id))
            return records, _origin(" + ".join(path.name for path in paths), source)
    # A folder stands in for the Hub: a copy from there could differ from the folder's other files.
    # A checksummed download cannot, so it may fill a gap.
    from_hub_allowed = not folders or all(source.hub for source in split.sources)
    for source in split.sources:
        if source.url or (source.hub and from_hub_allowed):
            if not is_fetched(source, [] if notes is None else notes):
                if not download:
                    raise NotAtHand(
                        f"The {name} set is not on this machine. Pass --data-dir, or fetch it with run --prepare-only."
                    )
                fetch(name, source)
            paths = cached_paths(source)
            origin = paths[0].name if source.url else f"{source.hub}@{source.revision:.8}"
            return _read(paths, source, split), _origin(origin, source)
    wanted = " or ".join(dict.fromkeys(_wanted(source) for source in split.sources if source.files))
    if not folders:
        raise NotAtHand(f"The {name} set has no download. Pass --data-dir with the folder that holds {wanted}.")
    raise NotAtHand(f"The {name} set is not in {folders[-1]}: looked for {wanted}.")


def local_files(task: Task, data_dir: Path | None = None) -> list[Path]:
    """The user's task files, and every file outside the cache that reading or tuning the task needs."""
    paths = [task.file, *task.parent_files] if task.file else []
    for split in (task.train, *task.test.values(), *task.tuning.values()):
        folders = split_folders(task, split, data_dir)
        for source in split.sources:
            if folder := _folder_of(source, folders):
                paths += (_plain_or_gzipped(folder / file) for file in source.files + source.beside)
                paths += _files_in(folder / source.snippets).values() if source.snippets else ()
                break
    paths += [inner for path in paths if path.is_dir() for inner in sorted(path.rglob("*")) if inner.is_file()]
    return list(dict.fromkeys(path.absolute() for path in paths))


def _wanted(source: Source) -> str:
    return " + ".join(source.files) + (f" with the folder {source.snippets}" if source.snippets else "")


def _origin(files: str, source: Source) -> str:
    return f"{files}; {source.note}" if source.note else files


def _read(paths: Sequence[Path], source: Source, split: SplitSpec) -> Iterator[Record]:
    for path in paths:
        yield from read_records(path, source.member, expected_names(split), source.columns, ragged=source.ragged)


def _folder_of(source: Source, folders: Sequence[Path]) -> Path | None:
    """The first folder that holds all of the source's files."""
    if not (folders and source.files):
        return None
    if source.url and len(Path(source.files[0]).parts) > 1:  # a borrowed set, whose folder may be next door
        folders = [*folders, folders[-1].resolve().parent]
    for folder in folders:
        has_snippets = not source.snippets or (folder / source.snippets).is_dir()
        if has_snippets and all(_is_data(_plain_or_gzipped(folder / file)) for file in source.files + source.beside):
            return folder
    return None


def _plain_or_gzipped(path: Path) -> Path:
    return path if _is_data(path) else Path(f"{path}.gz")


def _is_data(path: Path) -> bool:
    return path.is_file() or is_saved_folder(path)


def _files_in(folder: Path) -> dict[str, Path]:
    return {path.name: path for path in sorted(folder.iterdir()) if path.is_file()}


def _with_snippets(records: Iterable[Record], folder: Path, ids: Ids) -> Iterator[Record]:
    """A row's file has a line of rank, title, snippet and address for each search result, or does not exist."""
    files = _files_in(folder)
    for position, record in enumerate(records, 1):
        path = files.get(ids.given(record, position))
        results = [line.split("\t") for line in DataFile(path).lines()] if path else []
        yield record._replace(fields=record.fields | {"evidence": [cells[2] for cells in results if len(cells) > 2]})
