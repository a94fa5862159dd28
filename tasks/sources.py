"""Find a split's files in the user's folder, or download them from their pinned source into the cache."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from tasks import demo
from tasks.errors import InputError, first_line
from tasks.files import cache_folder, digest, written_whole
from tasks.readers import read_records
from tasks.records import Record
from tasks.spec import Source, SplitSpec

_DOWNLOAD_TIMEOUT_SECONDS = 60


def open_split(name: str, split: SplitSpec, folders: Sequence[Path]) -> tuple[Iterable[Record], str]:
    """The records of the first source at hand, and words for where they came from."""
    for source in split.sources:
        if source.generate:
            return (Record("the demo", fields) for fields in demo.generate(source.generate)), "generated"
        if folders and (paths := _find(source, folders)):
            return _read(paths, source), _origin(" + ".join(path.name for path in paths), source)
    # A folder stands in for the Hub: a copy from there could differ from the folder's other files.
    # A checksummed download cannot, so it may fill a gap.
    from_hub_allowed = not folders or all(source.hub for source in split.sources)
    for source in split.sources:
        if source.url:
            path = _download(name, source)
            return _read([path], source), _origin(path.name, source)
        if source.hub and from_hub_allowed:
            return _read(_from_hub(name, source), source), _origin(f"{source.hub}@{source.revision:.8}", source)
    wanted = " or ".join(dict.fromkeys(" + ".join(source.files) for source in split.sources if source.files))
    raise InputError(f"The {name} set is not in {folders[-1]}: looked for {wanted}.")


def _origin(files: str, source: Source) -> str:
    return f"{files}; {source.note}" if source.note else files


def _read(paths: list[Path], source: Source) -> Iterator[Record]:
    return chain.from_iterable(read_records(path, source.member) for path in paths)


def _find(source: Source, folders: Sequence[Path]) -> list[Path]:
    """All of the source's files from one folder, plain or gzipped, or none."""
    if source.url and len(Path(source.files[0]).parts) > 1:  # a borrowed set, whose folder may be next door
        folders = [*folders, folders[-1].resolve().parent]
    for folder in folders:
        paths = [
            folder / (name if (folder / name).is_file() else f"{name}.gz") for name in source.files + source.beside
        ]
        if all(map(Path.is_file, paths)):
            return paths[: len(source.files)]
    return []


def _download(name: str, source: Source) -> Path:
    path = cache_folder() / "downloads" / f"{source.sha256:.16}" / Path(source.files[0]).name
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == source.sha256:
        return path
    import pooch

    pooch.get_logger().setLevel("WARNING")
    fix = f"Try again, or put {source.files[0]} in a folder and pass --data-dir."
    downloader = pooch.HTTPDownloader(timeout=_DOWNLOAD_TIMEOUT_SECONDS)
    try:
        pooch.retrieve(source.url, f"sha256:{source.sha256}", path.name, path.parent, downloader=downloader)
    except OSError as error:
        raise InputError(f"Cannot download the {name} set from {source.url} ({first_line(error, 80)}). {fix}") from None
    except ValueError:
        raise InputError(
            f"The download of the {name} set from {source.url} fails its checksum (cut short, or an error page). {fix}"
        ) from None
    return path


def _from_hub(name: str, source: Source) -> list[Path]:
    folder = cache_folder() / "downloads" / digest([source.hub, source.revision, source.config])
    paths = [folder / file for file in source.files or [f"{source.split}.jsonl"]]
    try:
        for path in paths:
            if path.is_file():
                continue
            if source.split:
                _fetch_hub_split(source, path)
            else:
                _fetch_hub_file(source, folder, path)
    except InputError:
        raise
    except Exception as error:  # the Hub's clients raise many unrelated kinds
        fix = f", or put {' and '.join(source.files)} in a folder and pass --data-dir" if source.files else ""
        raise InputError(
            f"Cannot download the {name} set from the Hugging Face data set {source.hub} ({first_line(error, 80)}). "
            f"Try again{fix}."
        ) from None
    return paths


def _fetch_hub_file(source: Source, folder: Path, path: Path) -> None:
    """Files are read as they are: Arrow refuses FEVER's evidence lists, which mix numbers and texts."""
    from huggingface_hub import hf_hub_download

    file = path.relative_to(folder).as_posix()
    hf_hub_download(str(source.hub), file, repo_type="dataset", revision=source.revision, local_dir=folder)
    try:
        for _ in read_records(path, source.member):
            pass
    except InputError as error:
        path.unlink()
        raise InputError(f"The download from {source.hub} is cut short or an error page. Try again. {error}") from None


def _fetch_hub_split(source: Source, path: Path) -> None:
    from datasets import ClassLabel, load_dataset

    dataset = load_dataset(source.hub, source.config, split=source.split, revision=source.revision)
    # Copies of a set number their labels differently, so only the names are kept.
    names = {column: kind.names for column, kind in dataset.features.items() if isinstance(kind, ClassLabel)}
    with written_whole(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        for fields in dataset:
            named = {column: dict(enumerate(labels)).get(fields[column]) for column, labels in names.items()}
            print(json.dumps(fields | named, default=str), file=file)
