"""Send models and WordNet through Ray's object store into the cache of each node, which needs no network for them."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.execution.ray.jobs import wordnet_files
from bench.stages.job import Job
from methods.pretrained.checkpoints import Checkpoint, checkpoint_at_hand, use_copy
from tasks.files import cache_folder, checksum, written_whole

_CHUNK_BYTES = 32 * 2**20


@dataclass(frozen=True)
class SentFolder:
    place: str  # in the cache
    files: Mapping[str, tuple[str, list[Any]]]  # each one's SHA-256, and references to its chunks

    @classmethod
    def pack(cls, place: str, folder: Path, paths: Iterable[Path]) -> "SentFolder":
        import ray

        files = {}
        for path in paths:
            with path.open("rb") as file:
                chunks = [ray.put(chunk) for chunk in iter(lambda: file.read(_CHUNK_BYTES), b"")]
            files[str(path.relative_to(folder))] = checksum(path), chunks
        return cls(place, files)

    def unpack(self) -> Path:
        """Fetches only what the node's cache lacks or holds damaged."""
        import ray

        folder = cache_folder() / self.place
        for name, (sha256, chunks) in self.files.items():
            if not ((folder / name).is_file() and checksum(folder / name) == sha256):
                with written_whole(folder / name) as temporary, temporary.open("wb") as file:
                    file.writelines(map(ray.get, chunks))
        return folder


@dataclass(frozen=True)
class StageFiles:
    """What one stage reads from the driver's disk."""

    models: Mapping[str, tuple[Checkpoint, SentFolder]]  # by the name that they are asked for
    others: list[SentFolder]

    def unpack(self, done: set[str]) -> None:
        """`done` holds the places that this process has unpacked before."""
        for sent in [*self.others, *(sent for _, sent in self.models.values())]:
            if sent.place not in done:
                sent.unpack()
                done.add(sent.place)
        for name, (checkpoint, sent) in self.models.items():
            use_copy(name, replace(checkpoint, location=str(cache_folder() / sent.place)))


class FileSender:
    """Packs each thing once."""

    def __init__(self) -> None:
        self.models: dict[str, tuple[Checkpoint, SentFolder] | None] = {}
        self.wordnet: list[SentFolder] = []

    def files_for(self, encoder: Checkpoint, job: Job) -> StageFiles:
        """The encoder for a training, and any model that a setting names, such as CrossAug's generator."""
        names = [value for value in job.work.settings().values() if isinstance(value, str)]
        generates = job.kind == "generate"
        if job.kind == "train":
            names.append(encoder.location)
        for name in names:
            if name not in self.models:
                checkpoint = encoder if name == encoder.location else checkpoint_at_hand(name)
                self.models[name] = (checkpoint, _pack_model(checkpoint)) if checkpoint else None
        if generates and not self.wordnet:
            self.wordnet = _pack_wordnet()
        return StageFiles(
            {name: model for name in names if (model := self.models[name])}, self.wordnet if generates else []
        )


def _pack_model(checkpoint: Checkpoint) -> SentFolder:
    files = checkpoint.files()
    return SentFolder.pack(f"models/{checkpoint.revision}", files[0].parent, files)


def _pack_wordnet() -> list[SentFolder]:
    """If a generation's check has made NLTK look for it. It goes where a node would have downloaded it to."""
    for root in map(Path, sys.modules["nltk"].data.path if sys.modules.get("nltk") else []):
        if paths := wordnet_files(root):
            return [SentFolder.pack("nltk_data", root, paths)]
    return []
