"""Fetch a pinned source into the cache, once."""

import json
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tasks.errors import InputError, first_line
from tasks.files import cache_folder, checksum, damaged, digest, is_cached, seal, write_text, written_whole
from tasks.network import require_network
from tasks.reading.readers import read_records
from tasks.sources.frames import records_of
from tasks.spec import Source

_DOWNLOAD_TIMEOUT_SECONDS = 60
_RETRIES = 2  # the Hub's client has its own


def cached_paths(source: Source) -> list[Path]:
    """Where the source's files lie once they are fetched."""
    downloads = cache_folder() / "downloads"
    if source.url:
        return [downloads / f"{source.sha256:.16}" / Path(source.files[0]).name]
    folder = downloads / digest([source.hub, source.revision, source.config])
    return [folder / file for file in source.files or [f"{source.split}.jsonl"]]


def is_fetched(source: Source, notes: list[str]) -> bool:
    paths = cached_paths(source)
    if not source.url:
        whole = [is_cached(path, notes) for path in paths]
        return all(whole)
    if paths[0].is_file() and checksum(paths[0]) != source.sha256:
        notes.append(damaged(paths[0]))
        paths[0].unlink(missing_ok=True)
    return paths[0].is_file()


def fetch(name: str, source: Source) -> None:
    if source.url:
        fix = f"Try again, or put {source.files[0]} in a folder and pass --data-dir."
        fetch_url(f"the {name} set", source.url, str(source.sha256), cached_paths(source)[0], fix)
        return
    require_network(f"the {name} set from the Hugging Face data set {source.hub}")
    fix = f", or put {' and '.join(source.files)} in a folder and pass --data-dir" if source.files else ""
    with _asking_the_hub(f"download the {name} set from the Hugging Face data set {source.hub}", fix):
        for position, path in enumerate(cached_paths(source)):
            if is_cached(path, []):
                continue
            if source.split:
                _fetch_hub_split(source, path)
            else:
                _fetch_hub_file(source, source.files[position], path)
            seal(path)


def hub_splits(hub: str, config: str | None, revision: str | None, notes: list[str]) -> tuple[str, list[str]]:
    """A data set's commit and splits. The first answer is kept, so later runs get the same rows without a network."""
    path = cache_folder() / "downloads" / f"{digest([hub, revision, config])}.json"
    if not is_cached(path, notes):
        require_network(f"the Hugging Face data set {hub}")
        with _asking_the_hub(f"look up the Hugging Face data set {hub}", ", or check the name and your access"):
            from datasets import get_dataset_split_names
            from huggingface_hub import HfApi

            commit = HfApi().dataset_info(hub, revision=revision, timeout=_DOWNLOAD_TIMEOUT_SECONDS).sha
            splits = get_dataset_split_names(hub, config, revision=commit)
        write_text(path, json.dumps([commit, splits]))
        seal(path)
    pinned, splits = json.loads(path.read_bytes())
    return pinned, splits


@contextmanager
def _asking_the_hub(action: str, fix: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the Hub's clients raise many unrelated kinds
        raise InputError(f"Cannot {action} ({first_line(error, 120)}). Try again{fix}.") from None


def fetch_url(what: str, url: str, sha256: str, path: Path, fix: str) -> None:
    """`path` appears only once the download has passed its checksum."""
    require_network(f"{what} from {url}")
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=_DOWNLOAD_TIMEOUT_SECONDS)
    folder = pooch.Pooch(path.parent, "", {path.name: f"sha256:{sha256}"}, {path.name: url}, retry_if_failed=_RETRIES)
    try:
        folder.fetch(path.name, downloader=downloader)
    except OSError as error:
        raise InputError(f"Cannot download {what} from {url} ({first_line(error, 80)}). {fix}") from None
    except ValueError:
        raise InputError(
            f"The download of {what} from {url} fails its checksum (cut short, or an error page). {fix}"
        ) from None


def _fetch_hub_file(source: Source, file: str, path: Path) -> None:
    """Files are read as they are: Arrow refuses FEVER's evidence lists, which mix numbers and texts."""
    from huggingface_hub import hf_hub_download

    folder = path.parents[len(Path(file).parts) - 1]
    hf_hub_download(str(source.hub), file, repo_type="dataset", revision=source.revision, local_dir=folder)
    try:
        deque(read_records(path, source.member, columns=source.columns), maxlen=0)
    except InputError as error:
        path.unlink()
        raise InputError(f"The download from {source.hub} is cut short or an error page. Try again. {error}") from None


def _fetch_hub_split(source: Source, path: Path) -> None:
    from datasets import load_dataset

    dataset = load_dataset(source.hub, source.config, split=source.split, revision=source.revision)
    with written_whole(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        for fields in records_of(dataset):
            print(json.dumps(fields, default=str), file=file)
