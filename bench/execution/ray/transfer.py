"""Send models and WordNet through Ray's object store into the cache of each node, which needs no network for them."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.execution.ray.jobs import wordnet_files
from bench.planning.stages import Stage
from methods.pretrained.checkpoints import Checkpoint, checkpoint_at_hand, use_copy
from tasks.files import cache_folder, checksum, written_whole

_CHUNK_BYTES = 32 * 2**20


@dataclass(frozen=True)
class SentFolder:
    """Files that a stage reads from the driver's disk."""

    place: str  # in the cache
    files: Mapping[str, tuple[str, list[Any]]]  # each one's SHA-256, and references to its chunks
    model: tuple[str, Checkpoint] | None = None  # if they are one, with the name that it is asked for by

    def unpack(self, done: set[str]) -> None:
        """Fetch what the node's cache lacks or holds damaged. `done` holds the places that this process has seen to."""
        import ray

        folder = cache_folder() / self.place
        for name, (sha256, chunks) in ({} if self.place in done else self.files).items():
            if not ((folder / name).is_file() and checksum(folder / name) == sha256):
                with written_whole(folder / name) as temporary, temporary.open("wb") as file:
                    file.writelines(map(ray.get, chunks))
        done.add(self.place)
        if self.model:
            use_copy(self.model[0], replace(self.model[1], location=str(folder)))


class FileSender:
    """Packs each thing once."""

    def __init__(self) -> None:
        self.models: dict[str, SentFolder | None] = {}
        self.wordnet: SentFolder | None = None

    def files_for(self, encoder: Checkpoint, stage: Stage) -> list[SentFolder]:
        """The encoder for a training, and any model that a setting names, such as CrossAug's generator."""
        names = [value for value in stage.work.settings().values() if isinstance(value, str)]
        names += [encoder.location] if stage.kind == "train" else []
        for name in set(names) - self.models.keys():
            checkpoint = encoder if name == encoder.location else checkpoint_at_hand(name)
            self.models[name] = _pack_model(name, checkpoint) if checkpoint else None
        if not stage.trains:
            self.wordnet = self.wordnet or _pack_wordnet()
        return list(filter(None, [*map(self.models.get, names), None if stage.trains else self.wordnet]))


def _pack_model(name: str, checkpoint: Checkpoint) -> SentFolder:
    paths = checkpoint.files()
    return SentFolder(f"models/{checkpoint.revision}", _packed(paths[0].parent, paths), (name, checkpoint))


def _pack_wordnet() -> SentFolder | None:
    """Pack it if a generation's check has made NLTK look for it. It goes where a node would have downloaded it to."""
    roots = map(Path, sys.modules["nltk"].data.path if sys.modules.get("nltk") else [])
    root = next(filter(wordnet_files, roots), None)
    return SentFolder("nltk_data", _packed(root, wordnet_files(root))) if root else None


def _packed(folder: Path, paths: Iterable[Path]) -> dict[str, tuple[str, list[Any]]]:
    import ray

    files = {}
    for path in paths:
        with path.open("rb") as file:
            chunks = [ray.put(chunk) for chunk in iter(lambda: file.read(_CHUNK_BYTES), b"")]
        files[str(path.relative_to(folder))] = checksum(path), chunks
    return files
