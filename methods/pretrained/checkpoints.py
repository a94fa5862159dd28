"""Pin a pretrained model to one revision, from a folder, the model cache or the Hub, in that order."""

import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from methods.pretrained.weights import copy_into_memory, forget_earlier_task, require_weights
from tasks.errors import InputError, first_line
from tasks.files import checksum, digest
from tasks.network import NotFetched, require_network

_MODEL_FILES = (".json", ".txt", ".model", ".safetensors", ".bin")
_RARE_TOKENISER_FILES = (".bpe", ".codes", ".spm")
_copies: dict[str, "Checkpoint"] = {}


@dataclass(frozen=True)
class Checkpoint:
    name: str  # as tables show it: a Hub id, or a folder's name without its path
    location: str  # what transformers is asked for
    revision: str  # a Hub commit, or the digest of a folder's files
    config: dict[str, Any]
    from_folder: bool = False  # if so, each load checks that the files still have that digest
    kept_outputs: tuple[int, ...] = ()  # if training keeps its head: the output for each of the task's labels

    @property
    def tuned_as(self) -> str | None:
        """The class that it was fine-tuned as, if any."""
        tuned = re.compile(r"For\w*(Classification|QuestionAnswering|MultipleChoice)")
        return next(filter(tuned.search, self.config.get("architectures") or []), None)

    @property
    def class_token_is_last(self) -> bool:
        return class_token_is_last(self.config)

    def most_tokens(self) -> float:
        """The longest row that it was trained for. With rotary positions, a longer one would raise no error."""
        from transformers import AutoConfig

        config = self._load(AutoConfig).get_text_config()
        positions = getattr(config, "max_position_embeddings", None) or 0
        is_relative = not getattr(config, "position_biased_input", True)  # DeBERTa
        return positions if positions > 0 and not is_relative else math.inf

    @contextmanager
    def naming_load_errors(self) -> Iterator[None]:
        try:
            yield
        except NotFetched:
            raise
        except Exception as error:  # transformers raises many unrelated kinds
            raise InputError(f"The model {self.name} cannot be loaded: {first_line(error)}.") from None

    def model(self, auto_class: Any, **options: Any) -> Any:
        """In full precision, whatever it was saved in. The network is used only for what is not cached.

        `options` go to `from_pretrained`. With `num_labels` among them, the head need not be in the checkpoint.
        """
        # With kernels, model.train() on a GPU fetches code from the Hub. Shapes are checked below, to name the tensor.
        options = {"dtype": "float32", "use_kernels": False, **options}
        options |= {"ignore_mismatched_sizes": True, "output_loading_info": True}
        model, loading = self._load(auto_class, **options)
        copy_into_memory(model)
        self._require_unchanged()
        new_head = model.base_model is model or "num_labels" in options
        require_weights(model, loading, new_head=new_head)
        if new_head:
            forget_earlier_task(model)
        return model

    def tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        if self.config.get("type_vocab_size") == 1:  # its tokeniser may still give a second text the type 1
            return self._load(AutoTokenizer, model_input_names=["input_ids", "attention_mask"])
        return self._load(AutoTokenizer)

    def files(self) -> list[Path]:
        """What another machine needs to load it, once this one has."""
        folder = Path(self.location) if Path(self.location).is_dir() else _hub_config(self.location).parent
        kinds = _MODEL_FILES + _RARE_TOKENISER_FILES
        return sorted(path for path in folder.iterdir() if path.suffix in kinds and path.is_file())

    @property
    def _source(self) -> str:
        return _copies.get(self.location, self).location

    def _load(self, auto_class: Any, **options: Any) -> Any:
        from huggingface_hub.utils.tqdm import are_progress_bars_disabled, enable_progress_bars
        from transformers.utils import logging

        logging.set_verbosity_error()
        shows_downloads = not are_progress_bars_disabled()
        logging.disable_progress_bar()  # the bar of loading weights, and with it the Hub's
        if shows_downloads:
            enable_progress_bars()
        os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"  # else loading a .bin file asks the Hub to convert it
        self._require_unchanged()
        load = partial(auto_class.from_pretrained, self._source, revision=self.revision, **options)
        try:
            if not Path(self._source).is_dir():
                with suppress(OSError, ValueError):
                    return self._with_vocabulary(load(local_files_only=True))
                require_network(_on_the_hub(self.name))
            return self._with_vocabulary(load())
        finally:
            self._require_unchanged()

    def _require_unchanged(self) -> None:
        folder = Path(self._source)
        if self.from_folder and not (folder.is_dir() and folder_digest(folder) == self.revision):
            raise InputError(
                f"The model folder {self.name} has changed since the command started. "
                "Restore its files, or run the command again to train from the new ones."
            )

    def _with_vocabulary(self, loaded: Any) -> Any:
        """Refuse a tokeniser without its files, which transformers builds silently with every word unknown."""
        names = getattr(loaded, "vocab_files_names", {}).values()
        if names and not any(map(self._has_file, ("tokenizer.json", *names))):
            raise OSError("it has no tokeniser files")
        return loaded

    def _has_file(self, name: str) -> bool:
        from huggingface_hub import try_to_load_from_cache

        if Path(self._source).is_dir():
            return Path(self._source, name).is_file()
        return isinstance(try_to_load_from_cache(self.location, name, revision=self.revision), str)


def class_token_is_last(config: dict[str, Any]) -> bool:
    """Tell by the configuration, since a plan has no tokeniser. That must agree before anything trains."""
    return config.get("model_type") == "xlnet"


def find_checkpoint(name: str) -> Checkpoint:
    """Reads only the model's configuration; weights and tokeniser are fetched when first loaded."""
    if name in _copies:
        return _copies[name]
    folder = Path(name).expanduser()
    try:
        if name and folder.is_dir():
            folder = folder.resolve()
            config = _read_config(folder / "config.json")
            return Checkpoint(folder.name, str(folder), folder_digest(folder), config, from_folder=True)
        path = _hub_config(name)
        return Checkpoint(name, name, path.parent.name, _read_config(path))
    except NotFetched:
        raise
    except Exception as error:  # the Hub's client raises many unrelated kinds
        raise InputError(
            f"The model {name!r} is neither a folder with a config.json nor within reach on the Hugging Face Hub "
            f"({first_line(error.__cause__ or error, 80)})."
        ) from None


def checkpoint_at_hand(name: str) -> Checkpoint | None:
    """The model of that name in a folder or the model cache, if there is one. It never asks the Hub."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(OSError, ValueError, RuntimeError):  # any text may be asked about
        in_folder = name and Path(name, "config.json").expanduser().is_file()
        if in_folder or isinstance(try_to_load_from_cache(name, "config.json"), str):
            return find_checkpoint(name)
    return None


def use_copy(name: str, copy: Checkpoint) -> None:
    """In this process, let a copy stand for the folder or Hub id that another machine knows as `name`."""
    _copies[name] = copy


def folder_digest(folder: Path) -> str:
    files = (path for path in folder.iterdir() if path.suffix in _MODEL_FILES and path.is_file())
    return digest({path.name: _checksum_once(path, _version(path)) for path in files})


def _version(path: Path) -> tuple[int, ...]:
    found = path.stat()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


@cache  # weights are hundreds of megabytes, and are asked about at every load
def _checksum_once(path: Path, version: tuple[int, ...]) -> str:
    return checksum(path)


def _on_the_hub(name: str) -> str:
    return f"the model {name} from the Hugging Face Hub"


def _hub_config(name: str) -> Path:
    """A cached revision wins over a newer one, so that a sweep keeps its encoder from start to end."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(name, "config.json"), str):
        if not any(path.suffix in (".safetensors", ".bin") for path in Path(cached).parent.iterdir()):
            with suppress(NotFetched):  # a dry run lists the weights, and can plan without them
                require_network(_on_the_hub(name))
        return Path(cached)
    require_network(_on_the_hub(name))
    return Path(hf_hub_download(name, "config.json"))


def _read_config(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text(encoding="utf-8")))
