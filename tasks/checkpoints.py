"""Pin a pretrained model to one revision, from a folder, the model cache or the Hub, in that order."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tasks.errors import InputError, first_line
from tasks.files import digest

_MODEL_FILES = (".json", ".txt", ".model", ".safetensors", ".bin")


@dataclass(frozen=True)
class Checkpoint:
    name: str  # as tables show it: a Hub id, or a folder's name without its path
    location: str
    revision: str  # a Hub commit, or the digest of a folder's files
    config: dict[str, Any]

    def load(self, from_pretrained: Callable[..., Any], **options: Any) -> Any:
        """Call a transformers loader, using the network only for what is not cached."""
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            return from_pretrained(self.location, revision=self.revision, local_files_only=True, **options)
        except OSError:
            return from_pretrained(self.location, revision=self.revision, **options)


def find_checkpoint(name: str) -> Checkpoint:
    """Reads only the model's configuration; the weights are fetched by `Checkpoint.load`."""
    folder = Path(name).expanduser()
    try:
        if name and folder.is_dir():
            folder = folder.resolve()
            config = _read_config(folder / "config.json")
            return Checkpoint(folder.name, str(folder), folder_digest(folder), config)
        path = _hub_config(name)
        return Checkpoint(name, name, path.parent.name, _read_config(path))
    except Exception as error:  # the Hub's client raises many unrelated kinds
        raise InputError(
            f"The model {name!r} is neither a folder with a config.json nor within reach on the Hugging Face Hub "
            f"({first_line(error.__cause__ or error, 80)})."
        ) from None


def folder_digest(folder: Path) -> str:
    hashes = {}
    for path in folder.iterdir():
        if path.suffix in _MODEL_FILES and path.is_file():
            with path.open("rb") as file:
                hashes[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest(hashes)


def _hub_config(name: str) -> Path:
    """A cached revision wins over a newer one, so that a sweep keeps its encoder from start to end."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(name, "config.json")
    return Path(cached if isinstance(cached, str) else hf_hub_download(name, "config.json"))


def _read_config(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text(encoding="utf-8")))
