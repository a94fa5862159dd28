"""A finished sequence classifier of any architecture, with its own head, tokeniser and forward pass."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any, Literal

import numpy as np
import torch

from bench.models.devices import prepare_process, uses_bf16
from bench.models.tokens import Segments, segments_of
from bench.request import First
from bench.wording import listed
from methods.base import Array
from methods.pretrained.checkpoints import Checkpoint
from methods.pretrained.devices import best_device
from tasks import InputError, Row, Task
from tasks.errors import first_line

Advance = Callable[[int], None]
"""Is told how many more rows are done."""
_CPU_TOKENS, _GPU_TOKENS = 1024, 16384  # in a batch
_USUAL_LENGTH = 512  # for a model that states no limit
FIRST_TEXT = "first_text"  # in an export's configuration, since its labels need not tell the order of a pair


def classifier_labels(checkpoint: Checkpoint) -> list[str]:
    """The names of its outputs, from the configuration alone. Refuses a model that does not choose one label."""
    config, kinds = checkpoint.config, checkpoint.config.get("architectures") or ["model without a head"]
    if not any(kind.endswith("ForSequenceClassification") for kind in kinds):
        raise InputError(
            f"{checkpoint.name} is a {listed(kinds, 'or')}, and not a sequence classifier. To train one, use "
            "run --model. To prompt a language model, give bench.evaluate a function."
        )
    # transformers saves no names if they are its two defaults.
    names = config.get("id2label") or {index: f"LABEL_{index}" for index in range(config.get("num_labels", 2))}
    if len(names) < 2 or config.get("problem_type") in ("regression", "multi_label_classification"):
        raise InputError(
            f"{checkpoint.name} gives scores, and does not choose one label among several. "
            "Give bench.evaluate a function that turns its scores into a label."
        )
    return [str(names[index]) for index in sorted(names, key=int)]


def first_text(checkpoint: Checkpoint, task: Task, asked: First | None = None) -> First | Literal["text"]:
    """The text that a classifier reads first. NLI models take the premise, even where the task has the claim first."""
    if task.single_text:
        return "text"
    is_nli = any("entail" in label.lower() for label in classifier_labels(checkpoint))
    return asked or checkpoint.config.get(FIRST_TEXT) or ("evidence" if is_nli else task.first)


@dataclass(frozen=True)
class Classifier:
    model: Any
    tokenizer: Any
    first: str  # "claim" or "evidence" for a pair, and "text" for single texts
    max_length: int

    @classmethod
    def load(cls, checkpoint: Checkpoint, first: str, max_length: int | None, precision: str) -> "Classifier":
        """Load it on the best device. Without `max_length`, it reads as many tokens as it was made for."""
        from transformers import AutoModelForSequenceClassification

        prepare_process(torch.get_num_threads())
        dtype = "bfloat16" if uses_bf16(precision, device := best_device()) else "float32"
        with checkpoint.naming_load_errors():
            tokenizer, positions = checkpoint.tokenizer(), checkpoint.most_tokens()
            model = checkpoint.model(AutoModelForSequenceClassification, dtype=dtype).to(device).eval()
        if (padding := getattr(getattr(model.base_model, "embeddings", None), "padding_idx", None)) is not None:
            positions -= padding + 1  # RoBERTa's positions start after its padding index
        if max_length and max_length > positions:
            raise InputError(f"{checkpoint.name} reads {positions} tokens at most. Lower --max-length.")
        if (config := model.config.get_text_config()).pad_token_id is None:
            config.pad_token_id = -1  # else a decoder refuses a batch, even one without padding
        own = min(tokenizer.model_max_length, positions)
        return cls(model, tokenizer, first, max_length or (int(own) if own < 1e9 else _USUAL_LENGTH))

    @torch.inference_mode()
    def logits(self, rows: Sequence[Row], advance: Advance = lambda rows: None) -> Array:
        """Rows by the model's labels. A batch has rows of one length, so no work goes into padding."""
        texts = [segments_of(row, self.first) for row in rows]
        encoded, device = self._encode(texts, self.max_length), self.model.device
        reads = signature(self.model.forward).parameters
        inputs = {name: values for name, values in encoded.items() if name != "token_type_ids" or name in reads}
        alike = defaultdict(list)
        for position, ids in enumerate(encoded["input_ids"]):
            alike[len(ids), ids.count(self.tokenizer.eos_token_id)].append(position)  # BART needs both the same
        logits = np.empty((len(rows), self.model.config.num_labels), np.float32)
        for (length, _), positions in sorted(alike.items(), reverse=True):  # the longest would be the first to fail
            size = max(1, (_CPU_TOKENS if device.type == "cpu" else _GPU_TOKENS) // length)
            for part in (positions[start : start + size] for start in range(0, len(positions), size)):
                batch = {name: torch.tensor([own[row] for row in part], device=device) for name, own in inputs.items()}
                try:
                    logits[part] = self.model(**batch).logits.float().cpu().numpy()
                except (RuntimeError, IndexError, ValueError) as error:
                    raise InputError(f"The model fails on rows of {length} tokens: {first_line(error)}.") from error
                advance(len(part))
        return logits

    def cut(self, rows: Sequence[Row]) -> list[bool]:
        """Whether each row is too long for the model to see all of it."""
        longer = self._encode([segments_of(row, self.first) for row in rows], self.max_length + 1)
        return [len(ids) > self.max_length for ids in longer["input_ids"]]

    def _encode(self, texts: Sequence[Segments], limit: int) -> Any:
        return self.tokenizer(*map(list, zip(*texts, strict=True)), truncation=True, max_length=limit)
