"""Pin a pretrained model to one revision, from a folder, the model cache or the Hub, in that order."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tasks.errors import InputError, first_line
from tasks.files import checksum, digest

_MODEL_FILES = (".json", ".txt", ".model", ".safetensors", ".bin")
_RARE_TOKENISER_FILES = (".bpe", ".codes", ".spm")
_copies: dict[str, "Checkpoint"] = {}


@dataclass(frozen=True)
class Checkpoint:
    name: str  # as tables show it: a Hub id, or a folder's name without its path
    location: str  # what transformers is asked for
    revision: str  # a Hub commit, or the digest of a folder's files
    config: dict[str, Any]

    def model(self, auto_class: Any) -> Any:
        """In full precision, whatever it was saved in. The network is used only for what is not cached."""
        try:
            return self._load(auto_class, dtype="float32", local_files_only=True)
        except OSError:
            return self._load(auto_class, dtype="float32")

    def tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        with suppress(OSError, ValueError):
            return self._with_vocabulary(self._load(AutoTokenizer, local_files_only=True))
        return self._with_vocabulary(self._load(AutoTokenizer))

    def files(self) -> list[Path]:
        """What another machine needs to load it, once this one has."""
        folder = Path(self.location) if Path(self.location).is_dir() else _hub_config(self.location).parent
        kinds = _MODEL_FILES + _RARE_TOKENISER_FILES
        return sorted(path for path in folder.iterdir() if path.suffix in kinds and path.is_file())

    @property
    def _source(self) -> str:
        return _copies.get(self.location, self).location

    def _load(self, auto_class: Any, **options: Any) -> Any:
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        return auto_class.from_pretrained(self._source, revision=self.revision, **options)

    def _with_vocabulary(self, tokenizer: Any) -> Any:
        """Without its files, transformers silently builds a tokeniser to which every word is unknown."""
        names = tokenizer.vocab_files_names.values()
        if names and not any(map(self._has_file, ("tokenizer.json", *names))):
            raise OSError("it has no tokeniser files")
        return tokenizer

    def _has_file(self, name: str) -> bool:
        from huggingface_hub import try_to_load_from_cache

        if Path(self._source).is_dir():
            return Path(self._source, name).is_file()
        return isinstance(try_to_load_from_cache(self.location, name, revision=self.revision), str)


def find_checkpoint(name: str) -> Checkpoint:
    """Reads only the model's configuration; weights and tokeniser are fetched when first loaded."""
    if name in _copies:
        return _copies[name]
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


def checkpoint_at_hand(name: str) -> Checkpoint | None:
    """The model of that name in a folder or the model cache, if there is one. It never asks the Hub."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(OSError, ValueError, RuntimeError):  # any text may be asked about
        if name and Path(name, "config.json").expanduser().is_file():
            return find_checkpoint(name)
        if isinstance(try_to_load_from_cache(name, "config.json"), str):
            return find_checkpoint(name)
    return None


def use_copy(name: str, copy: Checkpoint) -> None:
    """In this process, let a copy stand for the folder or Hub id that another machine knows as `name`."""
    _copies[name] = copy


def folder_digest(folder: Path) -> str:
    files = (path for path in folder.iterdir() if path.suffix in _MODEL_FILES and path.is_file())
    return digest({path.name: checksum(path) for path in files})


def _hub_config(name: str) -> Path:
    """A cached revision wins over a newer one, so that a sweep keeps its encoder from start to end."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(name, "config.json")
    return Path(cached if isinstance(cached, str) else hf_hub_download(name, "config.json"))


def _read_config(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text(encoding="utf-8")))
